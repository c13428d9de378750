"""A real, single-node Apache Kafka on loopback."""

import base64
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from blotter.errors import DataError, UsageError
from blotter.kafka.jars import jars
from blotter.kafka.java import java, own_process_group

ARTIFACTS = ("org.apache.kafka:kafka_2.13:4.4.0", "org.slf4j:slf4j-simple:2.0.20")
HOST = "127.0.0.1"
START_SECONDS = 120
STOP_SECONDS = 30

JAVA_OPTIONS = (
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",  # says when it has started
)

SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "CLIENT",
    "listener.security.protocol.map": "CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT",
    "auto.create.topics.enable": "false",
    "log.retention.ms": "-1",  # Kafka's default deletes messages after a week
    "log.cleaner.dedupe.buffer.size": str(16 * 2**20),
    "group.initial.rebalance.delay.ms": "0",
    "offsets.topic.num.partitions": "1",
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "share.coordinator.state.topic.replication.factor": "1",
    "share.coordinator.state.topic.min.isr": "1",
}

# Stops the server when its stdin closes, which happens however the parent dies, so no JVM is left behind.
WATCHDOG = "import os, signal, sys; sys.stdin.read(); os.kill(int(sys.argv[1]), signal.SIGTERM)"


class Broker:
    """Runs Kafka in a child process, for the length of a `with` block.

    Messages are kept in `data`, or else in a temporary folder.
    `settings` add to or replace the server's. Clients use the listener named CLIENT.
    """

    def __init__(
        self, port: int = 9092, data: Path | str | None = None, settings: Mapping[str, str] | None = None
    ) -> None:
        if not 0 < port < 65536:
            raise UsageError(f"{port} is not a port; give a number from 1 to 65535.")
        self.port = port
        self.address = f"{HOST}:{port}"
        self._folder = tempfile.TemporaryDirectory(prefix="blotter-broker-", ignore_cleanup_errors=True)
        self._config = Path(self._folder.name, "server.properties")
        self._log = Path(self._folder.name, "server.log")
        self.data = Path(data or Path(self._folder.name, "data")).resolve()
        self._settings = dict(settings or {})
        self._server: subprocess.Popen[bytes] | None = None
        self._watchdog: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._folder.cleanup()

    @property
    def pid(self) -> int | None:
        return self._server.pid if self._server else None

    def start(self) -> None:
        """Starts the server, and returns once clients can connect."""
        self.stop()
        self._check_port()
        is_new = self._data_is_new()
        self._write_config()
        try:
            if is_new:
                self._format()
            self._launch("kafka.Kafka", str(self._config))
            self._wait_until_ready()
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        """Stops the server. On Windows that kills it, and Kafka recovers its log at the next start."""
        if self._server:
            self._server.terminate()
            try:
                self._server.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                self._server.kill()
                self._server.wait()
        if self._watchdog:
            self._watchdog.kill()
            self._watchdog.communicate()
        self._server = self._watchdog = None

    def check(self) -> None:
        """Raises, with Kafka's own reason, if the server has exited."""
        if self._server and self._server.poll() is not None:
            raise self._failure(f"exited with status {self._server.returncode}")

    def _check_port(self) -> None:
        try:
            socket.create_server((HOST, self.port)).close()
        except OSError as error:
            cause = (error.strerror or str(error)).split(" (while")[0].lower()
            raise DataError(
                f"Cannot listen on {self.address}: {cause}. "
                "Stop what is using the port, or choose another with --port."
            ) from error

    def _data_is_new(self) -> bool:
        if (self.data / "meta.properties").exists():
            return False
        if self.data.exists() and (not self.data.is_dir() or any(self.data.iterdir())):
            raise UsageError(f"{self.data} holds something other than a broker's data; name a new folder.")
        return True

    def _write_config(self) -> None:
        with socket.create_server((HOST, 0)) as probe:
            controller = f"{HOST}:{probe.getsockname()[1]}"
        settings = SETTINGS | {
            "listeners": f"CLIENT://{self.address},CONTROLLER://{controller}",
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": str(self.data),
        }
        lines = (f"{name}={_escaped(value)}\n" for name, value in (settings | self._settings).items())
        self._config.write_text("".join(lines))

    def _format(self) -> None:
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        tool = self._launch(
            "kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", f"--config={self._config}"
        )
        if tool.wait():
            raise self._failure(f"could not prepare {self.data}")
        self.stop()

    def _launch(self, *arguments: str) -> subprocess.Popen[bytes]:
        classes = os.pathsep.join(map(str, jars(*ARTIFACTS)))
        # Neither gets Ctrl-C, so that clients can finish before the broker stops.
        with self._log.open("wb") as log:
            self._server = subprocess.Popen(
                [java(), *JAVA_OPTIONS, "-cp", classes, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **own_process_group(),
            )
        self._watchdog = subprocess.Popen(
            [sys.executable, "-IS", "-c", WATCHDOG, str(self._server.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            **own_process_group(),
        )
        return self._server

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while b"Kafka Server started" not in self._log.read_bytes():
            self.check()
            if time.monotonic() > deadline:
                raise self._failure(f"was not ready after {START_SECONDS} seconds")
            time.sleep(0.05)

    def _failure(self, what: str) -> DataError:
        log = self._log.read_text(errors="replace")
        causes = re.findall(r"(?:Exception|Error): (.+)", log) or log.splitlines()
        return DataError(f"The Kafka broker {what}." + (f" Its log says: {causes[-1]}" if causes else ""))


def _escaped(value: str) -> str:
    """Escapes a value for a properties file, which Java reads as Latin-1 with UTF-16 escapes."""
    units = memoryview(value.encode("utf-16")).cast("H")[1:]
    return "".join(
        chr(unit) if 32 <= unit < 127 and unit != ord("\\") else f"\\u{unit:04x}" for unit in units
    )
