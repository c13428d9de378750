"""Executors reading files: the embedded engine's answer, ledger and rejects, however a file is cut."""

import gzip
import json
from contextlib import closing

import pyarrow.parquet
import pytest
from feeds import assert_same_rows, read_jsonl, write_job
from hypothesis import given, settings
from hypothesis import strategies as st

import blotter
from blotter.engines import open_engine
from blotter.engines.spark import pieces
from blotter.formats.parser import RecordMapping
from blotter.jobs.source import Field, SourceSpec
from blotter.sources.files import expand
from blotter.sources.reader import read_files, read_span
from blotter.sources.splitting import split
from blotter.tools import synthetic

FIELDS = {"id": "integer", "note": "text", "day": "date"}
LINES = [
    b"1,plain,2024-01-02\n",
    b'2,"two\nlines",2024-01-02\r\n',
    b'3,"a,b\n4,looks like a record,2024-01-02\n\n",2024-01-02\n',
    b'5,"stray,2024-01-02\n',
    b'6,5" blade,2024-01-02\r',
    b"7,caf\xe9,2024-01-02\n",
    b"short\n",
    b"\n",
    b"id,note,day\n",
]


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(LINES), min_size=4), st.integers(15, 90), st.sampled_from(["delimited", "text"])
)
def test_spans_read_apart_give_what_the_whole_file_gives(tmp_path_factory, lines, size, format):
    path = tmp_path_factory.mktemp("spans") / "input.csv"
    path.write_bytes(b"\xef\xbb\xbfid,note,day\n" + (LINES[0] * 9 + LINES[5] + b"".join(lines))[:-1])
    fields = (
        {name: Field(kind) for name, kind in FIELDS.items()} if format == "delimited" else {"line": Field()}
    )
    [file], mapping = expand(path), RecordMapping(SourceSpec(fields, format))
    spans = split(file, file, mapping.source, size, lambda calls: [call() for call in calls])
    assert len(spans) > 1
    apart = [parsed for span in spans for parsed in read_span(file, span, mapping, 0, 0)]
    [whole] = read_files([file], mapping)
    assert [row for parsed in apart for row in parsed.events.to_pylist()] == whole.events.to_pylist()
    assert [row for parsed in apart for row in parsed.rejects.to_pylist()] == whole.rejects.to_pylist()


@pytest.mark.parametrize("with_store", [False, True])
def test_a_file_cut_among_executors_gives_the_same_rows_ledger_and_rejects(tmp_path, monkeypatch, with_store):
    for name in ("SMALLEST_PIECE", "LARGEST_PIECE"):
        monkeypatch.setattr(pieces, name, 4000)
    # Only the start of the file shows that days come first; each id returns, and one note spans a cut.
    rows = [
        f'{n % 150},"note\n{n}",{13 if n < 30 else 1}/02/2024\n' + "bad\n" * (n % 97 == 0) for n in range(400)
    ]
    rows.insert(100, '900,"' + "long\n" * 600 + '",13/02/2024\n')
    (tmp_path / "input.csv").write_text("id,note,day\n" + "".join(rows))
    (tmp_path / "later.csv.gz").write_bytes(gzip.compress(b"day,note,id\n2024-03-01,latest,7\n"))
    job = write_job(tmp_path, FIELDS, {"all": "SELECT * FROM events ORDER BY id"}, "key = ['id']")
    outcomes = []
    for engine in ("duckdb", "spark"):
        rejects, store = tmp_path / f"{engine}.jsonl", tmp_path / f"{engine}.duckdb" if with_store else None
        inputs = [tmp_path / "input.csv", tmp_path / "later.csv.gz"]
        result = blotter.run(job, inputs, engine=engine, rejects=rejects, store=store)
        outcomes.append((result.table, result.ledger, read_jsonl(rejects)))
    assert outcomes[1] == outcomes[0]
    assert (result.ledger.used, result.ledger.replaced, result.ledger.rejected) == (151, 251, 5)


def test_an_executors_refusal_and_warning_reach_the_user_as_they_are(tmp_path, caplog):
    job = write_job(tmp_path, FIELDS, {"all": "SELECT * FROM events"})
    (tmp_path / "cut.json").write_text('[{"id": 1, "note": "a", "day": "2024-01-02"},')
    (tmp_path / "unclear.csv").write_text("id,note,day\n1,a,01/02/2024\n")
    with pytest.raises(blotter.DataError, match=r"unclear.csv, line 2: day could be read two ways"):
        blotter.run(job, [tmp_path / "cut.json", tmp_path / "unclear.csv"], engine="spark")
    assert "cut.json ends before its closing bracket" in caplog.text


def test_hadoop_addresses_serve_as_inputs_and_outputs(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.csv").write_text("id,note,day\n1,a,2024-01-02\nbad\n")
    (tmp_path / "in/b.csv.gz").write_bytes(gzip.compress(b"id,note,day\n2,b,2024-01-02\n"))
    job = write_job(
        tmp_path, FIELDS, {"total": "SELECT sum(id) AS n FROM events", "ids": "SELECT id FROM events"}
    )
    there = f"file://{tmp_path}"
    places = {
        "output": f"{there}/out",
        "summary": f"{there}/summary.json",
        "rejects": f"{there}/rejects.jsonl",
    }
    for given_as in ("in/a*", "in"):
        blotter.run(job, f"{there}/{given_as}", engine="spark", store=tmp_path / "store", **places)
    assert pyarrow.parquet.read_table(tmp_path / "out/total.parquet").to_pylist() == [{"n": 3}]
    assert pyarrow.parquet.read_table(tmp_path / "out/ids")["id"].to_pylist() == [1, 2]
    assert not list((tmp_path / "out").rglob(".*"))
    assert json.loads((tmp_path / "summary.json").read_text())["read"] == 3
    assert [each["line"] for each in read_jsonl(tmp_path / "rejects.jsonl")] == [3]
    with pytest.raises(blotter.UsageError, match="is an input"):
        blotter.run(job, f"{there}/in/a.csv", engine="spark", output=f"{there}/in/a.csv")
    with closing(open_engine("spark")) as engine, pytest.raises(blotter.DataError, match="There is no file"):
        engine.expand([f"{there}/missing.csv"])


@pytest.fixture(scope="module")
def city(tmp_path_factory):
    path = tmp_path_factory.mktemp("city") / "offenses.parquet"
    pyarrow.parquet.write_table(synthetic.offenses(6000), path)
    return path


@pytest.mark.parametrize(
    "name", ["districts", "compstat", "trend", "alerts", "hotspots", "clock", "audit", "query"]
)
def test_each_analysis_gives_the_embedded_answer(city, name):
    sql = ["SELECT district, median(hour(occurred_at)) AS hour FROM offenses GROUP BY ALL ORDER BY ALL"]
    arguments = [*(sql if name == "query" else ()), city]
    options = {"from_": "2023", "type": "larceny"} if name == "clock" else {}
    expected, found = (
        getattr(blotter, name)(*arguments, engine=each, **options) for each in ("duckdb", "spark")
    )
    assert (found.ledger, found.notes) == (expected.ledger, expected.notes)
    for table in expected.tables:
        assert_same_rows(found[table].to_pylist(), expected[table].to_pylist(), ordered=True)


def test_the_tutorials_report_keeps_its_faults_on_both_engines(tmp_path, request):
    job = request.config.rootpath / "examples" / "boston-tutorial.toml"
    (tmp_path / "codes.csv").write_text("CODE,NAME\n1,ARSON\n2,THEFT - BICYCLE\n2,THEFT - BIKE\n")
    rows = ["00001,A1,1,42,-71"] * 3 + ["2,A1,1,42,-71", "2,A1,2,-1,-1", "2,,2,42,-71"]
    (tmp_path / "crime.csv").write_text("\n".join(["OFFENSE_CODE,DISTRICT,MONTH,Lat,Long", *rows]))
    expected = {
        "DISTRICT": "A1",
        "crimes_total": 5,
        "crimes_monthly": 2.5,  # halfway between months of 4 and 1
        "frequent_crime_types": "THEFT, ARSON",
    }
    for engine in ("duckdb", "spark"):
        result = blotter.run(
            job, tmp_path / "crime.csv", lookup={"offense_codes": tmp_path / "codes.csv"}, engine=engine
        )
        assert_same_rows(result.table.to_pylist(), [expected | {"lat": 33.4, "lng": -57.0}])
