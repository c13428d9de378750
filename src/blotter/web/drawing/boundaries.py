"""District outlines from a GeoJSON file."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from blotter.arguments import Place
from blotter.crime.statistics import Floats
from blotter.errors import UsageError

NAME_PROPERTIES = ("district", "precinct", "name")


@dataclass(frozen=True)
class Outline:
    rings: list[Floats]  # of longitude and latitude
    properties: dict[str, Any]


def read_outlines(path: Place) -> list[Outline]:
    try:
        content = json.loads(Path(path).read_bytes())
        features = content.get("features", [content])
        outlines = [
            Outline(_rings(each.get("geometry", each)), dict(each.get("properties") or {}))
            for each in features
        ]
    except OSError as error:
        raise UsageError(f"Cannot read the boundaries {path}: {error.strerror}.") from error
    except (ValueError, TypeError, AttributeError, LookupError) as error:
        raise UsageError(f"{path} is not GeoJSON ({error}). Export the boundaries as GeoJSON.") from error
    outlines = [outline for outline in outlines if outline.rings]
    if not outlines:
        raise UsageError(f"{path} holds no polygon. Give a GeoJSON file with one for each district.")
    if not all((np.abs(ring) <= (180, 90)).all() for outline in outlines for ring in outline.rings):
        raise UsageError(
            f"The coordinates in {path} are not longitude and latitude. Export it as WGS 84 (EPSG:4326)."
        )
    return outlines


def names_of(outlines: list[Outline], districts: Collection[str]) -> list[str]:
    """Each outline's district name, in the city's spelling.

    It comes from the property that matches the most districts.
    """

    def normalized(value: object) -> str:
        return str(value).strip().casefold().lstrip("0")

    spelled = {normalized(district): district for district in districts}

    def score(name: str) -> tuple[int, bool]:
        values = {normalized(outline.properties.get(name)) for outline in outlines}
        return len(values & spelled.keys()), name.lower() in NAME_PROPERTIES

    best = max(outlines[0].properties, key=score, default="")
    values = (outline.properties.get(best) if any(score(best)) else None for outline in outlines)
    return ["" if value is None else spelled.get(normalized(value), str(value)) for value in values]


def _rings(geometry: dict[str, Any] | None) -> list[Floats]:
    if not geometry or geometry["type"] not in ("Polygon", "MultiPolygon"):
        return []
    polygons = [geometry["coordinates"]] if geometry["type"] == "Polygon" else geometry["coordinates"]
    rings = (ring for polygon in polygons for ring in polygon if len(ring) > 2)
    return [np.array([(point[0], point[1]) for point in ring], float) for ring in rings]
