"""Measuring how batch size and shuffle partitions change a job's throughput and latency."""

import logging
import os
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path

import pyarrow as pa

from blotter.arguments import JobGiven, Place, Table
from blotter.engines import open_engine
from blotter.errors import DataError, UsageError
from blotter.jobs.job import seconds as in_seconds
from blotter.kafka.client import Topic, is_topic
from blotter.result import Result
from blotter.runner.options import Options
from blotter.runner.prepared import Given, PreparedJob, prepare_job
from blotter.sources.topic import open_consumer
from blotter.sources.watch import TopicWatch
from blotter.tools.broker import Broker
from blotter.tools.produce.produce import produce
from blotter.tools.tune.advice import executor_sizes, recommend
from blotter.tools.tune.trials import SHUFFLE_PARTITIONS, Setting, Trial, run_trial, summarize

log = logging.getLogger("blotter")

BATCH_SIZES = {"duckdb": (2_000, 20_000, 200_000), "spark": (10_000, 100_000, 1_000_000)}
SPARKS_OWN_DEFAULT = 200


def tune(
    job: JobGiven,
    input: Table,
    *,
    max_batch: Sequence[int] = (),
    shuffle_partitions: Sequence[int] = (),
    repeats: int = 3,
    trial: str | float = "5s",
    chart: Place | None = None,
    nodes: int | None = None,
    cores: int | None = None,
    memory: str | None = None,
    engine: str = "duckdb",
    master: str | None = None,
    conf: Mapping[str, str] | None = None,
    kafka_config: Place | None = None,
    lookup: Mapping[str, Table] | None = None,
) -> Result:
    """Drains a topic, or a file sent to a broker of its own, with each setting and a throwaway store.

    The tables are `settings`, `recommended` and, given a cluster's shape, `executors`. The ledger is that
    of the last trial.
    """
    conf, limit = dict(conf or {}), in_seconds(trial)
    _check(engine, conf, max_batch, shuffle_partitions, repeats, chart)
    sizes = executor_sizes(nodes, cores, memory)
    options = Options(
        engine=engine, master=master, conf=conf, kafka_config=kafka_config if is_topic(input) else None
    )

    def prepare(given: Given) -> PreparedJob:
        return replace(prepare_job(job, lookup or {}, given), outputs={})  # a trial writes to none of them

    with closing(
        open_engine(engine, master, conf)
    ) as opened:  # a wrong job is refused before a broker starts
        source = prepare(Given(opened, list, [], None, None)).mapping.source
    with _as_topic(input, source.format, master) as topic:
        count, partitions = _size_of(topic, options.properties)
        batch_sizes = (
            max_batch or [size for size in BATCH_SIZES[engine] if size <= count / 2] or [-(-count // 4)]
        )
        shuffles = shuffle_partitions or sorted({partitions, 4 * partitions, SPARKS_OWN_DEFAULT})
        settings = [
            Setting(*pair)
            for pair in product(
                dict.fromkeys(batch_sizes), dict.fromkeys(shuffles) if engine == "spark" else [None]
            )
        ]
        log.info("Warming up, then %d trials of about %gs at most.", repeats * len(settings), limit)
        run_trial(prepare, topic, settings[0], 2 * limit, options)
        trials: list[Trial] = []
        # In rounds, so that a slow spell of the machine falls on every setting alike.
        for number, setting in product(range(1, repeats + 1), settings):
            trials.append(run_trial(prepare, topic, setting, limit, options))
            log.info("Round %d, %s: %s records a second", number, setting.options, f"{trials[-1].rate:,.0f}")
    measured = summarize(trials)
    recommended, notes = recommend(measured)
    tables = {"settings": measured, "recommended": recommended}
    if sizes:
        tables["executors"] = pa.table({"setting": list(sizes), "value": list(sizes.values())})
        notes.append(
            "For the cluster, as a starting point: " + " ".join(f"--conf {k}={v}" for k, v in sizes.items())
        )
    if chart:
        from blotter.tools.tune.chart import write_chart

        write_chart(measured, Path(chart))
    return Result(tables, trials[-1].ledger, notes)


def _check(
    engine: str,
    conf: Mapping[str, str],
    max_batch: Sequence[int],
    shuffle_partitions: Sequence[int],
    repeats: int,
    chart: Place | None,
) -> None:
    numbers = {"max-batch": max_batch, "shuffle-partitions": shuffle_partitions, "repeats": [repeats]}
    for name in (name for name, values in numbers.items() if min(values, default=1) < 1):
        raise UsageError(f"--{name} must be 1 or more.")
    if shuffle_partitions and engine != "spark":
        raise UsageError("Only Spark has shuffle partitions; add --engine spark.")
    if SHUFFLE_PARTITIONS in conf:
        raise UsageError(f"Give the values of {SHUFFLE_PARTITIONS} to try as --shuffle-partitions 2,200.")
    if chart and Path(chart).suffix.lower() != ".html":
        raise UsageError(f"The chart is a web page; end {chart} in .html.")


@contextmanager
def _as_topic(given: Table, format: str, master: str | None) -> Iterator[Topic]:
    if is_topic(given):
        yield Topic.parse(str(given))
        return
    if master and not master.startswith("local"):
        raise UsageError("To tune on a cluster, give a topic that it can reach. `blotter produce` fills one.")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log.info("Sending the input to a temporary Kafka broker.")
    with Broker(port) as broker:
        topic = Topic(broker.address, "tune")
        as_ = "json" if format == "json" and str(given).lower().endswith((".csv", ".xlsx")) else None
        produce(given, topic.url, partitions=os.cpu_count(), as_=as_)
        yield topic


def _size_of(topic: Topic, properties: Mapping[str, str]) -> tuple[int, int]:
    """Returns the number of a topic's messages, and of its partitions."""
    watch = TopicWatch(topic, properties, None, accept_loss=False)
    with closing(open_consumer(topic, watch.properties)) as consumer:
        count = sum(watch.align(consumer).values()) - sum(watch.offsets.values())
    if not count:
        raise DataError(f"The topic {topic.name} is empty. Fill it with typical messages, then tune.")
    return count, watch.partitions
