"""A job with its lookups loaded and its SQL checked, ready for files or for a store."""

import logging
from collections.abc import Collection, Mapping

from blotter.engines.interface import BatchSpec, Engine
from blotter.errors import UsageError
from blotter.formats.parser import RecordMapping
from blotter.jobs.job import Job, load_job, seconds
from blotter.planner.checks import Binder, check_query
from blotter.planner.plans import MEANINGS, Plan
from blotter.sinks.destinations import Place
from blotter.sources.files import Input
from blotter.sources.lookups import load_lookup
from blotter.store.definition import Definition, job_identity
from blotter.store.store import Store
from blotter.wording import suggest

log = logging.getLogger("blotter")


class PreparedJob:
    def __init__(self, job: Place | Job, lookup_files: Mapping[str, Input], engine: Engine) -> None:
        self.job = job = job if isinstance(job, Job) else load_job(job)
        self.mapping = RecordMapping(job.source)
        for name in lookup_files.keys() - job.lookups.keys():
            raise UsageError(f"The job has no lookup {name}. {suggest(name, job.lookups)}")
        types = {name: field.type for name, field in job.source.fields.items()}
        self.lookups = {}
        for name, lookup in job.lookups.items():
            if (given := lookup_files.get(name, lookup.path)) is None:
                raise UsageError(f"The job needs the lookup {name}; give it as --lookup {name}=FILE.")
            self.lookups[name] = load_lookup(name, lookup, engine.expand([given]), types)
        self._binder = Binder(
            {"events": job.source.schema} | {name: table.schema for name, table in self.lookups.items()}
        )
        for name, field in job.source.fields.items():
            if field.format and not self._binder.knows_format(field.format):
                raise UsageError(
                    f"The format of {name}, {field.format}, is not one that DuckDB's strptime knows."
                )
        for name, query in job.results.items():
            check_query(f"The result {name}", query, self._binder)
            engine.check(f"The result {name}", query, self._binder.schemas)

    def choose(self, result: str | None) -> str:
        if result is not None and result not in self.job.results:
            raise UsageError(f"The job has no result {result}. {suggest(result, self.job.results)}")
        return result or next(iter(self.job.results))

    def group_of(self, result: str) -> list[str]:
        """The columns that identify a row of a result."""
        from blotter.planner.planner import plan_results

        return next(plan.group for plan in plan_results(self.job, self._binder) if plan.name == result)

    def work_for(self, store: Store, kept: Collection[str] = ()) -> BatchSpec:
        """Plans the results, or takes up the store's own plans. `kept` names results that must not pass."""
        identity = job_identity(self.job, self.lookups)
        store.require(identity)
        definition = store.definition if store.progress.commits else self._define(identity, kept)
        for plan in definition.plans:
            if plan.kind == "pass" and plan.name in kept:
                raise UsageError(
                    f"The store does not hold the rows of {plan.name}; write them to a folder, not a file."
                )
            log.info("%s: %s plan (%s)", plan.name, plan.kind, MEANINGS[plan.kind])
        store.prepare(definition, self.mapping.schema, self.lookups)
        return BatchSpec(self.mapping, self.lookups, definition, lambda: store.horizon)

    def _define(self, identity: dict[str, object], kept: Collection[str]) -> Definition:
        from blotter.planner.planner import plan_results

        job = self.job
        plans = plan_results(job, self._binder, kept)
        clock_field = job.clock_field if job.retention else None
        for plan in plans if job.retention else ():
            self._require_window(plan)
        needed = {clock_field, *job.source.key, *(column for plan in plans for column in plan.columns)}
        columns = [name for name in job.source.fields if name in needed] or list(job.source.fields)[:1]
        keeps = any(plan.kind == "keep" for plan in plans)
        retention = seconds(job.retention) if job.retention else None
        return Definition(
            identity, plans, columns if keeps else None, list(job.source.key), clock_field, retention
        )

    def _require_window(self, plan: Plan) -> None:
        has_time = any(
            kind in ("TIMESTAMP", "DATE") for _, kind in self._binder.columns(self.job.results[plan.name])
        )
        if not {"pass": True, "fold": plan.window, "keep": has_time}[plan.kind]:
            raise UsageError(
                f"The job has a retention, but the result {plan.name} is not grouped by a time window."
            )
