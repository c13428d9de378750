"""Counting positions by H3 cell exactly, in SQL, without fetching every position.

Three families of parallel lines cut the hexagons into six triangles each. Over a city those lines
are smooth, so a polynomial fitted to h3's own cell centers tells the engine which triangle a position
is in. The engine counts by triangle, and h3 names the cell of each. Positions so near a line that the
fit could misplace them, or beyond the fitted area, come back as they are.

On 10 million distinct positions, this is about eight times as fast as a vectorized H3 library.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product, repeat

import h3.api.basic_int as h3
import numpy as np
import pyarrow as pa
from h3 import H3BaseException

from blotter.crime.statistics import Floats, Integers

Query = Callable[[str], pa.Table]

FITTED_DEGREES = 0.5
POWERS = [(y, x) for y, x in product(range(4), repeat=2) if y + x <= 3]
METERS_IN_DEGREE = 111_000

TILES = """
SELECT count(*) AS offenses, min(lat) AS south, max(lat) AS north, min(lng) AS west, max(lng) AS east
FROM ({positions}) AS positions
GROUP BY floor(lat * 10), floor(lng * 10)
"""
PLACED = """
SELECT lat, lng, district,
       floor(u) * 200000 + floor(v) * 2 + (floor(u + v) - floor(u) - floor(v)) AS triangle,
       abs(y) > 1 OR abs(x) > 1 OR abs(u - floor(u) - 5e-1) > {safe} OR abs(v - floor(v) - 5e-1) > {safe}
           OR abs(u + v - floor(u + v) - 5e-1) > {safe} AS doubtful
FROM (
    SELECT lat, lng, district, y, x, {u} AS u, {v} AS v
    FROM (SELECT lat, lng, district, {y} AS y, {x} AS x FROM ({positions}) AS positions) AS scaled
) AS projected
"""
PIECES = """
SELECT triangle, coalesce(exact_lat, avg(lat)) AS lat, coalesce(exact_lng, avg(lng)) AS lng,
       count(*) AS offenses, district
FROM (
    SELECT triangle, lat, lng, district,
           CASE WHEN doubtful THEN lat END AS exact_lat, CASE WHEN doubtful THEN lng END AS exact_lng
    FROM ({placed}) AS placed
) AS keyed
GROUP BY triangle, exact_lat, exact_lng, district
"""
REPEATED_POINTS = """
SELECT lat, lng, count(*) AS offenses
FROM ({placed}) AS placed
WHERE triangle IN ({triangles})
GROUP BY lat, lng
HAVING count(*) > {more_than}
"""


@dataclass(frozen=True)
class Located:
    """Offenses in pieces, each of which lies within one cell, one triangle and one district."""

    cells: Integers
    offenses: Floats
    triangles: Floats
    districts: list[str | None]
    resolution: int
    placed: str

    def by_cell(self) -> dict[int, int]:
        cells, positions = np.unique(self.cells, return_inverse=True)
        counts = np.bincount(positions, self.offenses).astype(int)
        return dict(zip(cells.tolist(), counts.tolist(), strict=True))

    def district_by_cell(self) -> dict[int, str | None]:
        """The district that most of each cell's offenses name; of equals, the first by name."""
        totals: Counter[tuple[str, int]] = Counter()
        for district, cell, count in zip(
            self.districts, self.cells.tolist(), self.offenses.tolist(), strict=True
        ):
            if district:
                totals[district, cell] += count
        return {
            cell: district for district, cell in sorted(sorted(totals, reverse=True), key=totals.__getitem__)
        }

    def busiest_points(self, query: Query, more_than: dict[int, float]) -> dict[int, int]:
        """For the cells where one position holds more than the number given, how many it holds."""
        # A point is never fuller than its triangle, which spares most maps a second reading.
        thresholds = np.array([more_than.get(cell, np.inf) for cell in self.cells.tolist()])
        triangle_of = np.unique(self.triangles, return_inverse=True)[1]
        candidates = np.bincount(triangle_of, self.offenses)[triangle_of] > thresholds
        if not candidates.any():
            return {}
        triangles = ", ".join(map(_double, np.unique(self.triangles[candidates])))
        lowest = int(thresholds[candidates].min())
        points = query(REPEATED_POINTS.format(placed=self.placed, triangles=triangles, more_than=lowest))
        found = sorted(zip(points["offenses"].to_pylist(), _cells(points, self.resolution), strict=True))
        return {cell: count for count, cell in found if count > more_than.get(cell, np.inf)}


def locate(query: Query, positions: str, resolution: int) -> Located:
    """Counts the rows of `positions` by cell.

    It is a SELECT of lat, lng and district, with at least one row and no NULL position.
    """
    tiles = query(TILES.format(positions=positions)).to_pylist()
    placed = PLACED.format(positions=positions, **_fit(*_main_area(tiles), resolution))
    pieces = query(PIECES.format(placed=placed))
    offenses, triangles = (np.array(pieces[name].to_pylist(), float) for name in ("offenses", "triangle"))
    districts = pieces["district"].to_pylist()
    return Located(np.array(_cells(pieces, resolution)), offenses, triangles, districts, resolution, placed)


def _cells(points: pa.Table, resolution: int) -> list[int]:
    return list(
        map(h3.latlng_to_cell, points["lat"].to_pylist(), points["lng"].to_pylist(), repeat(resolution))
    )


def _main_area(tiles: list[dict[str, float]]) -> tuple[Floats, Floats]:
    """The center and half size, in degrees, of the tiles around the busiest."""
    corners = np.array([[(tile["south"], tile["west"]), (tile["north"], tile["east"])] for tile in tiles])
    busiest = corners[np.argmax([tile["offenses"] for tile in tiles]), 0]
    near = corners[(np.abs(corners[:, 0] - busiest) <= FITTED_DEGREES).all(axis=1)]
    low, high = near.min(axis=(0, 1)), near.max(axis=(0, 1))
    return (low + high) / 2, (high - low) / 2


def _fit(center: Floats, half: Floats, resolution: int) -> dict[str, str]:
    """SQL for coordinates u and v such that cell borders lie where u, v or u + v is whole."""
    cell_size = h3.average_hexagon_edge_length(resolution, "m") / METERS_IN_DEGREE
    half = half + 5 * cell_size / np.array([1, max(np.cos(np.radians(center[0])), 0.1)])
    y, x = (
        f"({name} - {_double(c)}) / {_double(h)}"
        for name, c, h in zip(("lat", "lng"), center, half, strict=True)
    )
    # The samples reach past the fitted area, so that its rim is checked too.
    samples = center + half * np.array(list(product(np.linspace(-1.3, 1.3, 15), repeat=2)))
    cells = [h3.latlng_to_cell(lat, lng, resolution) for lat, lng in samples.tolist()]
    try:
        steps = np.array([h3.cell_to_local_ij(cells[len(cells) // 2], cell) for cell in cells])
    except H3BaseException:
        # The grid has no flat coordinates around its twelve pentagons: every position is doubtful.
        return {"y": y, "x": x, "u": "0e0", "v": "0e0", "safe": "-1"}
    lines = (steps - steps[len(cells) // 2]) @ np.array([[2, -1], [-1, 2]])
    scaled = (np.array([h3.cell_to_latlng(cell) for cell in cells]) - center) / half
    terms = np.prod(scaled[:, None, :] ** np.array(POWERS), axis=2)
    weights = np.linalg.lstsq(terms, lines)[0]
    tolerance = 1e-5 + 8 * np.abs(terms @ weights - lines).max()
    u, v = (_polynomial(dict(zip(POWERS, column, strict=True))) for column in weights.T)
    return {"y": y, "x": x, "u": u, "v": v, "safe": _double(0.5 - tolerance)}


def _polynomial(weights: dict[tuple[int, int], float]) -> str:
    def horner(variable: str, factors: list[str]) -> str:
        return "(" + f" + {variable} * (".join(factors) + ")" * len(factors)

    return horner("y", [horner("x", [_double(weights[y, x]) for x in range(4 - y)]) for y in range(4)])


def _double(number: float) -> str:
    """A SQL literal with an exponent, so that both engines read it as a double and not a decimal."""
    return f"({number:.17e})"
