"""What is in an export, and what in it would mislead."""

from collections.abc import Iterator
from datetime import date, timedelta
from math import exp
from typing import NamedTuple

import pyarrow as pa

from blotter.crime.offenses import Offenses
from blotter.result import Result
from blotter.wording import listed

PAGE_LIMITS = (1000, 2000, 50_000, 1_048_575)  # of Socrata, of ArcGIS, of Socrata 2.0 and of a spreadsheet
CROWDED_SHARE, CROWDED_COUNT = 0.005, 20

TOTALS = """
SELECT count(*) AS offenses,
       count(DISTINCT incident_id) + count(*) - count(incident_id) AS incidents,
       count(occurred_at) AS dated, count(district) AS in_districts, count(offense_type) AS typed,
       count(lat) AS placed,
       count(CASE WHEN hour(occurred_at) = 0 AND minute(occurred_at) <= 1 THEN 1 END) AS midnight,
       count(CASE WHEN hour(occurred_at) = 12 AND minute(occurred_at) = 0 THEN 1 END) AS noon,
       count(CASE WHEN minute(occurred_at) = 0 THEN 1 END) AS on_the_hour
FROM offenses
"""
POINTS = """
SELECT lat, lng, count(*) AS total FROM offenses WHERE lat IS NOT NULL
GROUP BY lat, lng HAVING count(*) >= {least} ORDER BY total DESC, lat, lng
"""


class Finding(NamedTuple):
    check: str
    records: int | None
    share_pct: float | None
    caution: bool
    finding: str


SCHEMA = pa.schema(
    zip(Finding._fields, [pa.string(), pa.int64(), pa.float64(), pa.bool_(), pa.string()], strict=True)
)


def audit_report(offenses: Offenses) -> Result:
    [totals] = offenses.query(TOTALS).to_pylist()
    findings = [*_ledger(offenses), *_counts(offenses, totals), *_dates(offenses), *_heaps(offenses, totals)]
    return offenses.result({"audit": pa.Table.from_pylist([each._asdict() for each in findings], SCHEMA)})


def _ledger(offenses: Offenses) -> Iterator[Finding]:
    ledger = offenses.ledger

    def causes(reasons: dict[str, int]) -> str:
        return listed((f"{reason} ({count:,})" for reason, count in reasons.items()), 5) or "None."

    is_page = ledger.read in PAGE_LIMITS
    page = "This is exactly a portal's or a spreadsheet's row limit, so the download is probably cut short."
    yield Finding(
        "read", ledger.read, None, is_page, page if is_page else "These are all the records in the input."
    )
    yield _share("used", ledger.used, ledger.read, "These records are counted, before any filter.")
    yield _share("rejected", ledger.rejected, ledger.read, causes(ledger.reasons), caution_above=0)
    yield _share(
        "replaced",
        ledger.replaced,
        ledger.read,
        "These were withdrawn, or replaced by a later record with the same key.",
    )
    yield _share("skipped", ledger.skipped, ledger.read, causes(ledger.skip_reasons))


def _counts(offenses: Offenses, totals: dict[str, int]) -> Iterator[Finding]:
    count, incidents = totals["offenses"], totals["incidents"]
    yield Finding("offenses", count, None, False, f"Every count is of {offenses.layout.unit}.")
    several = (
        "Some incidents have several offenses. When you quote a number, say which of the two it counts."
        if incidents < count
        else "Each incident has one offense."
    )
    yield Finding("incidents", incidents, None, incidents < 0.98 * count, several)
    for check, present, consequence in (
        ("without date", "dated", "They count in totals and in no period."),
        ("without district", "in_districts", "They count for the city and in no district."),
        ("without type", "typed", "They count in totals and under no type."),
        (
            "without position",
            "placed",
            "Their position is blank or outside the city. They count in totals, but not in centers or maps.",
        ),
    ):
        yield _share(
            check, count - totals[present], count, consequence if totals[present] < count else "None.", 2
        )
    if offenses.codes:
        by_code = offenses.query(
            "SELECT code, count(*) AS total FROM events GROUP BY 1 ORDER BY 2 DESC, 1"
        ).to_pylist()
        unknown = {
            row["code"]: row["total"] for row in by_code if row["code"] and row["code"] not in offenses.codes
        }
        finding = (
            f"These codes are named by their description instead: {listed(unknown, 8)}."
            if unknown
            else "None."
        )
        yield _share(
            "codes not in the table", sum(unknown.values()), offenses.ledger.used, finding, caution_above=0
        )


def _dates(offenses: Offenses) -> Iterator[Finding]:
    """Findings on the dates that the whole city covers, whatever the filters."""
    coverage = offenses.coverage
    first, last, months = coverage.first_day, coverage.last_day, coverage.complete_months
    if first is None or last is None:
        return
    outside = sum(count for day, count in coverage.daily.items() if not first <= day <= last)
    span = f"Records run from {min(coverage.daily)} to {max(coverage.daily)}; the export covers {first} to {last}."
    yield Finding("span", None, None, False, span)
    yield _share(
        "outside the span",
        outside,
        coverage.total,
        "These records are dated on days that the export covers only in part. "
        "Low counts on those days do not mean that crime fell."
        if outside
        else "None.",
        0,
    )
    complete = (
        f"The records hold {len(months)}, from {months[0]:%Y-%m} to {months[-1]:%Y-%m}."
        if months
        else "No calendar month is complete."
    )
    yield Finding("complete months", None, None, not months, complete)
    if offenses.layout.month_only:
        yield Finding(
            "days", None, None, True, "Only months are published, so there is no daily or weekly analysis."
        )
        return
    yield Finding(
        "last complete day",
        None,
        None,
        False,
        f"It is {last}. Late reports will still raise the counts of the last weeks.",
    )
    days = [first + timedelta(step) for step in range((last - first).days + 1)]
    missing = [day for day in days if day not in coverage.daily]
    by_chance = len(days) * exp(-(sum(coverage.daily.values()) - outside) / len(days))
    is_odd = len(missing) > 2 * by_chance + 3 * by_chance**0.5
    gaps = (
        f"There is no record on {len(missing):,} of the days: {listed(_ranges(missing), 4)}."
        if missing
        else "None."
    )
    yield Finding(
        "missing days",
        None,
        None,
        is_odd,
        gaps + (" That many empty days can happen by chance." if missing and not is_odd else ""),
    )
    for change in offenses.layout.system_changes:
        if f"{first:%Y-%m}" < change <= f"{last:%Y-%m}" or f"{first:%Y-%m}" == change < f"{last:%Y-%m}":
            yield Finding(
                "records system",
                None,
                None,
                True,
                f"The records system changed in {change}, so counts before and after may not compare.",
            )


def _heaps(offenses: Offenses, totals: dict[str, int]) -> Iterator[Finding]:
    """Findings on records that pile up at one position, or at midnight or noon."""
    least = max(CROWDED_COUNT, int(CROWDED_SHARE * totals["placed"]))
    points = offenses.query(POINTS.format(least=least)).to_pylist()
    places = listed((f"({each['lat']:.4f}, {each['lng']:.4f}) has {each['total']:,}" for each in points), 3)
    finding = f"These may be a station, a hospital or a geocoder's default: {places}." if points else "None."
    yield _share(
        "at crowded points", sum(each["total"] for each in points), totals["placed"], finding, caution_above=0
    )
    if offenses.layout.month_only:
        return
    usual = (totals["on_the_hour"] - totals["midnight"] - totals["noon"]) / 22
    for moment in ("midnight", "noon"):
        is_heaped = totals[moment] > max(1.5 * usual, 0.005 * totals["dated"], 5)
        finding = (
            "There are more than at other full hours, so many probably stand for an unknown time."
            if is_heaped
            else "There are about as many as at other full hours."
        )
        yield _share(f"at {moment}", totals[moment], totals["dated"], finding)._replace(caution=is_heaped)


def _share(check: str, count: int, whole: int, finding: str, caution_above: float = 100) -> Finding:
    percent = 100 * count / whole if whole else None
    return Finding(check, count, percent and round(percent, 2), (percent or 0) > caution_above, finding)


def _ranges(days: list[date]) -> list[str]:
    """Runs of days, longest first."""
    held = set(days)
    starts = [day for day in days if day - timedelta(1) not in held]
    ends = [day for day in days if day + timedelta(1) not in held]
    runs = sorted(zip(starts, ends, strict=True), key=lambda run: run[0] - run[1])
    return [str(start) if start == end else f"{start} to {end}" for start, end in runs]
