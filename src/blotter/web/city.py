"""The panels of a city."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

import pyarrow as pa

from blotter.crime.alerts import alert_report
from blotter.crime.audit import audit_report
from blotter.crime.clock import clock_report
from blotter.crime.compstat import compstat_report
from blotter.crime.districts import district_report
from blotter.crime.filters import Filters
from blotter.crime.hotspots import hotspot_report
from blotter.crime.offenses import Offenses
from blotter.crime.statistics.changes import verdict
from blotter.crime.trend import trend_report
from blotter.errors import DataError
from blotter.result import Result
from blotter.web.feed import Feed
from blotter.web.job import feed_panels
from blotter.web.maps import Basemap, Map
from blotter.web.panels import Lane, Panel, Site

Opener = Callable[[], AbstractContextManager[Offenses]]
Analysis = Callable[[Offenses], Result]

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
# The other columns sum over neighbors, from which a hidden cell could be worked out.
MAP_COLUMNS = ["cell", "district", "lat", "lng", "count", "hot", "spot"]


def city_site(title: str, opener: Opener, basemap: Basemap, feed: Feed | None = None) -> Site:
    def panel(
        path: str, title: str, analysis: Analysis, lane: Lane = Lane.SLOW, filtered: bool = True
    ) -> Panel:
        return Panel(path, title, f"{path}.html", partial(_analyze, opener, analysis), lane, filtered)

    trend = _SharedTrend()
    frame = [
        Panel("filters", "Filters", "filters.html", partial(_choices, opener)),
        panel("scope", "Source", _scope, Lane.QUICK),
    ]
    views = [
        panel("headline", "Headline", partial(_headline, trend), Lane.QUICK),
        panel("trend", "Trend", trend, Lane.QUICK),
        panel("alerts", "Alerts", alert_report),
        panel("compstat", "CompStat", compstat_report),
        panel("hotspots", "Hot spots", partial(_hotspots, basemap)),
        panel("clock", "Clock", clock_report),
        panel("districts", "Districts", _districts),
        # Filtered, its crowded points could place offenses that stay off maps.
        panel("audit", "Audit", audit_report, filtered=False),
    ]
    if feed:
        status, health = feed_panels(feed)
        frame, views = [status, *frame], [*views, health]
    return Site("city", title, frame, views, feed)


def _analyze(opener: Opener, analysis: Analysis, filters: Filters) -> Result:
    with opener() as whole:
        offenses = whole.filtered(filters)
        result = analysis(offenses)
        drawing = {"_unit": offenses.layout.unit, "_said_elsewhere": offenses.result({}).notes}
        return replace(result, facts=result.facts | drawing)


def _choices(opener: Opener, filters: Filters) -> Result:
    """It must work with a wrong filter too, or nobody could put that right."""
    with opener() as city:
        tables = {
            "districts": pa.table({"district": pa.array(city.values_of("district"), pa.string())}),
            "types": pa.table({"type": pa.array(city.values_of("offense_type"), pa.string())}),
        }
        return Result(tables, city.ledger)


def _scope(offenses: Offenses) -> Result:
    return offenses.result({})


class _SharedTrend:
    """The headline and the trend are computed one after the other, and need the same table."""

    def __init__(self) -> None:
        self._last: tuple[object, Result] | None = None

    def __call__(self, offenses: Offenses) -> Result:
        key, last = (offenses.ledger, offenses.filters), self._last
        if last is None or last[0] != key:
            last = self._last = (key, trend_report(offenses))
        return last[1]


def _headline(trend: Analysis, offenses: Offenses) -> Result:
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
    judged = None if before is None or p_value is None else verdict(count, before, p_value)
    return dict(zip(HEADLINES.names, (figure, of, count, before, change, judged), strict=True))


def _hotspots(basemap: Basemap, offenses: Offenses) -> Result:
    result = hotspot_report(offenses, all_cells=True, for_map=True)
    cells, spots = result["hotspots"], result["spots"]
    drawn = Map(cells, spots, basemap, offenses.values_of("district")) if len(cells) else None
    tables = {"hotspots": cells.select(MAP_COLUMNS), "spots": spots}
    return replace(result, tables=tables, facts=result.facts | {"_map": drawn})


def _districts(offenses: Offenses) -> Result:
    """Without the centers: under a narrow filter, a center is the position of one offense."""
    result = district_report(offenses)
    return replace(result, tables={"districts": result.table.drop_columns(["lat", "lng"])})
