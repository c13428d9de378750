"""Running a job over files and topics."""

import logging
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb

from blotter import sql
from blotter.engines.interface import Engine
from blotter.errors import QueryError, UsageError
from blotter.formats.file import File
from blotter.jobs.job import Job
from blotter.kafka.client import Topic
from blotter.planner.checks import columns_used
from blotter.result import Result
from blotter.runner.intake import Intake
from blotter.runner.options import RunOptions, sort_inputs
from blotter.runner.outlets import ResultOutlets
from blotter.runner.prepared import PreparedJob
from blotter.runner.publisher import Publisher
from blotter.sinks.destinations import Place
from blotter.sources.files import Input
from blotter.sources.reader import readable
from blotter.store.store import Store
from blotter.wording import listed

log = logging.getLogger("blotter")

PARTS_TRIGGER = 1  # seconds; without one, a trickle of messages would make a file each


def run(job: Place | Job, inputs: Input | Sequence[Input], **options: Any) -> Result:
    """Runs a bundled job or a job file. The options are those of `RunOptions`.

    The chosen result comes first among the tables. A topic is followed until `stop` is set, unless
    `until_end` is.
    """
    settings = RunOptions(**options)
    paths, topics, stores = sort_inputs(inputs, until_end=settings.until_end)
    if stores and settings.store:
        raise UsageError(f"{stores[0]} is a store, and --store names another. Give one.")
    store_path = stores[0] if stores else settings.store
    with closing(settings.open_engine()) as engine:
        prepared = PreparedJob(job, settings.lookup, engine)
        chosen = prepared.choose(settings.result)
        files = readable(engine.expand(paths), prepared.job.source)
        settings.protect(files)
        if topics or store_path:
            with Store(Path(store_path) if store_path else None) as store:
                result = _through_store(prepared, chosen, files, topics, store, engine, settings)
        else:
            result = _over_files(prepared, chosen, files, engine, settings)
    return replace(result, tables=dict(sorted(result.tables.items(), key=lambda each: each[0] != chosen)))


def _over_files(
    prepared: PreparedJob, chosen: str, files: list[File], engine: Engine, options: RunOptions
) -> Result:
    job, to = prepared.job, options.output_to
    is_one = options.result is not None and not (to and to.kind == "folder")
    queries = {chosen: job.results[chosen]} if is_one else job.results
    used = {
        column
        for query in queries.values()
        for column in columns_used(query, "events", list(job.source.fields))
    }
    columns = [name for name in job.source.fields if name in used]
    dataset = engine.load(files, prepared.mapping, columns, prepared.lookups, options.byte_counter(files))
    options.account_for(Result({}, dataset.ledger), dataset.rejects)
    options.judge(dataset.ledger, dataset.rejects, listed((file.name for file in files), 3))
    tables = {}
    for name, query in queries.items():
        try:
            tables[name] = dataset.query(query)
        except duckdb.Error as error:
            raise QueryError(name, sql.explain(error)) from error
    for name, table in tables.items():
        if to and (name == chosen or to.kind == "folder"):
            to.write(name, table, prepared.group_of(name) if to.kind == "topic" else ())
    return Result(tables, dataset.ledger)


def _through_store(
    prepared: PreparedJob,
    chosen: str,
    files: list[File],
    topics: list[Topic],
    store: Store,
    engine: Engine,
    options: RunOptions,
) -> Result:
    to, follows = options.output_to, bool(topics) and not options.until_end
    # One file must hold every row of its result, so the store has to keep them.
    work = prepared.work_for(store, kept=[chosen] if to and to.kind == "file" else [])
    publisher = Publisher(store, options, follows=follows)
    outlets = ResultOutlets(store, chosen, options, publisher, follows=follows)
    intake = Intake(store, replace(work, folders=outlets.folders), engine, publisher, options)
    writes_parts = to and to.kind == "folder" and any(plan.kind == "pass" for plan in work.definition.plans)
    with options.beside(store, publisher) if options.beside else nullcontext():
        intake.take_files(files)
        for topic in topics:
            intake.take_topic(topic, prepared.job.trigger or (PARTS_TRIGGER if writes_parts else None))
        intake.finish()
    if options.stop.is_set() and options.until_end:
        log.warning("Stopped before the end of the topic; the result covers what was read.")
    return replace(publisher.result(), tables=outlets.tables() if options.returns_tables else {})
