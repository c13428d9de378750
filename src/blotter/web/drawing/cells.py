"""Formatting values and tables for a page."""

import math
import re
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

import pyarrow as pa

from blotter.sinks.text import is_number
from blotter.wording import printable

UNKNOWN = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"
LONGEST = 300
LABEL_NAMES = re.compile(r"(^|_)(id|code|year|zip|lat|lng|latitude|longitude)$", re.IGNORECASE)


def number(value: float | Decimal | None, decimals: int | None = None) -> str:
    if value is None:
        return UNKNOWN
    if isinstance(value, int) and not decimals:
        return f"{value:,}"
    if decimals is not None:
        return f"{value:,.{decimals}f}"
    if not math.isfinite(value) or not 1 <= abs(float(value)) < 1e15:
        return f"{value:.3g}"
    return f"{value:,.2f}".removesuffix(".00")


def percent(change: float | None) -> str:
    if change is None:
        return UNKNOWN
    return f"{change:+,.1f}%".replace("-", MINUS) if change else "0%"


def cell(value: object) -> str:
    if value is None:
        return UNKNOWN
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float | Decimal):
        return number(value)
    text = value.isoformat(" ", "seconds") if isinstance(value, datetime) else str(value)
    return printable(text[:LONGEST]) + "…" * (len(text) > LONGEST)


def is_measure(field: pa.Field) -> bool:
    """Whether a column holds quantities. Ids, years and coordinates are neither added up nor rounded."""
    return is_number(field.type) and not LABEL_NAMES.search(field.name)


@dataclass(frozen=True)
class FormattedTable:
    """A table's cells as text."""

    names: list[str]
    numeric: list[bool]
    rows: list[tuple[str, ...]]
    total: int


def format_table(table: pa.Table, most: int = 200) -> FormattedTable:
    """Formats the first `most` rows."""

    def formatted(field: pa.Field, values: list[object]) -> list[str]:
        is_label = is_number(field.type) and not is_measure(field)
        return [str(round(v, 6)) if is_label and isinstance(v, int | float) else cell(v) for v in values]

    columns = map(formatted, table.schema, (column.to_pylist() for column in table[:most].columns))
    numeric = list(map(is_number, table.schema.types))
    return FormattedTable(table.column_names, numeric, list(zip(*columns, strict=True)), len(table))
