"""The top of a city's page: its headline numbers and its trend."""

from dataclasses import replace
from datetime import timedelta

import pyarrow as pa

from blotter.crime.analyses.compstat import PROVISIONAL
from blotter.crime.analyses.timeline import Timeline
from blotter.crime.analyses.trend import trend_report
from blotter.crime.offenses import Offenses
from blotter.crime.statistics.changes import verdict
from blotter.crime.statistics.periods import Window
from blotter.errors import DataError
from blotter.result import Result

FEWEST_MONTHS, MOST_DAYS = 4, 150

BY_DAY = "SELECT CAST(occurred_at AS DATE) AS day, count(*) AS total FROM offenses GROUP BY 1"
BY_TYPE = "SELECT offense_type, count(*) AS total FROM offenses GROUP BY 1 ORDER BY 2 DESC, 1"
HEADLINES = pa.schema(
    {
        "figure": pa.string(),
        "of": pa.string(),
        "count": pa.int64(),
        "last_year": pa.int64(),
        "change_pct": pa.float64(),
        "verdict": pa.string(),
    }
)


class SharedTrend:
    """Caches the last trend report, which the headline and the trend panel both need."""

    def __init__(self) -> None:
        self._last: tuple[object, Result] | None = None

    def __call__(self, offenses: Offenses) -> Result:
        key, last = (offenses.ledger, offenses.filters), self._last
        if last is None or last[0] != key:
            last = self._last = (key, trend_report(offenses))
        return last[1]


def headline(trend: SharedTrend, offenses: Offenses) -> Result:
    types = offenses.query(BY_TYPE)
    total = sum(types["total"].to_pylist())
    rows: list[dict[str, object]] = [{"figure": "total", "of": str(offenses.filters) or None, "count": total}]
    try:
        monthly = trend(offenses)
    except DataError:  # the trend's own panel says why
        sentence = None
    else:
        sentence, months = monthly.facts["sentence"], monthly.table.to_pylist()
        latest, year_before = months[-1], months[-13] if len(months) > 12 else {}
        month = f"{latest['month']:%B %Y}"
        rows.append(_compared("month", month, latest["count"], year_before.get("count")))
        if (twelve := latest["rolling_12"]) is not None:
            before = year_before.get("rolling_12")
            rows.append(_compared("twelve_months", month, twelve, before, monthly.facts["p_value"]))
    for commonest in types.drop_null()[:1].to_pylist() if len(types) > 1 else ():
        rows.append(
            {"figure": "commonest_type", "of": commonest["offense_type"], "count": commonest["total"]}
        )
    return offenses.result(
        {"headline": pa.Table.from_pylist(rows, HEADLINES)}, total=total, sentence=sentence
    )


def _compared(
    figure: str, of: str, count: int, before: int | None, p_value: float | None = None
) -> dict[str, object]:
    change = 100 * (count - before) / before if before else None
    direction = None if before is None or p_value is None else verdict(count, before, p_value)
    return dict(zip(HEADLINES.names, (figure, of, count, before, change, direction), strict=True))


def trend_or_days(trend: SharedTrend, offenses: Offenses) -> Result:
    """The monthly trend, with daily counts if the records span too few months for a chart."""
    try:
        monthly = trend(offenses)
    except DataError:
        if days := _days(offenses):
            return offenses.result({"days": days}, PROVISIONAL)
        raise
    if len(monthly.table) < FEWEST_MONTHS and (days := _days(offenses)):
        return replace(
            monthly, tables=monthly.tables | {"days": days}, notes=offenses.result({}, PROVISIONAL).notes
        )
    return monthly


def _days(offenses: Offenses) -> pa.Table | None:
    timeline, filters = Timeline.of(offenses), offenses.filters
    whole = timeline.span
    span = Window(max(whole.start, filters.start or whole.start), min(whole.end, filters.end or whole.end))
    if offenses.layout.month_only or not 0 < span.days <= MOST_DAYS:
        return None
    found = dict(zip(*offenses.query(BY_DAY).to_pydict().values(), strict=True))
    days = [span.start + timedelta(step) for step in range(span.days)]
    counts = [found.get(day, 0) if timeline.known_days(Window(day, day)) else None for day in days]
    return pa.table({"day": days, "count": pa.array(counts, pa.int64())})
