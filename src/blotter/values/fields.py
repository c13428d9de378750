"""From a column of text to a field's type, rejecting the records whose value does not fit."""

from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from blotter.jobs.source import ARROW_TYPES, Field, SourceSpec
from blotter.sql import evaluate
from blotter.values import dates, numbers
from blotter.values.batch import Verdicts, byte_view

MISFITS = {
    "integer": "is not an integer",
    "double": "is not a finite number",
    "boolean": "is not true or false",
    "date": "is not a date",
    "timestamp": "is not a timestamp",
}
AMBIGUOUS = "could be read two ways"
UNKNOWN_ORDER = f'{AMBIGUOUS}; set date_order to "month_first" or "day_first"'
UNKNOWN_MARK = f'{AMBIGUOUS}; set decimal to "." or ","'

# Where dates are written month first.
US_ZONES = (
    *("US/", "America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("America/Phoenix", "America/Anchorage", "America/Detroit", "America/Boise", "Pacific/Honolulu"),
    *("America/Indiana", "America/Kentucky", "America/North_Dakota"),
)


def to_field(column: pa.Array, name: str, source: SourceSpec, verdicts: Verdicts) -> pa.Array:
    field = source.fields[name]
    if column.type == ARROW_TYPES[field.type] and field.type not in ("text", "double"):
        return column
    if column.type == pa.float64() and field.type == "double":
        given, values = column, numbers.finite(column)
    else:
        given = _without_empty(as_text(column))
        values = given if field.type == "text" else _convert(given, field, source)
    if field.missing and field.type == "text":
        return pc.if_else(pc.is_in(values, pa.array(field.missing)), None, values)
    if values.null_count > given.null_count:
        _reject_misfits(as_text(given), values.is_null(), name, source, verdicts)
    return values


def with_conventions(source: SourceSpec, sample: Mapping[str, pa.Array], delimiter: str | None) -> SourceSpec:
    """Settles what one value cannot tell: the order of day and month, and the decimal mark.

    What a sample of a file shows comes first, then what the job says, then what is usual.
    """

    def texts(*types: str) -> pa.Array:
        columns = (column for name, column in sample.items() if source.fields[name].type in types)
        return pa.concat_arrays([pa.array([], pa.string()), *(c for c in columns if c.type == pa.string())])

    order, decimal = source.date_order, source.decimal
    if sample:
        order = dates.date_order(texts("date", "timestamp")) or order
        decimal = numbers.decimal_mark(texts("integer", "double")) or decimal
    if order is None and source.timezone.startswith(US_ZONES):
        order = "month_first"
    if decimal is None and delimiter in (None, ","):
        decimal = "."
    return replace(source, date_order=order, decimal=decimal)


def as_text(column: pa.Array) -> pa.Array:
    """Columns of Parquet files and data frames go through the same checks as text does."""
    if column.type == pa.string():
        return column
    return evaluate("SELECT value::VARCHAR FROM given", given=pa.table({"value": column}))[0].combine_chunks()


def _convert(text: pa.Array, field: Field, source: SourceSpec) -> pa.Array:
    if field.type == "integer":
        return numbers.to_integers(text, source.decimal)
    if field.type == "double":
        return numbers.to_doubles(text, source.decimal)
    if field.type == "boolean":
        return numbers.to_booleans(text)
    moments = dates.to_timestamps(text, field, source.timezone, source.date_order)
    if field.type == "timestamp":
        return moments
    return pc.if_else(pc.equal(pc.floor_temporal(moments, unit="day"), moments), moments, None).cast(
        pa.date32()
    )


def _reject_misfits(
    text: pa.Array, unread: pa.Array, name: str, source: SourceSpec, verdicts: Verdicts
) -> None:
    field, name = source.fields[name], source.names_of(name)[0]
    rows = pc.indices_nonzero(pc.and_(unread, text.is_valid()))
    words = pc.utf8_trim_whitespace(text.take(rows))
    present = pc.invert(pc.is_in(words, pa.array(["", *field.missing])))
    rows, words = rows.filter(present), words.filter(present)
    if field.type in ("integer", "double") and source.decimal is None:
        verdicts.reject(rows.filter(numbers.doubtful(words)).to_numpy(), f"{name} {UNKNOWN_MARK}")
    if field.type in ("date", "timestamp") and source.date_order is None and len(words):
        readable = _convert(words, field, replace(source, date_order="day_first")).is_valid()
        verdicts.reject(rows.filter(readable).to_numpy(), f"{name} {UNKNOWN_ORDER}")
    verdicts.reject(rows.to_numpy(), f"{name} {MISFITS[field.type]}")


def _without_empty(text: pa.Array) -> pa.Array:
    bounds = byte_view(text)[1]
    empty = bounds[1:] == bounds[:-1]
    return pc.if_else(empty, None, text) if empty.sum() > text.null_count else text
