"""The geometry of the hot-spot map, in the Web Mercator projection that map tiles use."""

import json
import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa

from blotter.arguments import Place
from blotter.crime.statistics import Floats
from blotter.errors import UsageError
from blotter.web.drawing.boundaries import Outline, names_of, read_outlines
from blotter.web.drawing.sheets import Shading

WIDTH, TALLEST, MARGIN = 1400, 1300, 50
EQUATOR_METERS = 40_075_017
MOST_BADGES, MOST_LABELS = 10, 40
TILE_ADDRESS = re.compile(r"(https?://[\w.-]+(?::\d+)?)/(?=.*\{z\})(?=.*\{x\})(?=.*\{y\})\S+", re.ASCII)


@dataclass(frozen=True)
class Basemap:
    """The district outlines and map tiles that are drawn under the cells."""

    outlines: list[Outline] = field(default_factory=list)
    tiles: str | None = None
    credit: str | None = None

    @classmethod
    def of(cls, boundaries: Place | None, tiles: str | None = None, credit: str | None = None) -> "Basemap":
        if tiles is not None and not TILE_ADDRESS.fullmatch(tiles):
            raise UsageError("--tiles needs an address such as https://tiles.example.org/{z}/{x}/{y}.png.")
        return cls([] if boundaries is None else read_outlines(boundaries), tiles, credit)

    @property
    def tile_origin(self) -> str | None:
        found = TILE_ADDRESS.fullmatch(self.tiles or "")
        return found[1] if found else None


class Map:
    """The shapes and labels of a hot-spot map.

    `cells` needs at least one row, from `hotspot_report(for_map=True)`.
    """

    width, lift = WIDTH, 36

    def __init__(
        self, cells: pa.Table, spots: pa.Table, basemap: Basemap, districts: Collection[str]
    ) -> None:
        self._cells = cells.sort_by("hot").to_pylist()  # hot ones are drawn last, so their edges show
        self._spots = spots[:MOST_BADGES].to_pylist()
        self._basemap, self._districts = basemap, districts
        self._corners = [
            _mercator(json.loads(cell["geometry"])["coordinates"][0][:-1]) for cell in self._cells
        ]
        self.shading = Shading.geometric(cells["count"].to_pylist(), 5)

        # A few cells far from the rest, or outlines of somewhere else, must not shrink the city to a dot.
        centers = np.array([corners[0] for corners in self._corners])
        low, high = np.quantile(centers, [0.05, 0.95], axis=0, method="nearest")
        reach = max(3 * float((high - low).max()), 30_000 / EQUATOR_METERS)

        def is_near(points: Floats) -> bool:
            return bool(((points[0] >= low - reach) & (points[0] <= high + reach)).all())

        rings = [_mercator(ring) for outline in basemap.outlines for ring in outline.rings]
        self.cells_beyond = sum(not is_near(corners) for corners in self._corners)
        self.outlines_are_elsewhere = bool(rings) and not any(map(is_near, rings))
        points = np.concatenate(list(filter(is_near, [*self._corners, *rings])))
        size = np.maximum(np.ptp(points, axis=0), 3000 / EQUATOR_METERS)
        self._scale = float(min((np.array([WIDTH, TALLEST]) - 2 * MARGIN) / size))
        self.height = round(size[1] * self._scale) + 3 * MARGIN
        middle = (points.min(axis=0) + points.max(axis=0)) / 2
        self._origin = middle - np.array([WIDTH, self.height - MARGIN]) / 2 / self._scale
        self.is_tiled = bool(basemap.tiles)
        self.credit = basemap.credit if basemap.tiles else None

    def hexagons(self) -> Iterator[tuple[dict[str, Any], str]]:
        return zip(self._cells, (_path(self._place(corners)) for corners in self._corners), strict=True)

    def outlines(self) -> list[str]:
        return ["".join(map(_path, self._rings(outline))) for outline in self._basemap.outlines]

    def badges(self) -> list[tuple[int, int, int]]:
        """Each spot's number and where to draw it: above and to the right, so as not to cover the spot."""
        places = {spot["spot"]: self._at(spot) for spot in reversed(self._spots)}
        return [(number, x + self.lift, y - self.lift) for number, (x, y) in places.items()]

    def labels(self) -> list[tuple[str, int, int]]:
        """Each district's name and where to draw it: in its outline, or with none amid its cells."""
        places: dict[str, Floats] = {}
        if outlines := self._basemap.outlines:
            for name, outline in zip(names_of(outlines, self._districts), outlines, strict=True):
                places[name] = _centroid(max(self._rings(outline), key=lambda ring: abs(_cross(ring).sum())))
        elif len(self._districts) <= MOST_LABELS:
            for name in self._districts:
                if own := [self._at(cell) for cell in self._cells if cell["district"] == name]:
                    places[name] = np.median(own, axis=0)
        taken, labels = [np.array(badge[1:]) for badge in self.badges()], []
        for name, place in places.items() if len(places) <= MOST_LABELS else ():
            clearance = np.array([30 + 8 * len(name), 38])
            choices = (place + np.array([0, shift]) for shift in (0, 42, -42, 84, -84))
            free = next(
                (at for at in choices if not any((abs(at - it) < clearance).all() for it in taken)), None
            )
            if name and free is not None:
                taken.append(free)
                labels.append((name, int(free[0]), int(free[1])))
        return labels

    def ruler(self) -> tuple[int, str]:
        """The scale bar's length on the map, and the round distance that it stands for."""
        meters_per_unit = EQUATOR_METERS * math.cos(math.radians(self._cells[-1]["lat"])) / self._scale
        most = meters_per_unit * WIDTH / 5
        unit = 10 ** math.floor(math.log10(most))
        meters = next(unit * factor for factor in (5, 2, 1) if unit * factor <= most)
        return round(meters / meters_per_unit), f"{meters / 1000:g} km" if meters >= 1000 else f"{meters} m"

    def tiles(self) -> Iterator[tuple[str, float, float, float]]:
        """Each map tile's address, corner and size."""
        if not (address := self._basemap.tiles):
            return
        zoom = min(max(round(math.log2(self._scale / 400)), 0), 18)
        count, size = 2**zoom, self._scale / 2**zoom
        first = np.floor(self._origin * count).astype(int)
        last = np.floor((self._origin + np.array([WIDTH, self.height]) / self._scale) * count).astype(int)
        for x, y in product(range(first[0], last[0] + 1), range(first[1], last[1] + 1)):
            left, top = (np.array([x, y]) / count - self._origin) * self._scale
            filled = address.replace("{z}", str(zoom)).replace("{x}", str(x)).replace("{y}", str(y))
            yield filled, round(left, 1), round(top, 1), round(size + 0.5, 1)

    def _place(self, points: Floats) -> Floats:
        placed: Floats = np.rint((points - self._origin) * self._scale)
        return placed

    def _rings(self, outline: Outline) -> list[Floats]:
        # Coastlines have far more points than a page can show.
        return [self._place(_mercator(ring)) // 2 * 2 for ring in outline.rings]

    def _at(self, row: dict[str, Any]) -> tuple[int, int]:
        [(x, y)] = self._place(_mercator([(row["lng"], row["lat"])]))
        return int(x), int(y)


def _mercator(positions: Any) -> Floats:
    """Projects longitude and latitude onto a square of side 1."""
    lng, lat = np.asarray(positions, float).T
    return np.column_stack(
        [lng / 360 + 0.5, 0.5 - np.arcsinh(np.tan(np.radians(lat.clip(-85, 85)))) / math.tau]
    )


def _path(points: Floats) -> str:
    steps = np.diff(points, axis=0).astype(int)
    moves = " ".join(map(str, steps[steps.any(axis=1)].ravel().tolist()))
    return f"M{points[0, 0]:.0f} {points[0, 1]:.0f}l{moves}z" if moves else ""


def _cross(ring: Floats) -> Floats:
    products: Floats = ring[:-1, 0] * ring[1:, 1] - ring[1:, 0] * ring[:-1, 1]
    return products


def _centroid(ring: Floats) -> Floats:
    weights = _cross(ring)
    center: Floats = weights @ (ring[:-1] + ring[1:]) / (3 * weights.sum()) if weights.sum() else ring[0]
    return center
