"""A store has one writer, and is never opened with part of it missing."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from feeds import following, send, wait_until
from support import blotter as command

import blotter

KILLED = """
import os, blotter
blotter.run("lines", ["a.txt", "b.txt"], store="store", on_batch=lambda report: report.commit == 2 and os._exit(9))
"""


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.txt", "b.txt"):
        Path(name).write_text(name)


def test_no_other_use_of_the_file_lets_a_second_process_in(topic):
    send(topic, ["one"])
    with following("lines", topic, store="store") as (shown, run):
        wait_until(lambda: shown, run)
        with pytest.raises(blotter.DataError, match="in use by this process"):
            blotter.run("lines", "store")
        shutil.copy("store", "copy")  # on POSIX, this drops DuckDB's own lock
        assert (
            "is in use by another process"
            in command("run", "lines", "a.txt", "--store", "store", check=False).stderr
        )
    assert not Path("store.lock").exists()


@pytest.mark.parametrize("copied", [["store"], ["store", "store.lock"], ["store", "store.wal"]])
def test_a_store_that_was_killed_is_not_opened_without_its_log(copied):
    assert subprocess.run([sys.executable, "-c", KILLED]).returncode == 9
    Path("copy").mkdir()
    for name in copied:
        shutil.copy(name, "copy")
    assert blotter.run("lines", "store").ledger.read == 2
    if "store.wal" in copied:
        assert blotter.run("lines", "copy/store").ledger.read == 2
        return
    for _ in range(2):
        with pytest.raises(blotter.DataError, match=r"store.wal, are missing"):
            blotter.run("lines", "copy/store")
    assert blotter.run("lines", ["a.txt", "b.txt"], store="copy/store", accept_loss=True).ledger.read == 2


def test_a_kill_just_after_a_checkpoint_is_no_loss():
    script = """
import os
from pathlib import Path
from blotter.store.database import Database
database = Database(Path("store"))
database.start_writing(1)
os._exit(9)
"""
    blotter.run("lines", "a.txt", store="store")
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    Path("store.wal").unlink(missing_ok=True)
    assert blotter.run("lines", "store").ledger.read == 1
