"""A stream's health for Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, start_http_server

from blotter.errors import DataError, UsageError
from blotter.runner.report import BatchReport


class Metrics:
    def __init__(self, address: str) -> None:
        host, _, port = address.rpartition(":")
        if not port.isdecimal() or int(port) > 65535:
            raise UsageError(
                f"--metrics is {address}; give a port, or HOST:PORT to listen beyond this machine."
            )
        registry = CollectorRegistry()
        self._read = Counter("blotter_records_read", "Records read by this process", registry=registry)
        self._ledger = Gauge("blotter_records", "The store's ledger", ["fate"], registry=registry)
        self._lag = Gauge("blotter_lag", "Offsets not yet read", ["partition"], registry=registry)
        self._connected = Gauge("blotter_connected", "1 while the broker answers", registry=registry)
        self._seconds = Histogram(
            "blotter_batch_seconds", "Time to reduce and commit a batch", registry=registry
        )
        try:
            self._server, _ = start_http_server(int(port), host.strip("[]") or "127.0.0.1", registry)
        except OSError as error:
            raise DataError(
                f"Cannot serve metrics on {address}: {error.strerror}. Choose another port."
            ) from error

    def update(self, report: BatchReport) -> None:
        self._connected.set(report.connected)
        for fate in ("used", "rejected", "replaced", "skipped"):
            self._ledger.labels(fate).set(getattr(report.ledger, fate))
        for partition, lag in report.lag.items():
            self._lag.labels(partition).set(lag)
        if report.rows:
            self._read.inc(report.rows)
            self._seconds.observe(report.seconds)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
