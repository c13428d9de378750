"""The tuner's measurements as one self-contained page, drawn in SVG."""

import math
from collections.abc import Callable, Iterable
from itertools import cycle
from pathlib import Path
from typing import Any

import pyarrow as pa
from jinja2 import Environment, PackageLoader, StrictUndefined

from blotter.sinks.files import replacing

# The columns of each panel: the median trial, the lowest and the highest.
PANELS = {
    "Records a second": ("records_per_second", "rate_low", "rate_high"),
    "Milliseconds a batch": ("batch_ms", "ms_low", "ms_high"),
}
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
SMALLEST = 0.1  # times are rounded to this, and a log scale has no zero
MOST_TICKS = 9


def write_chart(measured: pa.Table, path: Path) -> None:
    """Plots each measure against batch size, with a line for each number of shuffle partitions."""
    rows = measured.to_pylist()
    lines: dict[int | None, list[dict[str, Any]]] = {}
    for row in rows:
        lines.setdefault(row.get("shuffle_partitions"), []).append(row)
    templates = Environment(
        loader=PackageLoader("blotter.tools.tune", "."), autoescape=True, undefined=StrictUndefined
    )
    page = templates.get_template("chart.html").render(
        panels={
            title: (columns, _round_ticks(row[name] for row in rows for name in columns))
            for title, columns in PANELS.items()
        },
        sizes=sorted({row["max_batch"] for row in rows}),
        lines=list(zip(lines.items(), cycle(COLORS))),
        log_scale=_log_scale,
        number=lambda value: f"{value:,.1f}".removesuffix(".0"),
    )
    with replacing(path) as file:
        file.write(page.encode())


def _round_ticks(values: Iterable[float]) -> list[float]:
    """Round numbers that enclose the values: 1, 2, 5, 10 and so on, or powers of ten for a wide range."""
    known = [max(value, SMALLEST) for value in values]
    for factors in ((1, 2, 5), (1,)):
        every = [factor * 10.0**power for power in range(-1, 13) for factor in factors]
        first = max(tick for tick in every if tick <= min(known))
        last = min(tick for tick in every if tick >= max(known))
        ticks = [tick for tick in every if first <= tick <= last]
        if len(ticks) <= MOST_TICKS:
            break
    return ticks


def _log_scale(ticks: list[float], start: float, end: float) -> Callable[[float], float]:
    """Maps the first tick to the coordinate `start`, and the last to `end`. A lone tick is centered."""
    span = math.log(ticks[-1] / ticks[0])

    def coordinate(value: float) -> float:
        share = math.log(max(value, SMALLEST) / ticks[0]) / span if span else 0.5
        return round(start + share * (end - start), 1)

    return coordinate
