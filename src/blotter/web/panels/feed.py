"""A stream's health, for the dashboard."""

import time
from collections.abc import Callable

import pyarrow as pa

from blotter.ledger import Ledger
from blotter.result import Result
from blotter.runner.report import BatchReport

STALL_SECONDS = 15
HISTORY_SECONDS, STEP_SECONDS = 180, 2
BEHIND_MESSAGES = 2000


class Feed:
    """Tracks a stream's rate, lag and state.

    The stream's thread calls `record`, which is cheap, and any thread may read.
    """

    def __init__(self, topic: str, trigger: float = 0, clock: Callable[[], float] = time.monotonic) -> None:
        self.version = 0  # rises whenever the store's answers may have changed
        self._topic = topic
        self._stall_seconds = STALL_SECONDS + trigger
        self._clock = clock
        self._report: BatchReport | None = None
        self._batch_seconds: float | None = None
        self._lag_after_batch = 0  # while a trigger waits, the current lag grows harmlessly
        self._started_at = self._reported_at = self._rows_at = clock()
        self._rows: dict[int, int] = {}  # by step of time

    def record(self, report: BatchReport) -> None:
        before, self._report, self._reported_at = self._report, report, self._clock()
        if not before or (before.commit, before.ledger) != (report.commit, report.ledger):
            self.version += 1
        if report.rows:
            self._rows_at, self._batch_seconds = self._reported_at, report.seconds
            self._lag_after_batch = self._lag
            step = self._step(self._reported_at)
            self._rows[step] = self._rows.get(step, 0) + report.rows
            if len(self._rows) > HISTORY_SECONDS // STEP_SECONDS + 1:
                del self._rows[min(self._rows)]

    @property
    def is_behind(self) -> bool:
        """Whether the stream has a backlog, in which case panels refresh less often."""
        report = self._report
        return bool(
            report
            and report.connected
            and report.rate
            and min(self._lag, self._lag_after_batch) > BEHIND_MESSAGES
        )

    def health(self) -> Result:
        report, now = self._report, self._clock()
        lag, ledger = (report.lag, report.ledger) if report else ({}, Ledger())
        reasons = sorted(ledger.reasons.items(), key=lambda each: -each[1])
        current = self._step(now)
        steps = range(max(current - HISTORY_SECONDS // STEP_SECONDS, 0), current)
        tables = {
            "lag": pa.table({"partition": sorted(lag), "lag": [lag[each] for each in sorted(lag)]}),
            "rejects": pa.table(
                {"reason": [each[0] for each in reasons], "records": [n for _, n in reasons]}
            ),
            "rate": pa.table(
                {
                    "seconds_ago": [(current - step) * STEP_SECONDS for step in steps],
                    "rows_per_second": [self._rows.get(step, 0) / STEP_SECONDS for step in steps],
                }
            ),
        }
        state, explanation = self._state(now)
        facts = {
            "state": state,
            "explanation": explanation,
            "topic": self._topic,
            "rows_per_second": report.rate if report and now - self._reported_at < self._stall_seconds else 0,
            "batch_seconds": self._batch_seconds,
            "lag": self._lag,
        }
        return Result(tables, ledger, facts=facts)

    @property
    def _lag(self) -> int:
        return sum(self._report.lag.values()) if self._report else 0

    def _step(self, moment: float) -> int:
        return int(moment - self._started_at) // STEP_SECONDS

    def _state(self, now: float) -> tuple[str, str]:
        if self._report is None:
            return "starting", f"Connecting to {self._topic}."
        if not self._report.connected:
            return (
                "disconnected",
                "The broker is not answering. The numbers will not change until it returns.",
            )
        if now - self._reported_at > self._stall_seconds:
            return (
                "stalled",
                f"The pipeline has not finished a batch for {_duration(now - self._reported_at)}.",
            )
        if now - self._rows_at > self._stall_seconds:
            waiting = f", though {self._lag:,} are waiting" if self._lag else ""
            return (
                "stalled",
                f"No message has been read from {self._topic} for {_duration(now - self._rows_at)}{waiting}.",
            )
        if self.is_behind:
            return (
                "behind",
                f"{self._lag:,} messages are still to be read. Panels refresh less often until then.",
            )
        return "live", f"Following {self._topic}."


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} seconds"
    return f"{seconds // 60:.0f} minutes" if seconds < 7200 else f"{seconds // 3600:.0f} hours"
