"""No output replaces anything that a run reads, keeps or writes."""

import os
from pathlib import Path

import pyarrow.csv
import pytest
from feeds import send, write_job

import blotter
from blotter.sinks.files import replacing


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    for name in ("data/in.csv", "kinds.csv", "total.parquet"):
        Path(name).write_text("n\n1\n")
    os.link("data/in.csv", "link.csv")
    results = {"total": "SELECT sum(n) FROM events", "data": "SELECT n FROM events"}
    write_job(tmp_path, {"n": "integer"}, results, top="[lookups.kinds]\npath = 'kinds.csv'")
    blotter.run("job.toml", "data/in.csv", store="other.json")


def contents():
    return {
        path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.name != "store.json"
    }


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ("data/in.csv", {"output": "link.csv"}, "is an input"),
        ("data/in.csv", {"output": "kinds.csv"}, "is the lookup kinds"),
        ("data/in.csv", {"summary": "job.toml"}, "is the job file"),
        ("data/in.csv", {"progress": "data/../data/in.csv"}, "is an input"),
        ("data/in.csv", {"output": "other.json"}, "is a store"),
        ("data/in.csv", {"store": "store.json", "rejects": "store.json"}, "is the store"),
        ("data/in.csv", {"store": "store.json", "summary": "store.json.wal"}, "is the store"),
        ("data/in.csv", {"output": "both.csv", "rejects": "both.csv"}, "written by --rejects"),
        ("data/in.csv", {"output": ["out", "out/total.parquet"]}, "written by -o"),
        ("data/in.csv", {"output": ".", "store": "store.json"}, "holds in.csv, which is an input"),
        ("total.parquet", {"output": "."}, "is an input"),
        ("data", {"output": "data/out"}, "lies in the input folder"),
    ],
)
def test_a_clash_is_refused_before_anything_is_written(given, options, message):
    before = contents()
    with pytest.raises(blotter.UsageError, match=message):
        blotter.run("job.toml", given, **options)
    assert contents() == before


def test_an_analysis_spares_its_store_and_its_codes():
    pyarrow.csv.write_csv(blotter.synthetic_offenses(500), "districts.csv")
    Path("codes.csv").write_text("CODE,NAME\n1,ARSON\n")
    blotter.load("districts.csv", store="city.duckdb")
    with pytest.raises(blotter.UsageError, match="is the store"):
        blotter.districts("city.duckdb", summary="city.duckdb")
    with pytest.raises(blotter.UsageError, match="is the table of offense codes"):
        blotter.districts("districts.csv", codes="codes.csv", output="codes.csv")
    with pytest.raises(blotter.UsageError, match="is an input"):
        blotter.report("districts.csv", output="page.html", rejects="districts.csv")
    assert blotter.districts("city.duckdb").ledger.read == 500


@pytest.mark.parametrize("option", ["output", "rejects"])
def test_an_output_is_never_the_input_topic_under_any_name(topic, option):
    send(topic, [{"n": 1}])
    with pytest.raises(blotter.UsageError, match="is an input"):
        blotter.run("job.toml", topic, **{option: topic.replace("127.0.0.1", "localhost")})


@pytest.mark.parametrize("store", [None, "store.json"])
def test_a_place_that_cannot_be_written_is_named(store):
    with pytest.raises(blotter.DataError, match=r"Cannot write .*kinds.csv is not a folder"):
        blotter.run("job.toml", "data/in.csv", output="kinds.csv/out/", store=store)


def test_two_writers_of_one_file_do_not_mix():
    with replacing(Path("one.csv")) as first, replacing(Path("one.csv")) as second:
        first.write(b"the longer one")
        second.write(b"short")
    assert Path("one.csv").read_text() == "the longer one"


def test_two_results_cannot_share_a_new_topic_under_two_names(topic):
    with pytest.raises(blotter.UsageError, match="is written by -o"):
        outputs = [topic, topic.replace("127.0.0.1", "localhost")]
        blotter.run("job.toml", "data/in.csv", result=["total", "data"], output=outputs)
