"""How a stream is doing: a report for each batch, to a file, to Prometheus and to whoever watches."""

import json
import time
from collections import deque
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from blotter.errors import DataError
from blotter.ledger import Ledger
from blotter.runner.options import StreamOptions
from blotter.store.progress import Batch, Progress

RATE_SECONDS = 5


@dataclass(frozen=True)
class BatchReport:
    """One with no rows says only that the stream is alive, and whether the broker is."""

    commit: int
    rows: int
    interval: float  # seconds since the last batch with rows
    reduce_seconds: float
    commit_seconds: float
    rate: float  # rows a second, over the last few seconds
    lag: dict[int, int]
    connected: bool
    ledger: Ledger

    @property
    def seconds(self) -> float:
        return self.reduce_seconds + self.commit_seconds

    def as_spark_progress(self) -> dict[str, Any]:
        durations = {
            "addBatch": self.reduce_seconds,
            "commitOffsets": self.commit_seconds,
            "triggerExecution": self.seconds,
        }
        return {
            "batchId": self.commit - 1,
            "timestamp": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "numInputRows": self.rows,
            "inputRowsPerSecond": round(self.rows / self.interval, 1),
            "processedRowsPerSecond": round(self.rows / self.seconds, 1),
            "durationMs": {name: round(seconds * 1000, 2) for name, seconds in durations.items()},
            "lag": sum(self.lag.values()),
            "lagByPartition": self.lag,
        }


class Monitor:
    def __init__(self, options: StreamOptions) -> None:
        self._listeners = [options.on_batch] if options.on_batch else []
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
            self._listeners.append(self._metrics.update)

    def record(self, batch: Batch, progress: Progress, commit_seconds: float) -> None:
        now, rows = time.perf_counter(), batch.ledger.read
        self._recent.append((now, rows))
        while self._recent[0][0] < now - RATE_SECONDS:
            self._recent.popleft()
        rate = sum(count for _, count in self._recent) / min(RATE_SECONDS, now - self._started)
        timings = (now - self._last_rows, batch.seconds, commit_seconds)
        report = BatchReport(
            progress.commits, rows, *timings, rate, batch.lag, batch.connected, progress.ledger
        )
        if rows:
            self._last_rows = now
            if self._file:
                self._file.write(json.dumps(report.as_spark_progress()) + "\n")
        for listener in self._listeners:
            listener(report)

    def close(self) -> None:
        for each in (self._file, self._metrics):
            if each:
                each.close()
