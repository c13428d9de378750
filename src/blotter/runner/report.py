"""What is reported after each batch."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from blotter.ledger import Ledger


@dataclass(frozen=True)
class BatchReport:
    """A batch's size and timings. One with no rows says only that the stream is alive, and whether the broker is."""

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
