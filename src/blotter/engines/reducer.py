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
from blotter.store.progress import Batch


class Reducer:
    def __init__(self, work: BatchSpec) -> None:
        self._work = work
        self._connection = sql.session(sql.scratch_database())
        for name, table in work.lookups.items():
            self._connection.register(name, table)

    def reduce(self, parsed: Parsed) -> Batch:
        definition = self._work.definition
        events, ledger, newest = parsed.events, parsed.ledger, None
        if definition.retention and definition.clock_field:
            events, ledger, newest = within_retention(parsed, definition.clock_field, self._work.horizon())
        reduced = {}
        for plan in definition.plans if len(events) else ():
            if plan.kind == "keep":
                continue
            passes = plan.kind == "pass"
            self._connection.register("events", events if passes else events.drop_columns(POSITION.names))
            try:
                reduced[plan.name] = sql.fetch(self._connection, plan.batch_sql)
            except duckdb.Error as error:
                raise QueryError(plan.name, sql.explain(error)) from error
        kept = None if definition.kept is None else events.select([*definition.kept, *POSITION.names])
        return Batch(ledger, reduced, kept, parsed.rejects, newest)


def within_retention(
    parsed: Parsed, field: str, horizon: datetime | None
) -> tuple[pa.Table, Ledger, int | None]:
    """The records to use, the ledger with the others skipped, and the newest time in microseconds."""
    events = parsed.events
    if horizon:
        events = events.filter(pc.greater_equal(events[field], horizon).fill_null(True))
    late = len(parsed.events) - len(events)
    # One record dated far ahead must not push all the others past the retention.
    plausible = events[field].filter(pc.less(events[field], datetime.now() + timedelta(days=2)))
    ledger = parsed.ledger + Ledger(-late, skip_reasons={PAST_RETENTION: late})
    return events, ledger, pc.max(plausible.cast(pa.int64())).as_py()
