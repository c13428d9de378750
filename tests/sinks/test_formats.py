"""Every format holds the same rows, and users' text stays text."""

import csv
import json
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

import blotter
from blotter.sinks.files import replacing, write_file
from blotter.sinks.text import aligned_text, csv_text
from blotter.sql import evaluate

HOSTILE = ["=1+1", "@SUM(A1)", "-2+3", "+cmd|x", "'; DROP TABLE events", "<script>", "[red]x", "\x1b[2J"]
TABLE = pa.table(
    {"=name": HOSTILE, "n": range(-4, 4), "at": [datetime(2024, 1, 2, 3, 4)] * 8, "x": [0.5, None] * 4}
)


def test_json_and_parquet_are_exact(tmp_path):
    for name in ("t.json", "t.jsonl", "t.parquet"):
        write_file(TABLE, tmp_path / name)
    expected = json.loads(json.dumps(TABLE.to_pylist(), default=str))
    assert json.loads((tmp_path / "t.json").read_text()) == expected
    assert list(map(json.loads, (tmp_path / "t.jsonl").read_text().splitlines())) == expected
    assert pyarrow.parquet.read_table(tmp_path / "t.parquet") == TABLE


def test_a_sheet_holds_text_as_text_and_numbers_as_numbers(tmp_path):
    write_file(TABLE.append_column("id", pa.array([2**62] * 8)), tmp_path / "t.xlsx")
    header, *rows = (
        CalamineWorkbook.from_path(tmp_path / "t.xlsx")
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    assert header[0] == "=name"
    assert [row[0] for row in rows[:-1]] == HOSTILE[:-1]
    assert rows[0][1:] == [-4, datetime(2024, 1, 2, 3, 4), 0.5, str(2**62)]


def test_a_date_that_a_sheet_cannot_hold_is_text(tmp_path):
    days = "SELECT d::DATE AS day, d::TIMESTAMP AS time FROM unnest(['infinity', '1850-01-02', '2024-01-02']) AS t(d)"
    write_file(evaluate(days), tmp_path / "t.xlsx")
    sheet = CalamineWorkbook.from_path(tmp_path / "t.xlsx").get_sheet_by_index(0, load_merged_cells=False)
    assert sheet.to_python()[1:3] == [["infinity", "infinity"], ["1850-01-02", "1850-01-02 00:00:00"]]
    assert not isinstance(sheet.to_python()[3][0], str)


def test_csv_marks_formulas_as_text_and_leaves_numbers_alone():
    header, *rows = csv.reader("".join(csv_text(TABLE)).splitlines())
    assert header[0] == "'=name"
    assert [row[0] for row in rows] == ["'" + text for text in HOSTILE[:4]] + HOSTILE[4:]
    assert rows[0][1] == "-4"


def test_a_table_for_the_terminal_has_no_escapes():
    shown = "".join(aligned_text(TABLE.rename_columns(["\x1b]0;title", "n", "at", "x"])))
    assert "\x1b" not in shown
    assert "\\x1b[2J" in shown


@given(st.lists(st.text('a,"\n\r é', max_size=5).map("x".__add__), min_size=1))
def test_csv_can_be_read_back(values):
    text = "".join(csv_text(pa.table({"value": values, "n": range(len(values))})))
    assert [row["value"] for row in csv.DictReader(text.splitlines(keepends=True))] == values


def test_geojson_has_a_point_for_each_position(tmp_path):
    write_file(
        pa.table({"name": ["a", "b"], "lat": [42.0, None], "lng": [-71.0, None]}), tmp_path / "t.geojson"
    )
    features = json.loads((tmp_path / "t.geojson").read_text())["features"]
    assert [each["geometry"] for each in features] == [{"type": "Point", "coordinates": [-71, 42]}, None]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(blotter.DataError, match="No space"), replacing(tmp_path / "t.csv") as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("t.csv", "old")]


def test_doubles_line_up_and_extremes_stay_short():
    shown = "".join(aligned_text(pa.table({"x": [1.5, 2.25, None, 1e308, float("nan")]})))
    assert shown.split() == ["x", "1.50", "2.25", "1e+308", "nan"]
