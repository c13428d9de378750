"""Draining a topic into a grouped result. The figure is thousands of messages a second."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from benchmarks.answers import Row, difference, rows_of
from benchmarks.bench import Bench, Contenders, Run
from benchmarks.processes import JOBS, Usage

MESSAGES = 5_000_000
FEWER = 1_000_000  # for warming up, and for the peers that work a message at a time


def contenders(bench: Bench, feed: str) -> Contenders:
    job = JOBS / "calls-hourly.toml" if feed == "calls" else "ticks"
    many, few = bench.scaled(MESSAGES), bench.scaled(FEWER)
    topics = {size: bench.inputs.topic(bench.broker, feed, size) for size in (many, few)}

    def blotter(job: Path | str, size: int, out: Path) -> Usage:
        store = bench.new_path(".duckdb")
        return bench.blotter("run", job, topics[size].url, "--until-end", "--store", store, "-o", out)

    def peer(name: str, size: int, out: Path) -> Usage:
        topic = topics[size]
        return bench.worker(name).ask(
            "drain", feed=feed, servers=topic.servers, topic=topic.name, state=bench.new_path(), out=out
        )

    def warm(name: str, size: int, out: Path) -> Usage:
        bench.once((name, feed), lambda: peer(name, few, bench.new_path(out.suffix)))
        return peer(name, size, out)

    @cache
    def expected(size: int) -> list[Row]:
        blotter(job, size, out := bench.new_path(".parquet"))
        return rows_of(out)

    def run(work: Callable[[int, Path], Usage], size: int, suffix: str) -> Run:
        usage = work(size, out := bench.new_path(suffix))
        rate = size / usage.seconds / 1000
        return Run(rate, usage, lambda: difference(expected(size), rows_of(out), keys=2))

    expected(many)  # warms the broker and the page cache
    return {
        "Blotter": partial(run, partial(blotter, job), many, ".parquet"),
        "Spark": partial(run, partial(warm, "spark"), many, ".parquet"),
        "Blotter on Spark": partial(run, partial(warm, "blotter"), many, ".parquet"),
        "Flink": partial(run, partial(warm, "flink"), many, ".json"),
        "Blotter, keyed": partial(run, partial(blotter, JOBS / "calls-keyed.toml"), many, ".parquet"),
        "Bytewax": partial(run, partial(peer, "bytewax"), few, ".json"),
        "Pathway": partial(run, partial(peer, "pathway"), few, ".json"),
        "Quix": partial(run, partial(peer, "quix"), few, ".json"),
    }
