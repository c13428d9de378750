"""From a column of text to a field's type, rejecting the records whose value does not fit."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from blotter.jobs.source import ARROW_TYPES, Field
from blotter.sql import evaluate
from blotter.values import dates, numbers
from blotter.values.batch import Verdicts, byte_view, whole
from blotter.values.conventions import Conventions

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


def to_field(
    column: pa.Array, field: Field, name: str, conventions: Conventions, verdicts: Verdicts
) -> pa.Array:
    """Converts a column to the field's type. `name` is what a reject's reason calls it."""
    if column.type != pa.string():  # a typed number is spelled by us, with a point
        conventions = replace(conventions, decimal=".", decimal_is_set=False)
    if column.type == ARROW_TYPES[field.type] and field.type not in ("text", "double"):
        return column
    if column.type == pa.float64() and field.type == "double":
        given, values = column, numbers.finite(column)
    else:
        given = _without_empty(as_text(column))
        values = given if field.type == "text" else _convert(given, field, conventions)
    if field.missing and field.type == "text":
        return pc.if_else(pc.is_in(values, pa.array(field.missing)), None, values)
    if field.type in ("integer", "double") and conventions.decimal_is_set:
        values = _reject_other_marks(given, values, name, conventions, verdicts)
    if values.null_count > given.null_count:
        _reject_misfits(as_text(given), values.is_null(), field, name, conventions, verdicts)
    return values


def as_text(column: pa.Array) -> pa.Array:
    """Spells a typed column, so that it goes through the same checks as text. Nested values become JSON."""
    if column.type == pa.string():
        return column
    spelled = "to_json(value)" if pa.types.is_nested(column.type) else "value"
    return whole(evaluate(f"SELECT {spelled}::VARCHAR FROM given", given=pa.table({"value": column}))[0])


def _convert(text: pa.Array, field: Field, conventions: Conventions) -> pa.Array:
    if field.type == "integer":
        return numbers.to_integers(text, conventions.decimal)
    if field.type == "double":
        return numbers.to_doubles(text, conventions.decimal)
    if field.type == "boolean":
        return numbers.to_booleans(text)
    moments = dates.to_timestamps(text, field, conventions.timezone, conventions.date_order)
    if field.type == "timestamp":
        return moments
    return pc.if_else(pc.equal(pc.floor_temporal(moments, unit="day"), moments), moments, None).cast(
        pa.date32()
    )


def _reject_other_marks(
    text: pa.Array, values: pa.Array, name: str, conventions: Conventions, verdicts: Verdicts
) -> pa.Array:
    """Rejects the numbers that plainly have the other decimal mark, and returns the values without them.

    Reading them would hide that the input's doubtful numbers, such as 1,234, are being misread.
    """
    contradicts = pc.and_(values.is_valid(), numbers.contradicts(text, conventions.decimal or "."))
    if not contradicts.true_count:
        return values
    verdicts.reject(contradicts, f'{name} does not fit decimal = "{conventions.decimal}"')
    return pc.if_else(contradicts, None, values)


def _reject_misfits(
    text: pa.Array, unread: pa.Array, field: Field, name: str, conventions: Conventions, verdicts: Verdicts
) -> None:
    rows = pc.indices_nonzero(pc.and_(unread, text.is_valid()))
    words = pc.utf8_trim_whitespace(text.take(rows))
    present = pc.invert(pc.is_in(words, pa.array(["", *field.missing])))
    rows, words = rows.filter(present), words.filter(present)
    if field.type in ("integer", "double") and conventions.decimal is None:
        verdicts.reject(rows.filter(numbers.doubtful(words)).to_numpy(), f"{name} {UNKNOWN_MARK}")
    order = conventions.date_order
    if (
        field.type in ("date", "timestamp")
        and len(words)
        and (order is None or conventions.date_order_is_set)
    ):
        swapped = replace(conventions, date_order="month_first" if order == "day_first" else "day_first")
        reason = f'does not fit date_order = "{order}"' if order else UNKNOWN_ORDER
        verdicts.reject(
            rows.filter(_convert(words, field, swapped).is_valid()).to_numpy(), f"{name} {reason}"
        )
    verdicts.reject(rows.to_numpy(), f"{name} {MISFITS[field.type]}")


def _without_empty(text: pa.Array) -> pa.Array:
    bounds = byte_view(text)[1]
    empty = bounds[1:] == bounds[:-1]
    return pc.if_else(empty, None, text) if empty.sum() > text.null_count else text
