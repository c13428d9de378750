"""The panels of a job: one for each result, beside the pipeline's health."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa

from blotter.result import Result
from blotter.runner.stored import StoredRun
from blotter.sinks.callbacks import LatestRows
from blotter.store.store import Store
from blotter.web.panels.feed import Feed
from blotter.web.panels.site import Lane, Panel, Site

LATEST_ROWS = 200


def feed_panels(feed: Feed) -> tuple[Panel, Panel]:
    """Returns the status line, and the pipeline's health."""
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
    """Returns the site of a job that has run to its end."""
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


def running_site(title: str, about: str, run: StoredRun, feed: Feed) -> Site:
    """Returns the site of a job that follows a topic, and connects to the run what its panels need."""
    results = []
    for name, stored in run.store.definition.results.items():
        read = partial(_whole, run.store, name) if run.has_whole(name) else _latest_rows(run, name)
        results.append(_result_panel(name, read, Lane.SLOW if stored.plan.keeps_records else Lane.QUICK))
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


def _whole(store: Store, name: str) -> Result:
    with store.snapshot() as snapshot:
        return Result({name: store.result(name, snapshot)}, snapshot.ledger)


def _latest_rows(run: StoredRun, name: str) -> Callable[[], Result]:
    """Returns a reader of the end of a row-by-row result, which has no whole."""
    note = f"A row-by-row result is not kept. These are the latest {LATEST_ROWS} rows at most, newest first."
    shown = {name: run.table(name)}
    run.connect(name, LatestRows(LATEST_ROWS, lambda rows: shown.update({name: rows[::-1]})))
    return lambda: Result(dict(shown), run.store.progress.ledger, [note], {"row_by_row": True})
