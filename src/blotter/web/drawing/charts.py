"""The geometry of charts. Positions are percentages, so a chart fits any width with text of one size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import groupby, pairwise

import pyarrow as pa

from blotter.web.drawing.cells import number

Value = float | None
Tick = tuple[float, str]


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    step: float

    @classmethod
    def covering(cls, values: Sequence[Value], *, from_zero: bool = True, steps: int = 4) -> "Scale":
        """A scale with round ends that takes in the values, in about `steps` steps."""
        known = [value for value in values if value is not None]
        known += [0] if from_zero or not known else []
        low, high = min(known), max(known)
        rough = (high - low or abs(high) or 1) / steps
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough * 0.9)
        step = max(step, 1) if all(value == int(value) for value in known) else step
        low = math.floor(low / step) * step
        return cls(low, max(math.ceil(high / step) * step, low + step), step)

    def share(self, value: float) -> float:
        """How far along the scale a value lies, in percent."""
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
class Plot:
    y_ticks: list[Tick]
    x_ticks: list[Tick]
    columns: Sequence[Column] = ()
    line: str = ""  # an SVG path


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
    scale, slots = Scale.covering([*counts, *averages]), max(len(months), 6)
    centers = _centers(len(months), slots)
    every = next((step for step in (1, 2, 3, 6, 12, 24, 36, 60) if len(months) <= 7 * step), 120)
    ticks = [
        (x, f"{month:%Y}" if every >= 12 else f"{month:%b %Y}")
        for x, month in zip(centers, months, strict=True)
        if (month.year * 12 + month.month - 1) % every == 0
    ]
    columns = _columns(centers, counts, [f"{month:%B %Y}" for month in months], scale, slots)
    return Plot(scale.ticks, ticks, columns, _line(centers, averages, scale))


def daily(table: pa.Table) -> Plot:
    dates, counts = table["day"].to_pylist(), table["count"].to_pylist()
    scale, slots = Scale.covering(counts), max(len(dates), 7)
    centers = _centers(len(dates), slots)
    ticks = [(x, f"{day.day} {day:%b}") for x, day in zip(centers, dates, strict=True)]
    every = 7 * math.ceil(len(dates) / 49) if len(dates) > 7 else 1
    return Plot(
        scale.ticks,
        ticks[::every],
        _columns(centers, counts, [f"{day:%A} {day}" for day in dates], scale, slots),
    )


def recent(rate: pa.Table, slots: int = 90) -> Plot:
    """Columns of rows a second, with the present at the right."""
    ages, rates = rate["seconds_ago"].to_pylist(), rate["rows_per_second"].to_pylist()
    scale, centers = Scale.covering(rates, steps=2), _centers(slots, slots)[slots - len(rates) :]
    columns = _columns(centers, rates, [f"{age} s ago" for age in ages], scale, slots)
    return Plot(scale.ticks, [(33.3, "2 min ago"), (66.7, "1 min ago"), (100, "now")], columns)


def over_time(moments: Sequence[datetime], values: Sequence[Value], *, as_columns: bool) -> Plot:
    """Plots a time series, as columns from zero or as a line whose scale fits the values."""
    scale = Scale.covering(values, from_zero=as_columns, steps=2)
    span = moments[-1] - moments[0]
    closest = min((later - earlier for earlier, later in pairwise(moments)), default=timedelta(1))
    slots = min(span / closest + 1, 200)
    xs = [
        round(100 * (((at - moments[0]) / span if span else 0) * (slots - 1) + 0.5) / slots, 2)
        for at in moments
    ]
    form = "%H:%M:%S" if span < timedelta(hours=1) else "%d %b %H:%M" if closest.days < 1 else "%Y-%m-%d"
    names = [moment.strftime(form) for moment in moments]
    ticks: list[Tick] = [(0, names[0]), (100, names[-1])] if span else [(50, str(moments[0]))]
    if as_columns:
        return Plot(scale.ticks, ticks, _columns(xs, values, names, scale, slots))
    return Plot(scale.ticks, ticks, line=_line(xs, values, scale))


def bars(labels: Sequence[object], values: Sequence[Value]) -> list[Bar]:
    known = [0, *(value for value in values if value is not None)]
    scale = Scale(min(known), max(known) if any(known) else 1, 1)
    return [
        Bar(str(label), value, scale.share(min(value or 0, 0)), scale.share(scale.low + abs(value or 0)))
        for label, value in zip(labels, values, strict=True)
    ]


def days(start: date, end: date) -> str:
    """Formats a range of days, such as 6 Aug to 2 Sep 2018."""
    opening = f"{start.day} {start:%b}" + (f" {start.year}" if start.year != end.year else "")
    return f"{opening} to {end.day} {end:%b %Y}"


def _centers(count: int, slots: int) -> list[float]:
    return [round(100 * (index + 0.5) / slots, 2) for index in range(count)]


def _columns(
    centers: list[float], values: Sequence[Value], names: list[str], scale: Scale, slots: float
) -> list[Column]:
    width = round(78 / slots, 2)
    return [
        Column(round(x - width / 2, 2), width, scale.y(value), f"{name}: {number(value)}")
        for x, value, name in zip(centers, values, names, strict=True)
        if value is not None
    ]


def _line(xs: Sequence[float], values: Sequence[Value], scale: Scale) -> str:
    """An SVG path through the values, broken where one is unknown.

    The round line ends draw a lone point as a dot.
    """
    stretches = groupby(zip(xs, values, strict=True), lambda point: point[1] is not None)
    runs = ("L".join(f"{x} {scale.y(y)}" for x, y in run if y is not None) for _, run in stretches)
    return "".join(f"M{run}h0" for run in runs if run)
