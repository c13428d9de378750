"""A made-up city's offenses, laid out as Boston's export is and with the same kinds of flaw."""

import functools
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from blotter.tools.synthetic.columns import BLOCK, Vector, column, draw, fill, pick, timestamps
from blotter.tools.synthetic.feeds import STREETS


class Offense(NamedTuple):
    code: int
    name: str
    weight: float
    peak_hour: int
    part: str


OFFENSES = (
    Offense(9001, "LARCENY", 13, 15, "Part One"),
    Offense(9002, "VANDALISM", 9, 22, "Part Two"),
    Offense(9003, "SIMPLE ASSAULT", 9, 21, "Part Two"),
    Offense(9004, "THEFT FROM VEHICLE", 8, 20, "Part One"),
    Offense(9005, "SHOPLIFTING", 7, 15, "Part One"),
    Offense(9006, "DRUGS", 7, 17, "Part Two"),
    Offense(9007, "DISORDERLY CONDUCT", 6, 23, "Part Two"),
    Offense(9008, "FRAUD", 6, 12, "Part Two"),
    Offense(9009, "BURGLARY", 5, 13, "Part One"),
    Offense(9010, "HIT AND RUN", 5, 17, "Part Three"),
    Offense(9011, "AUTO THEFT", 4, 22, "Part One"),
    Offense(9012, "AGGRAVATED ASSAULT", 4, 23, "Part One"),
    Offense(9013, "TRESPASSING", 3, 18, "Part Two"),
    Offense(9014, "THREATS", 3, 14, "Part Two"),
    Offense(9015, "ROBBERY", 3, 22, "Part One"),
    Offense(9016, "BICYCLE THEFT", 2.5, 16, "Part One"),
    Offense(9017, "DRUNK DRIVING", 2, 1, "Part Two"),
    Offense(9018, "WEAPON VIOLATION", 1.5, 21, "Part Two"),
    Offense(9019, "FORGERY", 1.5, 13, "Part Two"),
    Offense(9020, "ARSON", 0.5, 2, "Part One"),
)

# Places are in kilometers east and north of the center.
CENTER_LAT, CENTER_LNG, RADIUS = 42.31, -71.09, 5.0
DISTRICTS = {
    "Alder": (-2.6, 3.0), "Birch": (0.2, 3.4), "Cedar": (2.9, 2.6), "Dogwood": (-3.6, 0.4),
    "Elm": (-1.0, 1.0), "Fir": (1.3, 0.7), "Ginkgo": (3.8, -0.2), "Hazel": (-2.8, -2.2),
    "Juniper": (-0.2, -1.3), "Larch": (2.4, -2.3), "Maple": (-1.0, -3.8), "Oak": (1.2, -4.2),
}  # fmt: skip
CLUSTERS = (  # east, north, spread, the offense that is commonest there
    (1.1, 0.8, 0.22, "SHOPLIFTING"),
    (-2.7, -1.9, 0.16, "DRUGS"),
    (-0.1, 3.1, 0.14, "DISORDERLY CONDUCT"),
    (2.6, -2.2, 0.18, "THEFT FROM VEHICLE"),
)
RISE_DISTRICT, RISE_OFFENSE, RISE_SHARE = "Dogwood", "AUTO THEFT", 0.06

DAYS = np.arange("2022-09-01", "2025-09-01", dtype="datetime64[D]")  # ends on a Sunday and a month's end
WEEKDAYS = {
    "Monday": 0.97, "Tuesday": 0.96, "Wednesday": 0.98, "Thursday": 1.0, "Friday": 1.12, "Saturday": 1.08,
    "Sunday": 0.89,
}  # fmt: skip
NAMES = [offense.name for offense in OFFENSES]


def offenses(count: int, seed: int = 0) -> pa.Table:
    """`count` records over three years, day by day, with a rise in auto theft in the last week."""
    return pa.concat_tables(offense_block(first, count, seed) for first in range(0, max(count, 1), BLOCK))


def offense_block(first: int, count: int, seed: int = 0) -> pa.Table:
    """The BLOCK records of `offenses(count, seed)` that start at `first`, a multiple of BLOCK."""
    size = min(BLOCK, count - first)
    random = np.random.default_rng([seed, first])
    day = _days(first, size, count, seed)
    kind = draw(random, (offense.weight for offense in OFFENSES), size)
    east, north = _places(random, kind, day)
    seconds = DAYS[day].astype(np.int64) * 86400 + _minutes(random, kind) * 60

    # Some records add an offense to the incident before them, and a few repeat its record outright.
    follows = random.random(size) < 0.05
    follows[:1] = False
    incident = np.maximum.accumulate(np.where(follows, 0, np.arange(size)))
    kind = np.where(random.random(size) < 0.04, kind[incident], kind)
    return _export(random, first, incident, kind, seconds[incident], east[incident], north[incident])


def _days(first: int, size: int, count: int, seed: int) -> Vector:
    return np.searchsorted(_day_ends(count, seed), np.arange(first, first + size), side="right")


@functools.lru_cache(maxsize=4)
def _day_ends(count: int, seed: int) -> Vector:
    """How many records there are up to the end of each day."""
    random = np.random.default_rng([seed, count, 1])
    years = (DAYS - np.datetime64("2022-07-20")).astype(float) / 365.25
    weight = (1 + 0.14 * np.cos(2 * np.pi * years)) * 0.97**years * random.gamma(600, size=len(DAYS))
    weight *= np.array(list(WEEKDAYS.values()))[_weekday(DAYS)]
    weight[-7:] /= 1 - RISE_SHARE
    return random.multinomial(count, weight / weight.sum()).cumsum()


def _weekday(days: Vector) -> Vector:
    return (days.astype(np.int64) + 3) % 7


def _places(random: np.random.Generator, kind: Vector, day: Vector) -> tuple[Vector, Vector]:
    """Draws positions, in kilometers east and north.

    It also changes `kind` for some records in a cluster, to the offense that is commonest there.
    """
    size = len(kind)
    angle = random.uniform(0, 2 * np.pi, size)
    outline = RADIUS * (1 + 0.10 * np.sin(3 * angle + 1) + 0.06 * np.sin(5 * angle))
    reach = outline * random.random(size) ** 0.55
    east, north = reach * np.cos(angle), reach * np.sin(angle)

    def gather(rows: Vector, x: float, y: float, spread: float) -> None:
        east[rows], north[rows] = random.normal((x, y), spread, (len(rows), 2)).T

    for x, y, spread, name in CLUSTERS:
        rows = np.flatnonzero(random.random(size) < 0.025)
        gather(rows, x, y, spread)
        kind[rows[::3]] = NAMES.index(name)
    rise = np.flatnonzero((day >= len(DAYS) - 7) & (random.random(size) < RISE_SHARE))
    gather(rise, *DISTRICTS[RISE_DISTRICT], 0.35)
    kind[rise] = NAMES.index(RISE_OFFENSE)
    return east, north


def _minutes(random: np.random.Generator, kind: Vector) -> Vector:
    peak = np.array([offense.peak_hour for offense in OFFENSES])[kind]
    return (60 * random.normal(peak, 4.2)).astype(np.int64) % (24 * 60)


def _export(
    random: np.random.Generator,
    first: int,
    incident: Vector,
    kind: Vector,
    seconds: Vector,
    east: Vector,
    north: Vector,
) -> pa.Table:
    size = len(kind)
    centers = np.array(list(DISTRICTS.values()))
    district = ((east[:, None] - centers[:, 0]) ** 2 + (north[:, None] - centers[:, 1]) ** 2).argmin(axis=1)
    has_district = (random.random(size) > 0.005)[incident]
    placed = (random.random(size) > 0.01)[incident]
    lat = column(np.where(placed, CENTER_LAT + north / 111.1, -1).round(8))
    lng = column(np.where(placed, CENTER_LNG + east / 82.4, -1).round(8))
    time = seconds.astype("datetime64[s]")
    months = time.astype("datetime64[M]").astype(np.int64)
    return pa.table(
        {
            "INCIDENT_NUMBER": fill("S$number", number=column(100_000_000 + first + incident)),
            "OFFENSE_CODE": pick((f"{offense.code:05}" for offense in OFFENSES), kind),
            "OFFENSE_CODE_GROUP": pick(map(str.title, NAMES), kind),
            "OFFENSE_DESCRIPTION": pick(NAMES, kind),
            "DISTRICT": pick(DISTRICTS, district, has_district),
            "REPORTING_AREA": column(100 + 50 * district + (3 * (east + north)).astype(np.int64) % 50),
            "SHOOTING": pa.nulls(size, pa.string()),
            "OCCURRED_ON_DATE": timestamps(seconds),
            "YEAR": column(1970 + months // 12),
            "MONTH": column(1 + months % 12),
            "DAY_OF_WEEK": pick(WEEKDAYS, _weekday(time.astype("datetime64[D]"))),
            "HOUR": column(seconds // 3600 % 24),
            "UCR_PART": pick((offense.part for offense in OFFENSES), kind),
            "STREET": pick(map(str.upper, STREETS), random.integers(len(STREETS), size=size)[incident]),
            "Lat": lat,
            "Long": lng,
            "Location": fill("($lat, $lng)", lat=lat, lng=lng),
        }
    )
