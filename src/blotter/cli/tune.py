"""The command that measures settings."""

import logging
from typing import Annotated, Any

from typer import Argument, Option

import blotter
from blotter.cli.jobs import JobName
from blotter.cli.options import ENGINE, LOOKUP, OUTPUT, for_library, takes, text
from blotter.errors import UsageError

log = logging.getLogger("blotter")

SWEEP = {
    "max_batch": text("--max-batch", "N,N…", "The batch sizes to try (Spark's maxOffsetsPerTrigger)."),
    "shuffle_partitions": text("--shuffle-partitions", "N,N…", "Spark's shuffle partitions to try."),
    "repeats": (
        Annotated[int | None, Option(metavar="N", help="Trials of each setting. [default: 3]")],
        None,
    ),
    "trial": text("--trial", "5s", "How long a trial may take. [default: 5s]"),
    "chart": text("--chart", "FILE.html", "Draw the measurements."),
}
CLUSTER = {
    "nodes": (
        Annotated[int | None, Option(metavar="N", help="Suggest executors for this many nodes.")],
        None,
    ),
    "cores": (Annotated[int | None, Option(metavar="N", help="The cores of each node.")], None),
    "memory": text("--memory", "64g", "The memory of each node."),
}


@takes({"format": OUTPUT["format"]}, SWEEP, CLUSTER, LOOKUP, ENGINE)
def tune(
    job: JobName,
    input: Annotated[str, Argument(metavar="INPUT", help="kafka://host:port/topic, or a file of messages.")],
    **options: Any,
) -> None:
    """Measure several settings, and name the best.

    Example: blotter tune sf-calls calls.json --engine spark --shuffle-partitions 2,200
    """
    given = for_library(options)
    for name in given.keys() & {"max_batch", "shuffle_partitions"}:
        try:
            given[name] = [int(number) for number in given[name].split(",")]
        except ValueError:
            raise UsageError(f"--{name.replace('_', '-')} takes whole numbers, such as 2,200.") from None
    result = blotter.tune(job, input, **given)
    from blotter.sinks.console import print_table

    print_table(result.table, options["format"] or "table")
    for note in result.notes:
        log.info("%s", note)
