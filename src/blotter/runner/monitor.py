"""How a run is doing: a report for each batch, to a file, to Prometheus and to whoever watches."""

import json
import time
from collections import deque
from pathlib import Path

from blotter.errors import DataError
from blotter.ledger import Ledger
from blotter.runner.options import Options
from blotter.runner.report import BatchReport
from blotter.store.batch import Batch

RATE_SECONDS = 5


class Monitor:
    def __init__(self, options: Options) -> None:
        self.listeners = [options.on_batch] if options.on_batch else []
        self._started = self._last_rows = time.perf_counter()
        self._recent: deque[tuple[float, int]] = deque()
        self._file = self._metrics = None
        if options.progress:
            try:
                Path(options.progress).parent.mkdir(parents=True, exist_ok=True)
                self._file = Path(options.progress).open("a", buffering=1)  # noqa: SIM115
            except OSError as error:
                raise DataError(f"Cannot write {options.progress}: {error.strerror}.") from error
        if options.metrics is not None:
            from blotter.runner.metrics import Metrics

            self._metrics = Metrics(str(options.metrics))
            self.listeners.append(self._metrics.update)

    def record(self, batch: Batch, commit: int, ledger: Ledger, commit_seconds: float) -> None:
        """Reports a batch, with the number of its commit and the ledger after it."""
        now, rows = time.perf_counter(), batch.ledger.read
        self._recent.append((now, rows))
        while self._recent[0][0] < now - RATE_SECONDS:
            self._recent.popleft()
        rate = sum(count for _, count in self._recent) / min(RATE_SECONDS, now - self._started)
        timings = (now - self._last_rows, batch.seconds, commit_seconds)
        report = BatchReport(commit, rows, *timings, rate, batch.lag, batch.connected, ledger)
        if rows:
            self._last_rows = now
            if self._file:
                self._file.write(json.dumps(report.as_spark_progress()) + "\n")
        for listener in self.listeners:
            listener(report)

    def close(self) -> None:
        for each in (self._file, self._metrics):
            if each:
                each.close()
