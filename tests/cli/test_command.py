"""The command as a shell sees it: streams, exit statuses, signals and the terminal."""

import json
import os
import select
import signal
import subprocess
import sys
import urllib.request

import pytest
from feeds import read_jsonl, send, wait_until
from support import COMMAND, blotter, free_port

TICKS = "A;20240310 023001;1.5;10\nA;20240310 023000;2.5;5\nbroken\n"
ROW = {"window_start": "2024-03-10 02:30:00", "source": "A", "avg_price": 2.0, "total_volume": 15}


def test_only_the_result_goes_to_stdout_whatever_the_zone_and_locale():
    done = blotter(
        "run",
        "ticks",
        "-",
        "--format",
        "json",
        stdin=TICKS,
        env={"TZ": "America/New_York", "LC_ALL": "th_TH"},
    )
    assert json.loads(done.stdout) == [ROW]
    assert "3 records read: 2 used, 1 rejected" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["run", "tick", "-"], 2, "Did you mean ticks?"),
        (["run", "ticks", "-", "--result", "other"], 2, "no result other"),
        (["run", "ticks", "-", "-o", "result.doc"], 2, "Cannot tell the format"),
        (["run", "ticks", "\x1b[2Jabsent.csv"], 1, "There is no file \\x1b[2Jabsent.csv"),
        (["districts", "-", "--from", "yesterday"], 2, "write a date as"),
    ],
)
def test_a_failure_is_one_message_and_an_exit_status(arguments, status, message):
    done = blotter(*arguments, stdin=TICKS, check=False)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (status, "", 1)
    assert message in done.stderr


def test_an_output_never_replaces_an_input(tmp_path):
    (tmp_path / "ticks.csv").write_text(TICKS)
    done = blotter("run", "ticks", tmp_path / "ticks.csv", "-o", tmp_path / "ticks.csv", check=False)
    assert (done.returncode, (tmp_path / "ticks.csv").read_text()) == (2, TICKS)


def test_help_imports_no_engine():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "blotter", "--help"], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"duckdb", "pyarrow", "numpy", "pydantic", "rich", "confluent_kafka"}


def test_sigterm_finishes_the_batch_and_exits_0_with_progress_and_metrics(topic, tmp_path):
    send(topic, TICKS.splitlines())
    port = free_port()
    options = [
        "--format",
        "jsonl",
        "--store",
        tmp_path / "store",
        "--progress",
        tmp_path / "progress",
        "--metrics",
        str(port),
    ]
    with subprocess.Popen(
        [*COMMAND, "run", "ticks", topic, *options], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            wait_until(lambda: json.loads(process.stdout.readline()) == ROW)
            wait_until(
                lambda: (
                    'blotter_records{fate="rejected"} 1.0'
                    in urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
                )
            )
        finally:
            process.terminate()
        notes = process.communicate(timeout=30)[1]
    assert process.returncode == 0
    assert "by_source: fold plan" in notes
    batches = read_jsonl(tmp_path / "progress")
    assert sum(batch["numInputRows"] for batch in batches) == 3
    assert {"inputRowsPerSecond", "processedRowsPerSecond", "durationMs", "lag"} <= batches[0].keys()


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_shows_a_live_table_in_which_markup_stays_text(topic):
    send(topic, ["[red]alert\x1b[2J"])
    ours, theirs = os.openpty()
    screen = bytearray()

    def shows_everything():
        while select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 65536))
        return b"rows/s" in screen and b"[red]alert\\x1b[2J" in screen

    with subprocess.Popen(
        [*COMMAND, "run", "lines", topic], stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        try:
            wait_until(shows_everything)
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    assert b"\x1b[2J" not in screen
