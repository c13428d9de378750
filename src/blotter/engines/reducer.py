"""From typed records to what the store takes: partial rows, passing rows and kept records."""

from datetime import datetime, timedelta

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from blotter import sql
from blotter.engines.interface import BatchSpec
from blotter.errors import QueryError
from blotter.formats.parser import Parsed
from blotter.jobs.source import POSITION
from blotter.ledger import PAST_RETENTION, Ledger
from blotter.store.batch import Batch


class Reducer:
    def __init__(self, spec: BatchSpec) -> None:
        self._spec = spec
        self._connection = sql.session(sql.scratch_database())
        for name, table in spec.lookups.items():
            self._connection.register(name, table)

    def reduce(self, parsed: Parsed) -> Batch:
        spec = self._spec
        events, ledger, newest = parsed.events, parsed.ledger, None
        if spec.clock_field:
            events, ledger, newest = _within_retention(parsed, spec.clock_field, spec.horizon())
        reduced = {}
        for name, plan in spec.plans.items() if len(events) else ():
            try:
                if (rows := plan.reduce(self._connection, events)) is not None:
                    reduced[name] = rows
            except duckdb.Error as error:
                raise QueryError(name, sql.explain(error)) from error
        kept = None if spec.kept is None else events.select([*spec.kept, *POSITION.names])
        return Batch(ledger, reduced, kept, parsed.rejects, newest)


def _within_retention(
    parsed: Parsed, field: str, horizon: datetime | None
) -> tuple[pa.Table, Ledger, int | None]:
    """Returns the records to use, the ledger with the others skipped, and the newest time in microseconds."""
    events = parsed.events
    if horizon:
        events = events.filter(pc.greater_equal(events[field], horizon).fill_null(True))
    late = len(parsed.events) - len(events)
    # One record dated far ahead must not push all the others past the retention.
    plausible = events[field].filter(pc.less(events[field], datetime.now() + timedelta(days=2)))
    ledger = parsed.ledger + Ledger(-late, skip_reasons={PAST_RETENTION: late})
    return events, ledger, pc.max(plausible.cast(pa.int64())).as_py()
