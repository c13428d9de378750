"""Timing a whole process, and asking a warm one to work."""

import json
import os
import queue
import subprocess
import sys
import sysconfig
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.peers.warm import REPLY

BLOTTER = Path(sysconfig.get_path("scripts"), "blotter")
PEERS = Path(__file__).with_name("peers")
JOBS = Path(__file__).with_name("jobs")
PATIENCE = 400  # seconds

# A child's peak memory starts at its parent's, so a small process in between does the measuring.
STOPWATCH = """
import os, sys, time
started = time.perf_counter()
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - started, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(status != 0)
"""


class Failure(Exception):
    """A contender gave no figure. The others go on."""


class Usage(NamedTuple):
    seconds: float
    peak_bytes: int


class Process:
    """Its lines of output are kept with the time they arrived, and its memory is watched."""

    def __init__(self, command: list[Any], log: Path, settings: Mapping[str, str] | None = None) -> None:
        self._log = log
        with log.open("wb") as errors:
            self._process = psutil.Popen(
                list(map(str, command)),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                cwd=log.parent,
                env=_environment() | dict(settings or {}),
            )
        self.lines: queue.Queue[tuple[float, bytes]] = queue.Queue()
        self.peak_bytes = 0
        threading.Thread(target=self._read, daemon=True).start()

    def next_line(self) -> tuple[float, bytes]:
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            try:
                arrived, line = self.lines.get(timeout=0.5)
            except queue.Empty:
                self.note_memory()
                continue
            if not line:
                self.lines.put((arrived, line))  # for whoever asks next
                raise self._failure("ended")
            return arrived, line
        self.close()
        raise self._failure(f"was silent for {PATIENCE} seconds")

    def note_memory(self) -> None:
        """Of the whole family, as a JVM is the child of its Python."""
        with suppress(psutil.Error):
            self.peak_bytes = max(self.peak_bytes, sum(each.memory_info().rss for each in self._family()))

    def ask(self, work: str, **arguments: Any) -> Usage:
        """For a process that runs `warm.serve`, which does the timing."""
        self.peak_bytes = 0
        with suppress(BrokenPipeError):  # the next line says why it ended
            self._process.stdin.write(json.dumps([work, arguments], default=str).encode() + b"\n")
            self._process.stdin.flush()
        while not (line := self.next_line()[1]).startswith(REPLY.encode()):
            pass
        self.note_memory()
        return Usage(float(line.split()[-1]), self.peak_bytes)

    def finish(self) -> None:
        if self._process.wait():
            raise self._failure("failed")

    def close(self) -> None:
        with suppress(psutil.Error):
            for each in self._family():
                with suppress(psutil.Error):
                    each.kill()
        self._process.wait()

    def _family(self) -> list[psutil.Process]:
        return [self._process, *self._process.children(recursive=True)]

    def _read(self) -> None:
        for line in self._process.stdout:
            self.lines.put((time.perf_counter(), line))
        self.lines.put((time.perf_counter(), b""))

    def _failure(self, what: str) -> Failure:
        last = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
        return Failure(f"it {what}: {last[:300]} (see {self._log})")


def timed(command: list[Any], log: Path) -> Usage:
    """From the start of the process to its exit."""
    process = Process([sys.executable, "-IS", "-c", STOPWATCH, *command], log)
    try:
        seconds, peak = process.next_line()[1].split()
        process.finish()
        return Usage(float(seconds), max(int(peak), process.peak_bytes))
    finally:
        process.close()


def _environment() -> dict[str, str]:
    """Bytecode is kept, as after an install, and no peer finds an account to report to."""
    dropped = ("PYTHONDONTWRITEBYTECODE", "PATHWAY_", "QUIX_", "BYTEWAX_", "OTEL_")
    kept = {name: value for name, value in os.environ.items() if not name.upper().startswith(dropped)}
    return kept | {"SPARK_LOCAL_IP": "127.0.0.1"}
