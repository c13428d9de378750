"""The panels of a job: one for each result, beside the pipeline's health."""

from collections.abc import Callable
from functools import partial

import duckdb
import pyarrow as pa

from blotter import sql
from blotter.errors import QueryError
from blotter.planner.plans import PASS_ORDER, Plan
from blotter.result import Result
from blotter.runner.publisher import Delivery, Publisher
from blotter.store.progress import Batch
from blotter.store.store import Store
from blotter.web.panels.feed import Feed
from blotter.web.panels.site import Lane, Panel, Site

LATEST_ROWS = 200


def feed_panels(feed: Feed) -> tuple[Panel, Panel]:
    """The status line, and the pipeline's health."""
    return (
        Panel("status", "Status", "status.html", lambda _: feed.health(), Lane.CLOCK, is_filtered=False),
        Panel(
            "health",
            "Pipeline",
            "health.html",
            lambda _: feed.health(),
            Lane.CLOCK,
            is_filtered=False,
            least_seconds=3,
        ),
    )


def finished_site(title: str, about: str, result: Result) -> Site:
    """For a job that has run to its end."""
    reasons = result.ledger.reasons
    rejects = pa.table({"reason": list(reasons), "records": list(reasons.values())})
    ledger = Result(
        {"rejects": rejects.sort_by([("records", "descending")]) if reasons else rejects}, result.ledger
    )
    health = Panel("health", "Records", "health.html", lambda _: ledger, Lane.CLOCK, is_filtered=False)
    results = [
        _result_panel(name, partial(Result, {name: table}, result.ledger), Lane.QUICK)
        for name, table in result.tables.items()
    ]
    return Site("job", title, [_scope(about, lambda: Result({}, result.ledger))], [health, *results])


def running_site(title: str, about: str, store: Store, publisher: Publisher, feed: Feed) -> Site:
    """Adds to the publisher what the panels need from each commit."""
    if store.definition.key:
        publisher.settle_each_commit()
    results = []
    for plan in store.definition.plans:
        read: Callable[[], Result] = partial(_whole, store, plan)
        if plan.kind == "pass":
            publisher.outlets.append(latest := _LatestRows(store, plan))
            read = latest.result
        results.append(_result_panel(plan.name, read, Lane.SLOW if plan.kind == "keep" else Lane.QUICK))
    status, health = feed_panels(feed)
    return Site("job", title, [status, _scope(about, feed.health)], [health, *results], feed)


def _scope(about: str, read: Callable[[], Result]) -> Panel:
    return Panel(
        "scope",
        "Source",
        "scope.html",
        lambda _: Result({}, read().ledger, [about]),
        Lane.CLOCK,
        is_filtered=False,
        least_seconds=3,
    )


def _result_panel(name: str, read: Callable[[], Result], lane: Lane) -> Panel:
    return Panel(
        f"results/{name}", name, "result.html", lambda _: read(), lane, is_filtered=False, least_seconds=5
    )


def _whole(store: Store, plan: Plan) -> Result:
    try:
        with store.reader() as reader:
            return Result({plan.name: store.result(plan, reader=reader)}, store.progress.ledger)
    except (duckdb.DataError, duckdb.ProgrammingError, duckdb.OutOfMemoryException) as error:
        raise QueryError(plan.name, sql.explain(error)) from error


class _LatestRows:
    """A row-by-row result has no whole, so its panel shows the end of it."""

    def __init__(self, store: Store, plan: Plan) -> None:
        self._store, self._name = store, plan.name
        self._shown = self._staged = store.result(plan)

    def before_commit(self, batch: Batch) -> None:
        if rows := batch.reduced.get(self._name):
            newest = rows[-LATEST_ROWS:].sort_by([(name, "descending") for name in reversed(PASS_ORDER)])
            both = [sql.with_whole_numbers(newest.drop_columns(PASS_ORDER)), *filter(len, [self._staged])]
            self._staged = pa.concat_tables(both, promote_options="permissive")[:LATEST_ROWS].combine_chunks()

    def prepare(self) -> Delivery:
        return partial(setattr, self, "_shown", self._staged)

    def result(self) -> Result:
        note = (
            f"A row-by-row result is not kept. These are the latest {LATEST_ROWS} rows at most, newest first."
        )
        return Result({self._name: self._shown}, self._store.progress.ledger, [note], {"row_by_row": True})
