"""A contest is one piece of work and everyone who can do it. A contender is a function that runs once."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks.bench import Bench, Contenders, Run
from benchmarks.contests import districts, drain, latency, produce


class Contest(NamedTuple):
    unit: str
    contenders: Callable[[Bench], Contenders]


def _start_up(bench: Bench) -> Contenders:
    def show_help() -> Run:
        usage = bench.blotter("--help")
        return Run(usage.seconds, usage)

    show_help()
    return {"Blotter": show_help}


# The longest comes last, so that a run which is cut short loses the least.
CONTESTS = {
    "help": Contest("s", _start_up),
    "produce": Contest("s", produce.contenders),
    "small CSV": Contest("s", partial(districts.contenders, rows=districts.SMALL)),
    "calls": Contest("k/s", partial(drain.contenders, feed="calls")),
    "ticks": Contest("k/s", partial(drain.contenders, feed="ticks")),
    "slow feed": Contest("ms", partial(latency.contenders, rate=1000)),
    "fast feed": Contest("ms", partial(latency.contenders, rate=50_000)),
    "large CSV": Contest("s", partial(districts.contenders, rows=districts.LARGE)),
}
