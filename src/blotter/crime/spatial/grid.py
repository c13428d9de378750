"""Choosing the offenses that may be mapped, and counting them in H3 cells."""

from dataclasses import dataclass

from blotter.crime.filters import Filters
from blotter.crime.offenses import Offenses
from blotter.crime.spatial import hexagons
from blotter.crime.spatial.locating import Located, locate
from blotter.crime.spatial.sensitive import is_sensitive
from blotter.errors import DataError
from blotter.sql import literal

AUTOMATIC_RESOLUTIONS = (9, 8, 7, 6)
FEWEST_OFFENSES, FEWEST_CELLS, MOST_CELLS = 20, 19, 100_000

KINDS = (
    "SELECT offense_type, description, count(*) AS total, count(lat) AS placed FROM offenses GROUP BY 1, 2"
)
POSITIONS = "SELECT lat, lng, district FROM {table} WHERE lat IS NOT NULL AND {condition}"


@dataclass(frozen=True)
class Grid:
    """Each H3 cell's count and main district, and the cells of the study area."""

    located: Located
    counts: dict[int, int]
    districts: dict[int, str | None]
    area: list[int]


def mappable_condition(offenses: Offenses) -> tuple[str, str]:
    """The SQL condition for the records that may be mapped, and a note on the rest."""
    kinds = offenses.query(KINDS).to_pylist()
    hidden = [kind for kind in kinds if is_sensitive(kind["offense_type"], kind["description"])]
    total, withheld = (sum(kind["total"] for kind in some) for some in (kinds, hidden))
    mapped = sum(kind["placed"] for kind in kinds) - sum(kind["placed"] for kind in hidden)
    left_out = (
        f"{total - withheld - mapped:,} have no usable position, "
        f"and {withheld:,} are sexual or child-related, which stay off maps"
    )
    if mapped < FEWEST_OFFENSES:
        raise DataError(
            f"hotspots needs at least {FEWEST_OFFENSES} records to map, "
            f"and has {mapped} of {total:,}: {left_out}."
        )
    conditions = ["true"]
    for column in ("offense_type", "description"):
        if names := sorted({kind[column] for kind in hidden if is_sensitive(kind[column])}):
            conditions.append(f"({column} IS NULL OR {column} NOT IN ({', '.join(map(literal, names))}))")
    return " AND ".join(conditions), f"Mapped {mapped:,} of {total:,}: {left_out}."


def count_on_grid(offenses: Offenses, mappable: str, given: int | None) -> Grid:
    """Counts offenses by cell, at the given resolution or else the finest that the data can fill."""
    for resolution in [given] if given else AUTOMATIC_RESOLUTIONS:
        located = locate(offenses.query, POSITIONS.format(table="offenses", condition=mappable), resolution)
        counts = located.by_cell()
        if given or (len(counts) <= MOST_CELLS and not hexagons.mostly_isolated(set(counts))):
            break
    occupied = set(counts)
    if offenses.filters:
        # One type, or one month, is compared with the whole of the city or of the chosen districts.
        districts = Filters(districts=offenses.filters.districts).condition()
        everywhere = POSITIONS.format(table="city_offenses", condition=districts)
        occupied.update(locate(offenses.query_city, everywhere, resolution).cells.tolist())
    if len(occupied) > MOST_CELLS:
        raise DataError(
            f"The records fill {len(occupied):,} cells at resolution {resolution}, and hotspots tests "
            f"at most {MOST_CELLS:,}. Try --resolution {resolution - 1}, or one --district."
        )
    area = hexagons.study_area(occupied)
    if len(area) < FEWEST_CELLS:
        raise DataError(
            f"The records cover {len(area)} cells at resolution {resolution}, and hotspots needs "
            f"{FEWEST_CELLS} to compare. Add records from a wider area, or try a higher --resolution."
        )
    return Grid(located, counts, located.district_by_cell(), area)
