"""The geometry of charts. Positions are percentages, so a chart fits any width with text of one size."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import groupby

import pyarrow as pa

from blotter.web.cells import number

Value = float | None
Tick = tuple[float, str]
Point = tuple[float, float]


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    step: float

    @classmethod
    def fitting(cls, values: Sequence[Value], *, from_zero: bool = True) -> "Scale":
        known = [value for value in values if value is not None]
        known += [0] if from_zero or not known else []
        low, high = min(known), max(known)
        rough = (high - low or abs(high) or 1) / 4
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough * 0.9)
        step = max(step, 1) if all(value == int(value) for value in known) else step
        low = math.floor(low / step) * step
        return cls(low, max(math.ceil(high / step) * step, low + step), step)

    def share(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    def y(self, value: float) -> float:
        return round(100 - self.share(value), 2)

    @property
    def ticks(self) -> list[Tick]:
        count = round((self.high - self.low) / self.step)
        values = [self.low + index * self.step for index in range(count + 1)]
        size, suffix = next(
            (pair for pair in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")) if self.step >= pair[0]),
            (1, ""),
        )
        decimals = max(0, -math.floor(math.log10(self.step)))
        return [(self.y(value), number(value / size, decimals) + suffix * bool(value)) for value in values]


@dataclass(frozen=True)
class Column:
    x: float
    width: float
    y: float
    title: str


@dataclass(frozen=True)
class Line:
    name: str
    runs: list[list[Point]]  # broken where a value is unknown

    @property
    def path(self) -> str:
        # A run of one point is drawn as a dot, by its round ends.
        return "".join("M" + "L".join(f"{x} {y}" for x, y in run) + "h0" for run in self.runs)


@dataclass(frozen=True)
class Plot:
    y_ticks: list[Tick]
    x_ticks: list[Tick]
    columns: Sequence[Column] = ()
    lines: Sequence[Line] = ()


@dataclass(frozen=True)
class Bar:
    label: str
    value: Value
    x: float
    width: float


def monthly(trend: pa.Table) -> Plot:
    """A column for each month, and a line for the average of the last twelve."""
    months, counts, rolling = (trend[name].to_pylist() for name in ("month", "count", "rolling_12"))
    averages = [None if total is None else total / 12 for total in rolling]
    scale, slots = Scale.fitting([*counts, *averages]), max(len(months), 6)
    centers = _centers(len(months), slots)
    every = next((step for step in (1, 2, 3, 6, 12, 24, 36, 60) if len(months) <= 7 * step), 120)
    ticks = [
        (x, f"{month:%Y}" if every >= 12 else f"{month:%b %Y}")
        for x, month in zip(centers, months, strict=True)
        if (month.year * 12 + month.month - 1) % every == 0
    ]
    columns = _columns(centers, counts, [f"{month:%B %Y}" for month in months], scale, slots)
    average = _line("Average of the last twelve months", centers, averages, scale)
    return Plot(scale.ticks, ticks, columns, [average] if average.runs else [])


def recent(rate: pa.Table, slots: int = 60) -> Plot:
    """Rows a second, with the present at the right."""
    ages, rates = rate["seconds_ago"].to_pylist(), rate["rows_per_second"].to_pylist()
    scale, centers = Scale.fitting(rates), _centers(slots, slots)[slots - len(rates) :]
    columns = _columns(centers, rates, [f"{age} s ago" for age in ages], scale, slots)
    return Plot(scale.ticks, [(33.3, "2 min ago"), (66.7, "1 min ago"), (96, "now")], columns)


def over_time(moments: Sequence[datetime], series: Mapping[str, Sequence[Value]], *, from_zero: bool) -> Plot:
    scale = Scale.fitting([value for values in series.values() for value in values], from_zero=from_zero)
    first, span = moments[0], moments[-1] - moments[0]
    xs = [round(100 * ((moment - first) / span), 2) if span else 50 for moment in moments]
    form = "%H:%M:%S" if span.total_seconds() < 3600 else "%d %b %H:%M" if span.days < 6 else "%Y-%m-%d"
    nearest = {min(zip(xs, moments, strict=True), key=lambda at: abs(at[0] - x)) for x in (10, 37, 63, 90)}
    ticks: list[Tick] = []
    for x, moment in sorted(nearest):
        if not ticks or x - ticks[-1][0] > 18:
            ticks.append((x, moment.strftime(form)))
    return Plot(scale.ticks, ticks, lines=[_line(name, xs, ys, scale) for name, ys in series.items()])


def bars(labels: Sequence[object], values: Sequence[Value]) -> list[Bar]:
    known = [0, *(value for value in values if value is not None)]
    scale = Scale(min(known), max(known) if any(known) else 1, 1)
    return [
        Bar(str(label), value, scale.share(min(value or 0, 0)), scale.share(scale.low + abs(value or 0)))
        for label, value in zip(labels, values, strict=True)
    ]


def days(start: date, end: date) -> str:
    """Such as 6 Aug to 2 Sep 2018."""
    opening = f"{start.day} {start:%b}" + (f" {start.year}" if start.year != end.year else "")
    return f"{opening} to {end.day} {end:%b %Y}"


def _centers(count: int, slots: int) -> list[float]:
    return [round(100 * (index + 0.5) / slots, 2) for index in range(count)]


def _columns(
    centers: list[float], values: Sequence[Value], names: list[str], scale: Scale, slots: int
) -> list[Column]:
    width = round(78 / slots, 2)
    return [
        Column(round(x - width / 2, 2), width, scale.y(value), f"{name}: {number(value)}")
        for x, value, name in zip(centers, values, names, strict=True)
        if value is not None
    ]


def _line(name: str, xs: Sequence[float], values: Sequence[Value], scale: Scale) -> Line:
    stretches = groupby(zip(xs, values, strict=True), lambda point: point[1] is not None)
    runs = ([(x, scale.y(value)) for x, value in run if value is not None] for _, run in stretches)
    return Line(name, [run for run in runs if run])
