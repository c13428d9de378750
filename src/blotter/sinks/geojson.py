"""A table as GeoJSON."""

import json
from typing import IO

import pyarrow as pa

from blotter.errors import UsageError
from blotter.sinks import text


def write_features(table: pa.Table, file: IO[bytes]) -> None:
    """Writes each row as a feature: its `geometry` column if there is one (GeoJSON text), else its position."""
    names, notes = table.column_names, json.dumps(text.notes_of(table))
    if "geometry" in names:
        shapes = [shape and json.loads(shape) for shape in table["geometry"].to_pylist()]
        table = table.drop_columns("geometry")
    elif pair := next(
        (pair for pair in (["lng", "lat"], ["longitude", "latitude"]) if set(pair) <= set(names)), None
    ):
        points = zip(*(table[name].to_pylist() for name in pair), strict=True)
        shapes = [None if None in point else {"type": "Point", "coordinates": point} for point in points]
    else:
        raise UsageError(
            "GeoJSON needs the columns lat and lng (or latitude and longitude), and the result lacks them."
        )
    features = (
        f'{{"type": "Feature", "geometry": {json.dumps(shape)}, "properties": {properties}}}'
        for shape, properties in zip(shapes, text.json_rows(table).to_pylist(), strict=True)
    )
    opening = f'{{"type": "FeatureCollection", "notes": {notes}, "features": [\n'
    file.write((opening + ",\n".join(features) + "\n]}\n").encode())
