"""Numbered messages through SIGKILLs and broker restarts. BLOTTER_TEST_FAULTS=long runs the full length."""

import json
import os
import random
import subprocess
import sys
import threading
import time

import numpy as np
import pyarrow.parquet
import pytest
from feeds import assert_same_rows, latest, wait_until, write_job
from support import COMMAND, free_port

from blotter.kafka.admin import ensure_topic
from blotter.kafka.client import Topic
from blotter.kafka.sender import Sender
from blotter.tools.broker import Broker

MESSAGES, KILLS, RESTARTS = (
    (5_000_000, 200, 10) if os.environ.get("BLOTTER_TEST_FAULTS") == "long" else (120_000, 8, 1)
)
BAD_EVERY = 1000
RESULTS = {
    "folded": "SELECT n % 1000 AS bucket, count(*) AS messages, sum(n) AS total FROM events GROUP BY 1",
    "kept": "SELECT count(*) AS messages, count(DISTINCT n) AS different FROM events",
    "passed": "SELECT n FROM events",
    # Each batch takes rows out of this one.
    "moving": "SELECT n % 50 AS bucket, max(n) AS last FROM events GROUP BY 1 ORDER BY 2 DESC LIMIT 20",
    "unkeyed": "SELECT count(*) AS messages FROM events GROUP BY n % 7",
    "sampled": "SELECT n FROM events WHERE n % 50 = 1",
}

MIRRORED = ("folded", "kept", "moving", "unkeyed", "sampled")

# The command with a step moved to the wrong side of the commit, killed in the window that this opens.
BROKEN = """
import os, time
from blotter.cli.main import main
from blotter.runner.outputs.passing import PassingOutput
from blotter.sinks.parts import PartsSink

stage, add, commit = PartsSink.stage, PassingOutput.add, PassingOutput.commit

def die_in(commit):
    if commit == 3:
        os.kill(os.getpid(), 9)
{sabotage}
main()
"""
SABOTAGE = {
    "parts shown before the commit": """
def stage_and_show(sink, changes, number):
    stage(sink, changes, number)
    sink._parts.pop().rename(sink.drafts_folder / f"{time.time_ns()}.parquet")
    die_in(number)
PartsSink.stage = stage_and_show
""",
    "parts staged after the commit": """
held = {}
def stage_late(output):
    die_in(output.store.progress.commits)
    for batch in held.pop(output, ()):
        add(output, batch)
    commit(output)
PassingOutput.add = lambda output, batch: held.setdefault(output, []).append(batch)
PassingOutput.commit = stage_late
""",
}


class Trial:
    def __init__(self, folder, url, messages, command=COMMAND):
        self.folder, self.messages, self.sent = folder, messages, 0
        self.topic = Topic.parse(url)
        ensure_topic(self.topic, {}, 4)
        self.sender = Sender(self.topic, {})
        topics = "".join(f"[outputs.{name}]\nresult = '{name}'\nto = '{url}-{name}'\n" for name in MIRRORED)
        job = write_job(folder, {"n": "integer"}, RESULTS, top=topics)
        outputs = [
            "-o",
            folder / "out",
            "--rejects",
            folder / "rejects.parquet",
            "--summary",
            folder / "summary.json",
        ]
        options = [
            "--store",
            folder / "store",
            "--progress",
            folder / "progress",
            "--trigger",
            "0s",
            "--max-batch",
            str(min(messages // 20, 10_000)),
        ]
        self.arguments, self.command = ["run", job, url, *outputs, *options], command
        (folder / "progress").touch()

    def send(self, count):
        numbers = range(self.sent, min(self.sent + count, self.messages))
        self.sender.send(
            [None] * len(numbers), (b'{"n": %d%s' % (n, b"}" if n % BAD_EVERY else b"") for n in numbers)
        )
        self.sender.flush()
        self.sent = numbers.stop

    def start(self):
        return subprocess.Popen([*self.command, *self.arguments], stderr=subprocess.PIPE, text=True)

    def wait_for_a_commit(self, process):
        before = (self.folder / "progress").stat().st_size
        wait_until(lambda: (self.folder / "progress").stat().st_size > before or process.poll() is not None)

    def kill(self, process):
        process.kill()
        error = process.communicate()[1]
        assert process.returncode == -9, error

    def check(self):
        self.send(self.messages)
        subprocess.run([*COMMAND, *self.arguments, "--until-end"], check=True, timeout=600)
        numbers = np.arange(self.messages)
        good, bad = numbers[numbers % BAD_EVERY != 0], numbers[numbers % BAD_EVERY == 0]

        def read(name):
            return pyarrow.parquet.read_table(self.folder / name)

        assert np.array_equal(np.sort(read("out/passed")["n"]), good), "the parts differ"
        folded = read("out/folded.parquet").sort_by("bucket")
        assert folded["total"].to_pylist() == np.bincount(good % 1000, good)[1:].tolist()
        assert read("out/kept.parquet").to_pylist() == [{"messages": len(good), "different": len(good)}]
        assert read("out/moving.parquet")["last"][0].as_py() == good[-1]
        for name in MIRRORED:
            written = read(f"out/{name}" if name == "sampled" else f"out/{name}.parquet").to_pylist()
            assert_same_rows(list(latest(f"{self.topic.url}-{name}").values()), written)
        assert sorted(int(raw[6:]) for raw in read("rejects.parquet")["raw"].to_pylist()) == bad.tolist()
        summary = json.loads((self.folder / "summary.json").read_text())
        assert (summary["read"], summary["used"], summary["rejected"]) == (self.messages, len(good), len(bad))


def test_no_message_is_lost_or_counted_twice(tmp_path):
    chance = random.Random(1)
    restarts = set(chance.sample(range(KILLS), RESTARTS))
    with Broker(free_port(), tmp_path / "broker") as broker:
        trial = Trial(tmp_path, f"kafka://{broker.address}/numbers", MESSAGES)
        share = MESSAGES // (KILLS + RESTARTS)
        for turn in range(KILLS):
            trial.send(share)
            process = trial.start()
            try:
                # One kill in four lands during the start and its recovery; the others among the commits.
                if turn in restarts or chance.random() < 0.75:
                    trial.wait_for_a_commit(process)
                    if turn in restarts:  # the job has to ride this out
                        broker.stop()
                        broker.start()
                        sending = threading.Thread(target=trial.send, args=[share])
                        sending.start()
                        trial.wait_for_a_commit(process)
                        sending.join()
                    time.sleep(chance.uniform(0, 0.15))
                else:
                    time.sleep(chance.uniform(0.3, 1.2))
            finally:
                trial.kill(process)
        trial.check()


@pytest.mark.parametrize("fault", SABOTAGE)
def test_the_check_fails_when_the_commit_order_is_broken(tmp_path, topic, fault):
    trial = Trial(tmp_path, topic, 20_000, [sys.executable, "-c", BROKEN.format(sabotage=SABOTAGE[fault])])
    trial.send(20_000)
    assert subprocess.run([*trial.command, *trial.arguments, "--until-end"], timeout=120).returncode == -9
    with pytest.raises(AssertionError, match="the parts differ"):
        trial.check()
