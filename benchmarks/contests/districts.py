"""The district report. The figure is seconds."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from benchmarks.answers import Row, difference, rows_of
from benchmarks.bench import Bench, Contenders, Run
from benchmarks.processes import Usage

SMALL, LARGE = 320_000, 10_000_000


def contenders(bench: Bench, rows: int) -> Contenders:
    csv, codes = bench.inputs.offenses(bench.scaled(rows)), bench.inputs.codes()

    def blotter(source: Callable[[], Path], out: Path) -> Usage:
        return bench.blotter("districts", source(), "--codes", codes, "-o", out)

    @cache
    def store() -> Path:
        path = bench.new_path(".duckdb")
        bench.blotter("load", csv, "--codes", codes, "--store", path)
        return path

    def in_windows_1252() -> Path:
        return bench.inputs.offenses_in_windows_1252(bench.scaled(rows))

    def script(name: str, out: Path) -> Usage:
        return bench.script(f"districts_{name}", csv, codes, out, peer=name)

    def warm(peer: str, out: Path) -> Usage:
        def report(source: Path, to: Path) -> Usage:
            return bench.worker(peer).ask("districts", csv=source, codes=codes, out=to)

        small = bench.inputs.offenses(bench.scaled(SMALL))
        bench.once((peer, "districts"), lambda: [report(small, bench.new_path(".parquet")) for _ in range(2)])
        return report(csv, out)

    # This run is not measured: it gives the answer, and brings the file into the page cache.
    blotter(lambda: csv, answer := bench.new_path(".parquet"))
    expected = rows_of(answer)

    def run(work: Callable[[Path], Usage], compare: Callable[..., str | None] = _exactly) -> Run:
        usage = work(out := bench.new_path(".parquet"))
        return Run(usage.seconds, usage, lambda: compare(expected, rows_of(out)))

    return {
        "Blotter": partial(run, partial(blotter, lambda: csv)),
        "DuckDB": partial(run, partial(script, "duckdb")),
        "Polars": partial(run, partial(script, "polars")),
        "Blotter, store": partial(run, partial(blotter, store)),
        "Blotter, Windows-1252": partial(run, partial(blotter, in_windows_1252)),
        "PySpark tutorial": partial(run, partial(script, "tutorial"), _as_far_as_the_tutorial_can),
        "Blotter on Spark": partial(run, partial(warm, "blotter")),
        "Spark": partial(run, partial(warm, "spark")),
    }


def _exactly(expected: list[Row], found: list[Row]) -> str | None:
    return difference(expected, found, keys=1)


def _as_far_as_the_tutorial_can(expected: list[Row], found: list[Row]) -> str | None:
    """Its faults spoil the other columns, and its totals include the 1% or less that are repeated records."""
    totals = {district: total for district, total, *_ in expected}
    if totals.keys() != {row[0] for row in found}:
        return "other districts than Blotter's"
    for district, total, *_ in found:
        if not totals[district] <= total <= totals[district] * 1.01 + 10:
            return f"{total} offenses in {district}, where Blotter has {totals[district]}"
    return None
