"""The targets. Each names a contest, one of Blotter's ways of doing its work, and the peers to beat."""

from collections.abc import Callable
from typing import NamedTuple


class Goal(NamedTuple):
    wording: str
    is_met: Callable[[float, float], bool]  # of Blotter's figure, and how many times better it is


class Target(NamedTuple):
    name: str
    work: str
    contest: str
    goal: Goal
    peers: tuple[str, ...] = ()  # the best of them counts
    subject: str = "Blotter"
    is_memory: bool = False


def times(least: float) -> Goal:
    return Goal(f"{least:g} or more", lambda _, ratio: ratio >= least)


def under(limit: float, unit: str) -> Goal:
    return Goal(f"under {limit:,g} {unit}", lambda figure, _: figure < limit)


def at_most_behind(seconds: float) -> Goal:
    return Goal(f"at most {seconds} s more", lambda figure, ratio: figure - figure * ratio <= seconds)


def at_most_slower(factor: float) -> Goal:
    return Goal(f"at most {factor} times as long", lambda _, ratio: ratio * factor >= 1)


TUTORIAL, SCRIPTS, SPARK = ("PySpark tutorial",), ("DuckDB", "Polars"), ("Spark",)
STREAMS = ("Spark", "Flink", "Bytewax", "Pathway", "Quix")
ON_SPARK = "Blotter on Spark"

TARGETS = [
    Target("1", "`districts`, 320,000 rows", "small CSV", times(20), TUTORIAL),
    Target("1", "`districts`, 10 million rows", "large CSV", times(10), TUTORIAL),
    Target("2", "`districts`, 320,000 rows", "small CSV", at_most_behind(0.3), SCRIPTS),
    Target("2", "`districts`, 10 million rows", "large CSV", times(1), SCRIPTS),
    Target("3", "`districts`, store of 10 million", "large CSV", times(4), SCRIPTS, "Blotter, store"),
    Target("4", "Draining 5 million calls", "calls", times(2.5), STREAMS),
    Target("4", "Draining 5 million ticks", "ticks", times(2.5), STREAMS),
    Target("5", "p99 latency at 1,000 a second", "slow feed", times(20), SPARK),
    Target("5", "p99 latency at 50,000 a second", "fast feed", times(8), SPARK),
    Target("6", "`produce`, 1 million lines", "produce", times(1), ("confluent-kafka",)),
    Target("7", "Spark engine, 5 million calls", "calls", times(1.25), SPARK, ON_SPARK),
    Target("7", "Spark engine, 5 million ticks", "ticks", times(1.25), SPARK, ON_SPARK),
    Target("7", "Spark engine, `districts`, 320,000 rows", "small CSV", times(1), SPARK, ON_SPARK),
    Target("7", "Spark engine, `districts`, 10 million rows", "large CSV", times(1), SPARK, ON_SPARK),
    Target("8", "Peak memory, draining calls", "calls", under(1000, "MB"), is_memory=True),
    Target("8", "Peak memory, draining ticks", "ticks", under(1000, "MB"), is_memory=True),
    Target("8", "Peak memory, `districts`, 10 million rows", "large CSV", under(2000, "MB"), is_memory=True),
    Target("8", "`--help`", "help", under(0.2, "s")),
    Target(
        "keyed", "Draining 5 million calls, each its own key", "calls", times(1.25), STREAMS, "Blotter, keyed"
    ),
    Target(
        "encoding",
        "`districts`, 10 million rows in Windows-1252, against UTF-8",
        "large CSV",
        at_most_slower(1.3),
        ("Blotter",),
        "Blotter, Windows-1252",
    ),
]
