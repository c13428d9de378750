"""Blotter alone, on inputs of many shapes, each at its usual size and at ten times that.

python -m benchmarks.sweep [--work DIR] [WORD...]   runs the cases whose names hold one of the words
"""

import argparse
import json
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import duckdb
import psutil

from benchmarks.bench import Bench
from benchmarks.inputs import temporary_topic
from benchmarks.processes import BLOTTER, Usage
from blotter.kafka.sender import Sender

USUAL = 100_000
JOB = """
[source.fields]
name = "text"
n = "integer"
[results]
total = "{query}"
"""
QUERIES = {
    "fold": "SELECT name, count(*) AS records, sum(n) AS total FROM events GROUP BY name",
    "keep": "SELECT name, median(n) AS middle FROM events GROUP BY name",
    "pass": "SELECT name, n FROM events",
}
TICK = "'S' || i % 8 || strftime(TIMESTAMP '2025-01-01' + to_seconds(i // 8 * 2), ';%Y%m%d %H%M%S;1.5;10')"


def record(groups: int = 10, fields: int = 2, bad_every: int | None = None) -> str:
    """SQL for the JSON of record number i."""
    padding = "".join(f',"field{index}":"some text {index}"' for index in range(fields - 2))
    good = f"""'{{"name":"g' || hash(i) % {groups} || '","n":' || i || '{padding}}}'"""
    return f"if(i % {bad_every} = 0, '{{\"name\":', {good})" if bad_every else good


def values(expression: str, first: int, last: int) -> Iterator[list[bytes]]:
    for start in range(first, last, 100_000):
        query = f"SELECT encode({expression}) FROM range({start}, {min(start + 100_000, last)}) AS numbers(i)"
        yield duckdb.sql(query).to_arrow_table()[0].to_pylist()


def job_file(bench: Bench, plan: str) -> Path:
    path = bench.new_path(".toml")
    path.write_text(JOB.format(query=QUERIES[plan]))
    return path


def send(sender: Sender, expression: str, first: int, last: int) -> None:
    for block in values(expression, first, last):
        sender.send([b"%d" % number for number in range(len(block))], block)
    sender.flush()


def stream(
    bench: Bench, size: int, *, plan: str = "fold", partitions: int = 4, codec: str = "lz4", **shape: int
) -> Usage:
    with temporary_topic(bench.broker, partitions) as topic:
        send(Sender(topic, {"compression.type": codec}), record(**shape), 0, size)
        options = ["--until-end", "--store", bench.new_path(".duckdb"), "-o", bench.new_path()]
        return bench.blotter("run", job_file(bench, plan), topic.url, *options)


def json_array(bench: Bench, size: int) -> Usage:
    path = bench.new_path(".json")
    with path.open("wb") as file:
        for number, block in enumerate(values(record(fields=80), 0, size)):
            file.write((b",\n" if number else b"[") + b",\n".join(block))
        file.write(b"]")
    try:
        return bench.blotter("run", job_file(bench, "fold"), path)
    finally:
        path.unlink()


def small_files(bench: Bench, size: int, *, stored: bool) -> Usage:
    folder = bench.new_path()
    folder.mkdir()
    for number in range(size // 1000):
        (folder / f"{number}.csv").write_text(
            "name,n\n" + "".join(f"g{n % 10},{number + n}\n" for n in range(1000))
        )
    store = ["--store", bench.new_path(".duckdb")] if stored else []
    return bench.blotter("run", job_file(bench, "fold"), folder, *store)


def history(bench: Bench, size: int) -> Usage:
    """The median time of a batch of 1,000 ticks, and the memory, with `size` windows in the store."""
    store, progress = bench.new_path(".duckdb"), bench.new_path(".jsonl")
    with temporary_topic(bench.broker, 4) as topic:
        sender = Sender(topic, {})
        send(sender, TICK, 0, size)
        command = [
            BLOTTER,
            "run",
            "ticks",
            topic.url,
            "--store",
            store,
            "--progress",
            progress,
            "--format",
            "jsonl",
        ]
        for _ in range(2):  # the first run takes the history in
            progress.write_text("")
            with psutil.Popen(
                [*command, "--trigger", "0s"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            ) as job:
                for _ in range(30):
                    seen = progress.read_text()
                    send(sender, TICK, size, size := size + 1000)
                    while (text := progress.read_text()) == seen or json.loads(text.splitlines()[-1])["lag"]:
                        time.sleep(0.02)
                memory = job.memory_info().rss
                job.send_signal(signal.SIGTERM)
    batches = [
        json.loads(line)["durationMs"]["triggerExecution"] for line in progress.read_text().splitlines()
    ]
    return Usage(statistics.median(batches) / 1000, memory)


CASES = {
    "stream, 2 fields, 10 groups": stream,
    "stream, 50 fields": partial(stream, fields=50),
    "stream, a million groups": partial(stream, groups=1_000_000),
    "stream, 1 partition": partial(stream, partitions=1),
    "stream, 32 partitions": partial(stream, partitions=32),
    "stream, zstd": partial(stream, codec="zstd"),
    "stream, gzip": partial(stream, codec="gzip"),
    "stream, 1% bad": partial(stream, bad_every=100),
    "stream, medians": partial(stream, plan="keep"),
    "stream, rows to parts": partial(stream, plan="pass"),
    "JSON array, 2 KB a record": json_array,
    "files of 1,000 rows": partial(small_files, stored=False),
    "files of 1,000 rows, with a store": partial(small_files, stored=True),
    "history: one batch of ticks": history,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--work", type=Path, default=Path.home() / ".cache" / "blotter-benchmarks")
    options = parser.parse_args()
    print(f"| Case | {USUAL:,} records | {10 * USUAL:,} records |\n|---|---|---|")
    with Bench(options.work, 1) as bench:
        for name, case in CASES.items():
            if not options.words or any(word in name for word in options.words):
                usages = (case(bench, size) for size in (USUAL, 10 * USUAL))
                cells = (f"{usage.seconds:.3g} s, {usage.peak_bytes / 1e6:.0f} MB" for usage in usages)
                print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
