"""A city's offenses as of one commit, while the stream goes on committing."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa

from blotter import sql
from blotter.crime.city_store import CityStore
from blotter.crime.offenses import Offenses
from blotter.errors import DataError
from blotter.store.progress import Progress

REMEMBERED = 3


class Snapshots:
    """An analysis asks several questions. Asked in one transaction, the answers agree."""

    def __init__(self, city: CityStore) -> None:
        self._city = city
        self._recent: dict[tuple[int, int], Offenses] = {}  # each remembers what it has learned of the city
        self._lock = threading.Lock()

    @contextmanager
    def open(self) -> Iterator[Offenses]:
        with self._city.store.reader() as connection:
            snapshot = _Snapshot(connection)
            if not snapshot.ledger.used:
                raise DataError("No usable record has arrived yet. This fills in as soon as one does.")
            with self._lock:
                if snapshot.version not in self._recent:
                    self._recent = dict(list(self._recent.items())[1 - REMEMBERED :])
                    self._recent[snapshot.version] = self._city.offenses()
                offenses = self._recent[snapshot.version]
            yield replace(offenses, dataset=snapshot)


class _Snapshot:
    def __init__(self, connection: sql.Connection) -> None:
        self._connection = connection
        self._views: dict[str, str] = {}
        connection.begin()
        progress = Progress.from_json(connection.execute("FROM _progress").fetchall()[0][0])
        self.ledger = progress.ledger
        self.version = (progress.commits, progress.ledger.replaced)

    def query(self, query: str, views: Mapping[str, str] | None = None) -> pa.Table:
        for name, definition in (views or {}).items():
            if self._views.get(name) != definition:
                self._connection.execute(f"CREATE OR REPLACE TEMP VIEW {name} AS {definition}")
                self._views[name] = definition
        return sql.with_whole_numbers(sql.fetch(self._connection, query))

    def rejects(self) -> pa.Table:
        return self.query("FROM _rejects")
