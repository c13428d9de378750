import os
import signal
import socket
import subprocess
import time

import pytest
from support import COMMAND, free_port
from topics import values

from blotter import DataError, UsageError, produce
from blotter.tools.broker import Broker


def start(port, data):
    command = [*COMMAND, "broker", "--port", str(port), "--data", data]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, process_group=0
    )


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_the_command_stops_cleanly_keeps_its_topics_and_leaves_no_server_even_when_killed(tmp_path):
    port, data = free_port(), tmp_path / "données"
    topic = f"kafka://127.0.0.1:{port}/ticks"
    with start(port, data) as first:
        try:
            assert "ready" in first.stdout.readline()
            produce(None, topic, synthetic="ticks", count=5)
        finally:
            os.killpg(first.pid, signal.SIGINT)  # as a terminal sends Ctrl-C
        assert "Traceback" not in first.communicate(timeout=60)[1]
    assert first.returncode == 0
    assert (data / ".kafka_cleanshutdown").exists()
    assert not is_listening(port)

    with start(port, data) as second:
        try:
            assert "ready" in second.stdout.readline()
            assert len(values(topic)) == 5
        finally:
            second.kill()
    deadline = time.monotonic() + 30
    while is_listening(port):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_a_port_in_use_is_named(broker):
    with pytest.raises(DataError, match=rf"{broker.address}: address already in use.*--port"):
        Broker(broker.port).start()


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.txt").touch()
    with pytest.raises(UsageError, match="name a new folder"):
        Broker(free_port(), tmp_path).start()
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]
