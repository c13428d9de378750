"""Keeping a city's store current, and saying what changed."""

import dataclasses
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from functools import partial

import pyarrow as pa

from blotter.arguments import Inputs, Names, OnRead, Place, Places, Table
from blotter.crime.city import City, CityOptions, open_city
from blotter.crime.coverage import Coverage
from blotter.crime.filters import Filters
from blotter.crime.layouts.layout import Layout
from blotter.crime.offenses import Offenses
from blotter.errors import DataError, UsageError
from blotter.formats.file import File, from_bytes
from blotter.jobs.source import EVENTS
from blotter.result import Result
from blotter.runner.inputs import SortedInputs
from blotter.runner.report import BatchReport
from blotter.runner.stored import StoredRun
from blotter.sources.file_source import FileSource, WholeFiles
from blotter.store.store import Store
from blotter.wording import listed

SURELY_WITHDRAWN = 100  # so few are believed even if they are most of their period

# For each offense that was in the store and has a later version now: what that version changes.
CHANGES = """
SELECT was, now, count(*) FILTER (was IS DISTINCT FROM now), count(*) FILTER (was IS NOT DISTINCT FROM now AND differs)
FROM (
    SELECT old.offense_type AS was, new.offense_type AS now,
           (old.incident_id, old.occurred_at, old.district, old.description, old.lat, old.lng) IS DISTINCT FROM
           (new.incident_id, new.occurred_at, new.district, new.description, new.lat, new.lng) AS differs
    FROM {records} AS old JOIN {records} AS new USING (offense_id)
    WHERE old._commit <= $1 AND new._commit > $1
      AND (new._time, new._partition, new._offset) > (old._time, old._partition, old._offset)
    QUALIFY row_number() OVER (PARTITION BY offense_id ORDER BY new._time DESC, new._partition DESC, new._offset DESC) = 1
)
GROUP BY ALL
"""
DOWNLOADED_DAYS = """
SELECT occurred_at::DATE, count(*), min(occurred_at), max(occurred_at)
FROM {records} WHERE _commit = ? AND occurred_at IS NOT NULL GROUP BY ALL
"""


def load(
    inputs: Inputs,
    *,
    replace: bool = False,
    follow: bool = False,
    output: Places | None = None,
    city: Place | Layout | None = None,
    codes: Table | None = None,
    from_: str | date | None = None,
    to: str | date | None = None,
    type: Names = (),
    district: Names = (),
    store: Place | None = None,
    until_end: bool = False,
    trigger: str | float | None = None,
    max_batch: int | None = None,
    progress: Place | None = None,
    metrics: int | str | None = None,
    stop: threading.Event | None = None,
    on_batch: Callable[[BatchReport], object] | None = None,
    summary: Place | None = None,
    rejects: Place | None = None,
    max_rejects: str | int = "5%",
    accept_loss: bool = False,
    engine: str = "duckdb",
    master: str | None = None,
    conf: Mapping[str, str] | None = None,
    kafka_config: Place | None = None,
    on_read: OnRead | None = None,
) -> Result:
    """Adds downloads, a Socrata dataset or a topic to `store`, and returns what changed.

    With `replace`, the downloads are the whole truth for their period. With `follow`, a Socrata dataset is
    polled until `stop` is set.
    """
    options = CityOptions.among(locals())
    given = SortedInputs.of(inputs, options.run)
    if store is None:
        raise UsageError("Give the downloads or the topic as inputs, and the store as --store PATH.")
    if replace and (given.topics or follow):
        raise UsageError("--replace is for downloads: a feed has no period that it covers whole.")
    if options.filters and not replace:
        raise UsageError(
            "A load takes every record. The filters only say what a download covers, with --replace."
        )
    pages = _polled(given, options.run.stop) if follow else iter(())
    first_page = next(pages, None)  # it tells the layout, which a later page may lack the keys for
    if follow and not first_page:
        raise DataError("The load was stopped before the dataset gave a record.")
    with open_city(first_page or inputs, options) as opened:
        run = opened.run
        assert isinstance(run, StoredRun)
        tally = _Tally(run.store)
        run.loop.replaces_at_once = not until_end
        if replace:
            run.sources = [
                WholeFiles(**vars(run.files), then=partial(tally.withdraw, opened, options.filters))
            ]
        if follow:  # a page of changes is no download, and bad records never stop a feed
            run.sources = [FileSource(each, run.files.history) for each in (run.job.files, pages)]
        run.read()
        result = tally.result()
        run.write(lambda _: dataclasses.replace(result, tables={"changes": result.table}), result)
    return result


def _polled(given: SortedInputs, stop: threading.Event) -> Iterator[File]:
    """Yields the pages of a Socrata dataset, and then those of its changes."""
    from blotter.sources.socrata import pages

    if given.topics or len(given.paths) != 1 or not (url := str(given.paths[0])).startswith("socrata://"):
        raise UsageError("--follow polls one socrata://domain/id. A topic is followed without it.")
    for page in pages(url, follow=True, stop=stop):
        if page.strip() != b"[]":
            yield from_bytes(url, page)


class _Tally:
    """Counts what a load changes."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._records = store.records[EVENTS].versions
        with store.transaction(counts=False):  # what a killed run left is not this one's news
            store.remove_replaced()
        self._held_before = store.progress.ledger.used
        self._reclassified: Counter[tuple[str | None, str | None]] = Counter()
        self._amended = self._withdrawn = 0
        self._notes: list[str] = []
        store.before_replacing = self._count_changes

    def withdraw(self, city: City, filters: Filters) -> None:
        """Removes the earlier records of the download's period that it no longer has."""
        store = self._store
        download = store.progress.commits
        days = store.connection.execute(DOWNLOADED_DAYS.format(records=self._records), [download]).fetchall()
        if not days:
            raise DataError(
                "The download has no dated record, so the period that it replaces cannot be told."
            )
        store.remove_replaced()
        # A few records from years back, and days covered only in part, do not widen the period.
        coverage = Coverage({day: count for day, count, *_ in days}, 0, 0, city.mapping.layout.month_only)
        whole = [row for row in days if coverage.first_day <= row[0] <= coverage.last_day]
        scope = Offenses(store.uncommitted(), city.mapping.layout, []).filtered(filters).filters
        start = f"{scope.start} 00:00:00" if scope.start else min(row[2] for row in whole)
        end = f"{scope.end} 23:59:59.999999" if scope.end else max(row[3] for row in whole)
        absent = f"_commit < {download} AND occurred_at BETWEEN '{start}' AND '{end}' AND {scope.condition()}"
        self._withdrawn = store.withdraw(absent)
        if self._withdrawn > max(SURELY_WITHDRAWN, sum(row[1] for row in whole)) and not scope:
            raise DataError(
                f"--replace would withdraw {self._withdrawn:,} records, more than the download has: it looks like "
                "an extract. Nothing was changed. Say what it covers with --type, --district, or --from and --to."
            )
        self._notes.append(
            f"The download was taken as the whole truth from {str(start)[:16]} to {str(end)[:16]}."
        )

    def result(self) -> Result:
        ledger = self._store.progress.ledger
        changes = {
            "added": ledger.used - self._held_before + self._withdrawn,
            "reclassified": self._reclassified.total(),
            "amended": self._amended,
            "withdrawn": self._withdrawn,
            "offenses": ledger.used,
        }
        moves = [
            {"was": was, "now": now, "offenses": count}
            for (was, now), count in (+self._reclassified).most_common()
        ]
        commonest = listed(("{was} to {now} ({offenses:,})".format(**move) for move in moves), 5)
        notes = [f"Reclassified: {commonest}."] if moves else []
        columns = pa.schema({"was": pa.string(), "now": pa.string(), "offenses": pa.int64()})
        tables = {
            "changes": pa.Table.from_pylist([changes]),
            "reclassified": pa.Table.from_pylist(moves, columns),
        }
        return Result(tables, ledger, [*self._notes, *notes], changes)

    def _count_changes(self) -> None:
        if deduplicated := self._store.progress.deduplicated:
            for was, now, reclassified, amended in self._store.connection.execute(
                CHANGES.format(records=self._records), [deduplicated]
            ).fetchall():
                self._reclassified[was, now] += reclassified
                self._amended += amended
