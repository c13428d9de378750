"""Stores written by each release still open, whole, and take more. Never regenerate these fixtures.

format-1/job.duckdb.gz has read four made-up messages and the file FIRST_FILE; city.duckdb.gz holds
2,000 records of the synthetic city.
"""

import gzip
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pytest

import blotter
from blotter.store.store import Store

FORMAT_1 = Path(__file__).with_name("format-1")
FIRST_FILE = "kind,moment,amount\nb,2024-01-02 09:00,10\n"


@pytest.fixture
def unpacked(tmp_path):
    def unpack(name):
        (tmp_path / name).write_bytes(gzip.decompress((FORMAT_1 / f"{name}.gz").read_bytes()))
        return tmp_path / name

    return unpack


def test_a_jobs_store_resumes(unpacked, tmp_path):
    store = unpacked("job.duckdb")
    (tmp_path / "again.csv").write_text(FIRST_FILE)
    (tmp_path / "more.csv").write_text("kind,moment,amount\na,2024-01-01 23:00,5\n")
    result = blotter.run(FORMAT_1 / "job.toml", [tmp_path / "again.csv", tmp_path / "more.csv"], store=store)
    assert [tuple(row.values()) for row in result["folded"].to_pylist()] == [
        ("first", datetime(2024, 1, 1), 3, 3.0),
        ("second", datetime(2024, 1, 2), 1, 10.0),
    ]
    assert result["kept"].to_pylist() == [{"middle": 4.0}]
    assert str(result.ledger) == "6 records read: 4 used, 1 rejected, 1 skipped"
    with Store(store) as opened:
        assert opened.progress.bookmarks["fixture"].offsets == {0: 2, 1: 2}
        assert opened.rejects()["raw"].to_pylist() == [b"broken"]


def test_a_citys_store_answers_and_takes_a_reclassification(unpacked):
    store = unpacked("city.duckdb")
    report = blotter.districts(store)
    assert (report.ledger.read, report.ledger.used, sum(report.table["crimes_total"].to_pylist())) == (
        2000,
        1995,
        1987,
    )
    [held] = blotter.query("FROM offenses ORDER BY offense_id LIMIT 1", store).table.to_pylist()
    incident, code = held["offense_id"].split("-")
    later = {
        "INCIDENT_NUMBER": incident,
        "OFFENSE_CODE": code,
        "OFFENSE_DESCRIPTION": "OTHER",
        "OCCURRED_ON_DATE": "2024-01-01",
    }
    changes = blotter.load(pa.Table.from_pylist([later]), store=store)
    assert changes["reclassified"].to_pylist() == [
        {"was": held["offense_type"], "now": "OTHER", "offenses": 1}
    ]
