"""From sending a tick to the line on stdout that counts it. The figure is the 99th percentile, in ms.

A source's ticks share a partition, so a line that counts n ticks of a source covers its first n.
"""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial

import numpy as np

from benchmarks.answers import difference
from benchmarks.bench import Bench, Contenders, Run
from benchmarks.inputs import PARTITIONS, temporary_topic
from benchmarks.processes import BLOTTER, JOBS, Failure, Process, Usage
from blotter.kafka.client import Topic
from blotter.kafka.sender import Sender
from blotter.tools.synthetic import tick_block

SETTLING, MEASURED, WARMING = 1, 5, 15  # seconds

Follower = Callable[[Topic], AbstractContextManager[Process]]


def contenders(bench: Bench, rate: int) -> Contenders:
    @contextmanager
    def blotter(topic: Topic) -> Iterator[Process]:
        command = [BLOTTER, "run", JOBS / "ticks-running.toml", topic.url, "--format", "jsonl"]
        with closing(Process([*command, "--store", bench.new_path(".duckdb")], bench.log("blotter"))) as run:
            yield run

    @contextmanager
    def spark(topic: Topic) -> Iterator[Process]:
        worker = bench.worker("spark")
        worker.ask("follow", servers=topic.servers, topic=topic.name, state=bench.new_path())
        yield worker
        worker.ask("stop")

    def run(follow: Follower, seconds: int = MEASURED) -> Run:
        with temporary_topic(bench.broker, PARTITIONS["ticks"]) as topic, follow(topic) as process:
            return _measure(topic, process, rate, SETTLING + max(1, seconds * min(1, bench.scale)))

    def warm_spark() -> Run:
        bench.once("spark latency", lambda: run(spark, WARMING))
        return run(spark)

    return {"Blotter": partial(run, blotter), "Spark": warm_spark}


def _measure(topic: Topic, process: Process, rate: int, seconds: float) -> Run:
    ticks = [tick.encode() for tick in tick_block(0, int(rate * seconds), rate=rate).to_pylist()]
    sources = [tick.partition(b";")[0] for tick in ticks]
    sender = Sender(topic, {})
    sender.send(sources[:1], ticks[:1])
    sender.flush()
    lines = [_next_row(process)]  # the follower is now up and reading

    sent = _send(sender, sources, ticks, rate)
    if sent[-1] - sent[1] > seconds * 1.1:
        raise Failure(f"the sender could not keep to {rate:,} messages a second")
    latest = {lines[0][1]["source"]: lines[0][1]}
    while sum(row["ticks"] for row in latest.values()) < len(ticks):
        lines.append(_next_row(process))
        latest[lines[-1][1]["source"]] = lines[-1][1]
    process.note_memory()

    shown, expected = np.empty(len(ticks)), []
    names = np.array(sources).astype(str)
    prices, volumes = np.array([tick.split(b";")[2:] for tick in ticks]).astype(float).T
    for source in map(str, np.unique(names)):
        places = np.flatnonzero(names == source)
        times, counts = np.array([(at, row["ticks"]) for at, row in lines if row["source"] == source]).T
        shown[places] = times[np.searchsorted(counts, np.arange(1, len(places) + 1))]
        expected.append((source, len(places), float(prices[places].mean()), int(volumes[places].sum())))
    return Run(
        float(np.percentile((shown - sent)[rate * SETTLING :], 99)) * 1000,
        Usage(seconds, process.peak_bytes),
        lambda: difference(expected, [tuple(row.values()) for row in latest.values()], keys=1),
    )


def _send(sender: Sender, keys: list[bytes], ticks: list[bytes], rate: int) -> np.ndarray:
    """Every millisecond, those that are due, from the second on. Returns when each was handed over."""
    sent, done, started = np.zeros(len(ticks)), 1, time.perf_counter()
    while done < len(ticks):
        time.sleep(0.001)
        now = time.perf_counter()
        due = min(len(ticks), 1 + int((now - started) * rate))
        sent[done:due] = now
        sender.send(keys[done:due], ticks[done:due])
        done = due
    sender.flush()
    return sent


def _next_row(process: Process) -> tuple[float, dict]:
    arrived, line = process.next_line()
    return arrived, json.loads(line)
