"""What the contests share: inputs, a broker, scratch space and the warm processes."""

import os
import shutil
import socket
import sys
import tempfile
from collections.abc import Callable, Hashable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

from benchmarks.environments import PINS, python_for
from benchmarks.inputs import Inputs
from benchmarks.processes import BLOTTER, PEERS, Process, Usage, timed
from blotter.kafka.jars import jars
from blotter.kafka.java import java_home
from blotter.tools.broker import Broker

FLINK_CONNECTOR = "org.apache.flink:flink-sql-connector-kafka:5.0.0-2.2"
SPARK_CONNECTOR = "org.apache.spark:spark-sql-kafka-0-10_2.13"
NOT_IN_PYSPARK = ("spark-sql-kafka", "spark-token-provider", "kafka-clients", "commons-pool2")


@dataclass(frozen=True)
class Run:
    figure: float  # in its contest's unit
    usage: Usage
    difference: Callable[[], str | None] = lambda: None  # how its answer differs from Blotter's


Contenders = dict[str, Callable[[], Run]]


class Bench(ExitStack):
    def __init__(self, work: Path, scale: float) -> None:
        super().__init__()
        self.work, self.scale = work, scale
        self.inputs = Inputs(work)
        self._logs = work / "logs"
        self._logs.mkdir(exist_ok=True)
        self._scratch = Path(tempfile.mkdtemp(prefix="scratch-", dir=work))
        self.callback(shutil.rmtree, self._scratch)
        self._numbers = count()
        self._workers: dict[str, Process] = {}
        self._warmed: set[Hashable] = set()

    def scaled(self, size: int) -> int:
        return max(1000, round(size * self.scale))

    def new_path(self, suffix: str = "") -> Path:
        return self._scratch / f"{next(self._numbers)}{suffix}"

    def log(self, name: str) -> Path:
        return self._logs / f"{name}.log"

    @cached_property
    def broker(self) -> Broker:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        return self.enter_context(Broker(port, self.work / "broker"))

    def blotter(self, *arguments: Any) -> Usage:
        return timed([BLOTTER, *arguments], self.log("blotter"))

    def script(self, name: str, *arguments: Any, peer: str = "") -> Usage:
        return timed([self._python(peer), PEERS / f"{name}.py", *arguments], self.log(name))

    def worker(self, peer: str) -> Process:
        """One process for all of a peer's runs."""
        if peer not in self._workers:
            command = [self._python(peer), PEERS / f"warm_{peer}.py", *_connector(peer)]
            settings = {"JAVA_HOME": str(java_home()), "PYSPARK_PYTHON": sys.executable}
            settings["PATH"] = os.pathsep.join([str(command[0].parent), os.environ["PATH"]])
            self._workers[peer] = Process(command, self.log(f"warm_{peer}"), settings)
            self.callback(self._workers[peer].close)
        return self._workers[peer]

    def once(self, key: Hashable, warm_up: Callable[[], object]) -> None:
        if key not in self._warmed:
            warm_up()
            self._warmed.add(key)

    def _python(self, peer: str) -> Path:
        return python_for(peer, self.work) if peer in PINS else Path(sys.executable)


def _connector(peer: str) -> list[Path]:
    if peer == "spark":
        found = jars(f"{SPARK_CONNECTOR}:{version('pyspark')}")
        return [jar for jar in found if jar.name.startswith(NOT_IN_PYSPARK)]
    return jars(FLINK_CONNECTOR) if peer == "flink" else []
