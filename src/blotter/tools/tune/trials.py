"""One timed run of a job, and the table that several make."""

import logging
import tempfile
import threading
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from blotter import sql
from blotter.errors import DataError
from blotter.kafka.client import Topic
from blotter.ledger import Ledger
from blotter.runner.options import Options
from blotter.runner.prepared import Preparer
from blotter.runner.report import BatchReport
from blotter.runner.runner import start

log = logging.getLogger("blotter")

SHUFFLE_PARTITIONS = "spark.sql.shuffle.partitions"

# The middle trial, with the slowest and the fastest beside it.
SUMMARY = """
WITH trials AS (
    SELECT trial, max_batch, shuffle_partitions, count(*) AS batches,
           sum(rows) / sum(seconds) AS rate, 1000 * median(seconds) AS ms
    FROM batches GROUP BY ALL
)
SELECT max_batch, shuffle_partitions,
       median(rate)::BIGINT AS records_per_second,
       min(rate)::BIGINT AS rate_low, max(rate)::BIGINT AS rate_high,
       round(median(ms), 1) AS batch_ms, round(min(ms), 1) AS ms_low, round(max(ms), 1) AS ms_high,
       count(*) AS trials, sum(batches)::BIGINT AS batches
FROM trials GROUP BY ALL ORDER BY max_batch, shuffle_partitions
"""


@dataclass(frozen=True)
class Setting:
    max_batch: int
    shuffle_partitions: int | None = None

    @property
    def conf(self) -> dict[str, str]:
        return {SHUFFLE_PARTITIONS: str(self.shuffle_partitions)} if self.shuffle_partitions else {}

    @property
    def options(self) -> str:
        return " ".join([f"--max-batch {self.max_batch}", *(f"--conf {k}={v}" for k, v in self.conf.items())])


@dataclass(frozen=True)
class Trial:
    setting: Setting
    batches: list[tuple[int, float]]  # the records, and the seconds from the commit before to this one
    ledger: Ledger

    @property
    def rate(self) -> float:
        return sum(rows for rows, _ in self.batches) / sum(seconds for _, seconds in self.batches)


def run_trial(prepare: Preparer, topic: Topic, setting: Setting, limit: float, options: Options) -> Trial:
    """Times a run until the topic ends or `limit` seconds have passed, leaving out the cold first batch."""
    reports: list[BatchReport] = []
    stop = threading.Event()

    def on_batch(report: BatchReport) -> None:
        if report.rows:
            reports.append(report)
            if len(reports) > 1 and sum(each.interval for each in reports[1:]) >= limit:
                stop.set()

    def quiet(note: logging.LogRecord) -> bool:
        return "Kafka broker" in str(note.msg)

    log.addFilter(quiet)  # each run would announce its plans, and warn that it was stopped
    try:
        with tempfile.TemporaryDirectory(dir=sql.temporary_folder()) as folder:
            own = replace(
                options,
                store=Path(folder, "trial.duckdb"),
                max_batch=setting.max_batch,
                conf={**options.conf, **setting.conf},
                stop=stop,
                on_batch=on_batch,
            )
            with start(topic.url, prepare, own) as run:
                run.read()
                result = run.account()
    finally:
        log.removeFilter(quiet)
    if not result.ledger.used:
        raise DataError(
            f"The job can use none of the messages ({result.ledger}), so timing it would mislead."
        )
    batches = [(each.rows, each.interval) for each in reports[1:]] or [(reports[0].rows, reports[0].seconds)]
    return Trial(setting, batches, result.ledger)


def summarize(trials: list[Trial]) -> pa.Table:
    batches = [
        {"trial": number, **vars(trial.setting), "rows": rows, "seconds": seconds}
        for number, trial in enumerate(trials)
        for rows, seconds in trial.batches
    ]
    table = sql.evaluate(SUMMARY, batches=pa.Table.from_pylist(batches))
    return table if trials[0].setting.shuffle_partitions else table.drop_columns("shuffle_partitions")
