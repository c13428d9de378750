"""Monthly counts, and one sentence on whether they are going up."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa

from blotter.crime.analyses.timeline import TOLERATED_HOLES, Timeline, system_change_notes
from blotter.crime.coverage import month_end
from blotter.crime.offenses import Offenses
from blotter.crime.statistics.changes import LEVEL, compare_years
from blotter.crime.statistics.periods import Window
from blotter.errors import DataError
from blotter.result import Result

QUIET_DAYS = 14  # a small month at the edge of the records, silent for longer, is taken to be cut off
BY_MONTH = """
SELECT CAST(date_trunc('month', occurred_at) AS DATE) AS month, count(*) AS total FROM offenses GROUP BY 1
"""


def trend_report(offenses: Offenses) -> Result:
    timeline = Timeline.of(offenses)
    counts = _monthly_counts(offenses, timeline)
    months, values = list(counts), list(counts.values())
    rolling = [_total(values[max(end - 11, 0) : end + 1], 12) for end in range(len(values))]
    table = pa.table(
        {"month": months, "count": pa.array(values, pa.int64()), "rolling_12": pa.array(rolling, pa.int64())}
    )
    sentence, p_value = _sentence(offenses, months, values)
    notes = ["Only complete months are shown. The latest are provisional: late reports will raise them."]
    if None in values:
        notes.append(f"The records lack all or part of {values.count(None)} months, which are left blank.")
    notes += system_change_notes(offenses, Window(months[0], months[-1]))
    return offenses.result({"trend": table}, *notes, sentence, sentence=sentence, p_value=p_value)


def _monthly_counts(offenses: Offenses, timeline: Timeline) -> dict[date, int | None]:
    """The count of every month from the first known to the last, with None for the unknown ones."""
    complete = offenses.coverage.complete_months
    months = _months(complete[0], complete[-1]) if complete else []
    known = [
        month
        for month in months
        if offenses.filters.covers(month, month_end(month))
        and max((timeline.span.start - month).days, (month_end(month) - timeline.span.end).days) <= QUIET_DAYS
        and timeline.holes_in(Window(month, month_end(month))) <= TOLERATED_HOLES * 31
    ]
    if not known:
        raise DataError(
            f"trend needs a complete calendar month, and 24 to compare two years, but {timeline}. "
            "Add records, or try `blotter compstat`."
        )
    found = dict(zip(*offenses.query(BY_MONTH).to_pydict().values(), strict=True))
    return {month: found.get(month, 0) if month in known else None for month in _months(known[0], known[-1])}


def _sentence(offenses: Offenses, months: list[date], counts: list[int | None]) -> tuple[str, float | None]:
    """The sentence that compares the last twelve months with the twelve before, and its p-value."""
    unbroken = [*counts[::-1], None].index(None)
    shown = min(unbroken, 12)
    now, before = _total(counts[-shown:], shown), _total(counts[-24:-12], 12)
    first_clause = f"{_subject(offenses, now or 0)} {_dates(months[-shown:])}"
    if now is None or before is None or shown < 12:
        return f"{first_clause}; comparing two years needs 24 complete months in a row, not {unbroken}.", None
    p_value = float(compare_years(np.array([counts[-12:]], float), np.array([counts[-24:-12]], float))[0])
    earlier = f"{before:,} in the twelve months before"
    if now == before:
        return f"{first_clause}, the same as the {earlier}.", p_value
    share = f" {abs(now - before) / before:.1%}" if before else ""
    explanation = "chance alone is unlikely to explain" if p_value <= LEVEL else "chance could explain"
    changed = system_change_notes(offenses, Window(months[-24], months[-1]))
    caveat = ", though the records system changed in that time" if changed else ""
    direction = "up" if now > before else "down"
    return f"{first_clause}, {direction}{share} from {earlier}, a change that {explanation}{caveat}.", p_value


def _subject(offenses: Offenses, count: int) -> str:
    filters, layout = offenses.filters, offenses.layout
    types = f" of type {' or '.join(filters.types)}" if filters.types else ""
    districts = f" in district {' or '.join(filters.districts)}" if filters.districts else ""
    return f"The records for {layout.title} show {count:,} {layout.unit}{types}{districts}"


def _dates(months: list[date]) -> str:
    return f"from {months[0]:%B %Y} to {months[-1]:%B %Y}" if len(months) > 1 else f"in {months[0]:%B %Y}"


def _total(counts: list[int | None], needed: int) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if len(known) == needed else None


def _months(first: date, last: date) -> list[date]:
    months = [first]
    while months[-1] < last:
        months.append(month_end(months[-1]) + timedelta(1))
    return months
