"""Running a job over files and topics."""

import threading
from collections.abc import Callable, Mapping
from functools import partial

from blotter.arguments import Inputs, JobGiven, Names, OnChanges, OnRead, OnRows, Place, Places, Table
from blotter.result import Result
from blotter.runner.options import Options
from blotter.runner.prepared import prepare_job
from blotter.runner.report import BatchReport
from blotter.runner.runner import start
from blotter.runner.runs import Run
from blotter.sinks.callbacks import ChangesCallback, LatestRows, RowsCallback, TableCallback

LATEST_ROWS = 500


def run(
    job: JobGiven,
    inputs: Inputs,
    *,
    result: Names | None = None,
    output: Places | None = None,
    lookup: Mapping[str, Table] | None = None,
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
    on_changes: OnChanges | None = None,
    on_rows: OnRows | None = None,
    on_table: OnRows | None = None,
    returns_tables: bool = True,
) -> Result:
    """Runs a job over files, data frames, a topic or a store, and returns its results, the chosen one first.

    The job is a bundled job's name, a job file, or a dict of such a file's settings. A topic is followed until
    `stop` is set, unless `until_end` is. `on_changes` is called with the chosen result's upserted rows and
    deleted keys.
    """
    options = Options.among(locals())
    with start(inputs, partial(prepare_job, job, lookup or {}), options) as running:
        wanted = running.setup.wanted_results()
        chosen = wanted[0]
        if on_changes:
            running.connect(chosen, ChangesCallback(on_changes, chosen))
        _connect_watchers(running, chosen, on_rows, on_table)
        if not returns_tables:
            running.read()
            return running.account()
        # A row-by-row result is returned with the rows of this run, if they go nowhere else.
        routed = {route.result for route in running.setup.routes}
        goes_elsewhere = running.follows or on_rows or on_changes
        candidates = [] if goes_elsewhere else [chosen] if options.outputs else wanted
        return running.read_tables(collecting=[name for name in candidates if name not in routed])


def _connect_watchers(running: Run, result: str, on_rows: OnRows | None, on_table: OnRows | None) -> None:
    """Connects the callbacks that show a stream as it goes. A result that is returned whole needs none."""
    if not running.has_whole(result):
        if on_rows:
            running.connect(result, RowsCallback(on_rows))
        if on_table:
            running.connect(result, LatestRows(LATEST_ROWS, on_table))
    elif running.follows:
        if on_rows:
            running.connect(result, RowsCallback(on_rows, address=f"on_rows:{result}"))
        if on_table:
            running.connect(result, TableCallback(on_table))
