"""Which result goes to which destination, from `-o`, `--result` and the job's `[outputs]`."""

from collections.abc import Callable
from typing import NamedTuple

from blotter.errors import UsageError
from blotter.runner.options import Options
from blotter.runner.prepared import PreparedJob
from blotter.sinks.destinations import Destination
from blotter.wording import suggest


class Route(NamedTuple):
    result: str
    to: Destination
    key: list[str] | None = None  # as the user declared it
    named: str = "-o"  # where the user asked for it


def _chosen_result(job: PreparedJob, options: Options) -> str:
    """Returns the result that is printed, and that callbacks get."""
    for name in options.results:
        if name not in job.queries:
            raise UsageError(f"The job has no result {name}. {suggest(name, job.queries)}")
    return next(iter([*options.results, *job.queries]))


def find_routes(job: PreparedJob, options: Options, destination: Callable[[str], Destination]) -> list[Route]:
    chosen, names, outputs = _chosen_result(job, options), options.results, options.outputs
    if len(names) > 1 and len(names) != len(outputs):
        raise UsageError(
            f"--result is given {len(names)} times, and -o {len(outputs)}. Give one -o for each --result, in the "
            "same order, or give a folder, which takes every result."
        )
    routes = []
    for place, to in enumerate(map(destination, outputs)):
        if len(names) > 1:
            routes.append(Route(names[place], to))
        else:
            routes += [Route(name, to) for name in (job.queries if to.takes_every_result else [chosen])]
    for title, output in job.outputs.items():
        to, named = destination(output.to), f"outputs.{title}"
        default = list(job.queries)[: None if to.takes_every_result else 1]
        for name in [output.result] if output.result else default:
            key = None if output.key is None else _as_shown(output.key, job, name, named)
            routes.append(Route(name, to, key, named))
    return routes


def _as_shown(key: tuple[str, ...], job: PreparedJob, result: str, named: str) -> list[str]:
    """Returns a declared key with the letter case of the result's columns."""
    query = job.queries[result]
    columns = {name.lower(): name for name, _ in query.binder.columns(query.text)}
    for name in key:
        if name.lower() not in columns:
            raise UsageError(
                f"The key of {named} names {name}, which the result {result} does not show. "
                f"{suggest(name, columns.values())}"
            )
    return list(dict.fromkeys(columns[name.lower()] for name in key))
