"""Choosing the charts that fit a job's result, from the types of its columns."""

import math
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from blotter.web.drawing import charts
from blotter.web.drawing.cells import cell, is_measure

MOST_MEASURES, MOST_LABELS, MOST_BARS, MOST_LINES, MOST_MOMENTS = 2, 2, 12, 8, 72


@dataclass(frozen=True)
class Figure:
    title: str
    remark: str = ""
    plots: dict[str, charts.Plot] = field(default_factory=dict)  # a small one for each series
    bars: list[charts.Bar] = field(default_factory=list)


def tiles(table: pa.Table) -> dict[str, Any]:
    """The values to show as large numbers, if the result is a single row of measures."""
    is_totals = len(table) == 1 and all(map(is_measure, table.schema))
    return table.to_pylist()[0] if is_totals else {}


def choose(table: pa.Table) -> list[Figure]:
    """Time series if a time column comes first, or else bars.

    The list is empty where a chart would misrepresent the rows.
    """
    measures = [each.name for each in table.schema if is_measure(each)]
    times = [each.name for each in table.schema if _is_time(each.type)]
    labels = [name for name in table.column_names if name not in measures + times]
    if not (labels or times) and len(table) > 1:
        labels, measures = measures[:1], measures[1:]  # such as the hour of the day
    is_listing = len(labels) + len(times) > MOST_LABELS + 1 or any(
        map(pa.types.is_nested, table.schema.types)
    )
    if is_listing or not len(table) or not (labels or times):
        return []
    if times and (table.column_names[0] in times or table.column_names.index(times[0]) <= len(labels)):
        return _time_series(table, times[0], labels, measures[:MOST_MEASURES])
    return [_bars(table, labels or times, measure) for measure in measures[:MOST_MEASURES]]


def newest_first(table: pa.Table, most: int = 200) -> pa.Table:
    """The rows to list: the latest first, if the first column is a time."""
    if not _is_time(table.schema.types[0]) or len(table) < 2:
        return table[:most]
    return table.take(pc.array_sort_indices(table[0].combine_chunks(), order="descending")[:most])


def _is_time(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def _bars(table: pa.Table, labels: list[str], measure: str) -> Figure:
    is_cut = len(table) > 2 * MOST_BARS
    rows = (table.sort_by([(measure, "descending")])[:MOST_BARS] if is_cut else table).to_pylist()
    drawn = charts.bars([_name(row, labels) for row in rows], [_value(row[measure]) for row in rows])
    return Figure(measure, f"the {MOST_BARS} largest of {len(table):,}" if is_cut else "", bars=drawn)


def _time_series(table: pa.Table, time: str, labels: list[str], measures: list[str]) -> list[Figure]:
    table = table.set_column(table.column_names.index(time), time, table[time].cast(pa.timestamp("us")))
    every = pc.unique(table[time]).drop_null().sort()
    if not len(every) or not measures:
        return []
    latest = table.filter(pc.greater_equal(table[time], every[-MOST_MOMENTS:][0]))
    groups = (
        latest.group_by(labels)
        .aggregate([(measures[0], "sum")])
        .sort_by([(f"{measures[0]}_sum", "descending")])
    )
    names = sorted(_name(row, labels) for row in groups[:MOST_LINES].to_pylist())
    for label in labels:
        latest = latest.filter(pc.is_in(latest[label], groups[label][:MOST_LINES].combine_chunks()))
    rows = {(_name(row, labels), row[time]): row for row in latest.to_pylist()}
    if len(rows) < len(latest):  # several rows for one time do not make a series
        return []
    moments = every[-MOST_MOMENTS:].to_pylist()
    remarks = [f"the {MOST_LINES} largest of {len(groups):,} series"] * (len(groups) > MOST_LINES)
    remarks += [f"the latest {MOST_MOMENTS} of {len(every):,} times"] * (len(every) > MOST_MOMENTS)
    remarks += ["each on its own scale"] * (len(names) > 1)

    def figure(measure: str) -> Figure:
        series = {
            name: [_value(rows.get((name, moment), {}).get(measure)) for moment in moments] for name in names
        }
        is_count = pa.types.is_integer(table[measure].type) and (pc.min(latest[measure]).as_py() or 0) >= 0
        plots = {
            name: charts.over_time(moments, values, as_columns=is_count) for name, values in series.items()
        }
        return Figure(measure, ", ".join(remarks), plots)

    return list(map(figure, measures))


def _name(row: dict[str, Any], labels: list[str]) -> str:
    parts = [cell(str(row[label])) for label in labels if row[label] is not None]
    return " · ".join(parts) or ("(blank)" if labels else "")


def _value(value: Any) -> charts.Value:
    if value is None or not math.isfinite(value) or abs(value) > 1e300:
        return None
    return value if isinstance(value, int) else float(value)
