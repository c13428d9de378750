from collections import Counter

import duckdb
import h3.api.basic_int as h3
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blotter.crime.spatial import hexagons
from blotter.crime.spatial.locating import locate
from blotter.sql import evaluate

POSITIONS = "SELECT lat, lng, 'North' AS district FROM points"


def querying(points):
    connection = duckdb.connect()
    connection.register("points", pa.table({"lat": points[:, 0], "lng": points[:, 1]}))
    return lambda sql: connection.sql(sql).to_arrow_table()


def scatter(lat, lng, reach, count=3000):
    return np.random.default_rng(1).uniform(-reach, reach, (count, 2)) + np.array([lat, lng])


def assert_counted_as_h3_does(points, resolution):
    located = locate(querying(points), POSITIONS, resolution)
    assert located.by_cell() == Counter(h3.latlng_to_cell(*point, resolution) for point in points.tolist())
    return located


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.floats(-85, 85), st.floats(-178, 178), st.sampled_from([0, 0.003, 0.2, 2]), st.integers(5, 12))
def test_counts_are_exact_anywhere(lat, lng, reach, resolution):
    assert_counted_as_h3_does(scatter(lat, lng, reach), resolution)


@pytest.mark.parametrize("shift", [0, 0.03, 0.06, 0.08])
@pytest.mark.parametrize("along", [0, 0.5], ids=["pentagon", "seam"])
def test_counts_are_exact_where_the_grid_bends(along, shift):
    corners = np.radians([h3.cell_to_latlng(cell) for cell in h3.get_pentagons(9)[:2]]).T
    ends = np.array(
        [np.cos(corners[0]) * np.cos(corners[1]), np.cos(corners[0]) * np.sin(corners[1]), np.sin(corners[0])]
    )
    x, y, z = ends @ [1 - along, along]
    lat, lng = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
    assert len(h3.get_icosahedron_faces(h3.latlng_to_cell(lat, lng, 9))) > 1
    assert_counted_as_h3_does(scatter(lat + shift, lng, 0.05), 9)


def test_positions_on_cell_borders_and_far_away_are_counted_exactly():
    cells = h3.grid_disk(h3.latlng_to_cell(42.3, -71.1, 9), 6)
    vertices = [vertex for cell in cells for vertex in h3.cell_to_boundary(cell)]
    assert_counted_as_h3_does(np.array([*vertices, (-33.9, 151.2), (89.9, -179.9)]), 9)


def test_the_engine_returns_a_few_rows_a_cell_however_many_positions_there_are():
    located = assert_counted_as_h3_does(scatter(42.3, -71.1, 0.02, 60_000), 9)
    assert len(located.cells) < 7 * len(located.by_cell())


def test_a_repeated_point_is_counted_apart_from_its_surroundings():
    query = querying(np.vstack([scatter(42.3, -71.1, 0.01), [(42.301, -71.101)] * 200]))
    located = locate(query, POSITIONS, 9)
    bars = dict.fromkeys(located.by_cell(), 5)
    assert located.busiest_points(query, bars) == {h3.latlng_to_cell(42.301, -71.101, 9): 200}


def test_the_study_area_takes_in_quiet_blocks_but_not_a_lake_or_the_outskirts():
    center = h3.latlng_to_cell(42.3, -71.1, 9)
    land = set(h3.grid_disk(center, 15)) - set(h3.grid_disk(center, 5))
    quiet = set(h3.grid_disk(h3.grid_ring(center, 10)[0], 1))
    assert hexagons.study_area(land - quiet) == sorted(land)


def test_a_few_stray_records_do_not_name_a_cell():
    points = pa.table(
        {"lat": [42.35] * 9, "lng": [-71.08] * 9, "district": ["A1", "Z9", *["D4"] * 3, *[None] * 4]}
    )
    located = locate(lambda query: evaluate(query, points=points), "SELECT lat, lng, district FROM points", 9)
    assert list(located.district_by_cell().values()) == ["D4"]
