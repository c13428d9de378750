"""Working out what one value cannot tell: the order of day and month, and the decimal mark."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa

from blotter.jobs.source import DateOrder, DecimalMark, SourceSpec
from blotter.values import dates, numbers

# Where dates are written month first.
US_ZONES = (
    *("US/", "America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("America/Phoenix", "America/Anchorage", "America/Detroit", "America/Boise", "Pacific/Honolulu"),
    *("America/Indiana", "America/Kentucky", "America/North_Dakota"),
)


@dataclass(frozen=True)
class Conventions:
    """How an input writes dates and numbers. None means that nothing shows it."""

    timezone: str
    date_order: DateOrder | None
    decimal: DecimalMark | None
    # Whether the user said so. A value that contradicts a setting is rejected, and the reason names it.
    date_order_is_set: bool
    decimal_is_set: bool


def conventions_of(
    source: SourceSpec,
    sample: Mapping[str, pa.Array],
    usual_order: DateOrder | None = None,
    usual_decimal: DecimalMark | None = ".",
) -> Conventions:
    """Takes the source's settings first, then what a sample of a file shows, then what is usual."""

    def texts(*types: str) -> pa.Array:
        columns = (column for name, column in sample.items() if source.fields[name].type in types)
        return pa.concat_arrays([pa.array([], pa.string()), *(c for c in columns if c.type == pa.string())])

    order, decimal = source.date_order, source.decimal
    if sample:
        order = order or dates.date_order(texts("date", "timestamp"))
        decimal = decimal or numbers.decimal_mark(texts("integer", "double"))
    if usual_order is None and source.timezone.startswith(US_ZONES):
        usual_order = "month_first"
    return Conventions(
        source.timezone,
        order or usual_order,
        decimal or usual_decimal,
        date_order_is_set=source.date_order is not None,
        decimal_is_set=source.decimal is not None,
    )
