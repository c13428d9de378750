"""Keeping a city's store current, and saying what changed."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from blotter.crime.city_store import CityStore
from blotter.crime.coverage import Coverage
from blotter.crime.opening import CityOptions
from blotter.errors import DataError, UsageError
from blotter.formats.file import from_bytes
from blotter.ledger import Ledger
from blotter.result import Result
from blotter.runner.options import sort_inputs
from blotter.sources.files import Input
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
    FROM _kept AS old JOIN _kept AS new USING (offense_id)
    WHERE old._commit <= $1 AND new._commit > $1
      AND (new._time, new._partition, new._offset) > (old._time, old._partition, old._offset)
    QUALIFY row_number() OVER (PARTITION BY offense_id ORDER BY new._time DESC, new._partition DESC, new._offset DESC) = 1
)
GROUP BY ALL
"""
DOWNLOADED_DAYS = """
SELECT occurred_at::DATE, count(*), min(occurred_at), max(occurred_at)
FROM _kept WHERE _commit = ? AND occurred_at IS NOT NULL GROUP BY ALL
"""


@dataclass(frozen=True, kw_only=True)
class LoadOptions(CityOptions):
    until_end: bool = False
    replace: bool = False  # the download is the whole truth for its period
    follow: bool = False  # keep polling a Socrata dataset

    def judge(self, ledger: Ledger, rejects: Callable[[], pa.Table], names: str) -> None:
        if not self.follow:  # a page of changes is no file: bad records never stop a feed
            super().judge(ledger, rejects, names)


def load(inputs: Input | Sequence[Input], **options: Any) -> Result:
    """Adds downloads, a Socrata dataset or a topic to `store`. The options are those of `LoadOptions`."""
    settings = LoadOptions(**options)
    paths, topics, stores = sort_inputs(inputs, until_end=settings.until_end)
    if settings.store is None or stores:
        raise UsageError("Give the downloads or the topic as inputs, and the store as --store PATH.")
    if settings.replace and (topics or settings.follow):
        raise UsageError("--replace is for downloads: a feed has no period that it covers whole.")
    if settings.filters and not settings.replace:
        raise UsageError(
            "A load takes every record. The filters only say what a download covers, with --replace."
        )
    with closing(settings.open_engine()) as engine, Store(Path(settings.store)) as store:
        tally = _Tally(store)
        for some_paths in _polled(paths, settings) if settings.follow else [paths]:
            city = CityStore(store, engine, settings, some_paths, topics)
            if settings.replace:
                city.intake.take_together(city.files, then=partial(tally.withdraw, city, settings))
                city.intake.finish()
            else:
                city.take_in()
            settings = dataclasses.replace(settings, city=city.mapping.layout)  # a later page may lack keys
        result = tally.result()
    if settings.output_to:
        settings.output_to.write("changes", result.table)
    return result


def _polled(paths: list[Input], options: LoadOptions) -> Iterator[list[Input]]:
    from blotter.sources.socrata import pages

    if len(paths) != 1 or not str(paths[0]).startswith("socrata://"):
        raise UsageError("--follow polls one socrata://domain/id. A topic is followed without it.")
    for page in pages(paths[0], follow=True, stop=options.stop):
        if page.strip() != b"[]":
            yield [from_bytes(paths[0], page)]


class _Tally:
    def __init__(self, store: Store) -> None:
        self._store = store
        with store.transaction(counts=False):  # what a killed run left is not this one's news
            store.settle()
        self._held_before = store.progress.ledger.used
        self._reclassified: Counter[tuple[str | None, str | None]] = Counter()
        self._amended = self._withdrawn = 0
        self._notes: list[str] = []
        store.before_settling = self._count_changes

    def withdraw(self, city: CityStore, options: LoadOptions) -> None:
        """Removes the earlier records of the download's period that it no longer has."""
        store = self._store
        download = store.progress.commits
        days = store.connection.execute(DOWNLOADED_DAYS, [download]).fetchall()
        if not days:
            raise DataError(
                "The download has no dated record, so the period that it replaces cannot be told."
            )
        store.settle()
        # Stragglers from years back, and days covered only in part, do not widen the period.
        coverage = Coverage({day: count for day, count, *_ in days}, 0, 0, city.mapping.layout.month_only)
        whole = [row for row in days if coverage.first_day <= row[0] <= coverage.last_day]
        scope = city.offenses().filtered(options.filters).filters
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
        if settled := self._store.progress.settled:
            for was, now, reclassified, amended in self._store.connection.execute(
                CHANGES, [settled]
            ).fetchall():
                self._reclassified[was, now] += reclassified
                self._amended += amended
