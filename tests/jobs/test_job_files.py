"""A wrong job gets one message that points at the fault; lookups never multiply or lose rows."""

import pyarrow as pa
import pytest
from feeds import send, write_job

import blotter
from blotter.jobs.job import load_job

EVENTS = pa.table({"code": ["1", "2", "x"]})


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELEC 1", "not valid SQL"),
        ("SELECT cod FROM events", 'cod.*Candidate bindings: "code"'),
        ("SELECT * FROM event", "reads event.*Did you mean events"),
        ("SELECT 1; SELECT 2", "one SELECT"),
        ("COPY events TO 'leak.csv'", "one SELECT"),
        ("SELECT * FROM read_csv('secrets.csv')", r"uses read_csv\(\)"),
        ("SELECT * FROM 'secrets.csv'", "reads secrets.csv"),
        ("SELECT * FROM information_schema.tables", "reads tables"),
        ("SELECT now() FROM events", r"uses now\(\)"),
        ("SELECT t.age() FROM (SELECT code::TIMESTAMP AS t FROM events)", r"uses age\(\)"),
        ("FROM (WITH duckdb_databases AS (SELECT 1) SELECT 2), duckdb_databases", "reads duckdb_databases"),
        ("WITH duckdb_tables AS (FROM duckdb_tables) FROM duckdb_tables", "reads duckdb_tables"),
        ("WITH RECURSIVE _rejects AS (FROM _rejects UNION FROM _rejects) FROM _rejects", "reads _rejects"),
        ("SELECT current_date FROM events", "uses current_date"),
        ("SELECT * FROM events WHERE random() < 0.5", r"uses random\(\)"),
        ("SELECT * FROM events USING SAMPLE 1", "random sample"),
        ("SELECT code, code FROM events", "two columns called code"),
    ],
)
def test_sql_that_is_wrong_or_reaches_outside_is_refused(tmp_path, query, message):
    with pytest.raises(blotter.UsageError, match=f"The result bad .*{message}"):
        blotter.run(write_job(tmp_path, {"code": "text"}, {"bad": query}), EVENTS)


@pytest.mark.parametrize(
    ("fields", "source", "top", "message"),
    [
        ({"code": "txt"}, "", "", "source.fields.code.type is 'txt'"),
        ({"code": "text"}, "delimeter = ';'", "", "source.delimeter is not a setting"),
        ({"code": "text"}, "timezone = 'Boston'", "", "Boston is not a time zone"),
        ({"code": "text"}, "key = 'id'", "", "the key names id"),
        ({"code": "text"}, "", "trigger = 'soon'", "'soon' is not a duration"),
        ({"code": "text"}, "", "retention = '7d'", "needs a timestamp field"),
        ({"code": "text"}, "", "trigger = ", "not valid TOML.*line 1"),
        ({"code": "text"}, "", "[outputs.o]\nto = 'o.csv'\nresult = 'al'", "Did you mean all"),
        ({"code": "text"}, "", "[outputs.o]\nto = 'o.csv'\nkey = 'cod'", "key of outputs.o names cod"),
        ({"code": "text"}, "", "[lookups.names]", "--lookup names=FILE"),
        ({"code": '{ type = "date", format = "%Q" }'}, "", "", "%Q"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, fields, source, top, message):
    with pytest.raises(blotter.UsageError, match=message):
        blotter.run(write_job(tmp_path, fields, {"all": "FROM events"}, source, top), EVENTS)


def test_a_lookup_neither_multiplies_nor_loses_rows(tmp_path, engine):
    (tmp_path / "names.csv").write_text("Code;Name\n1;one\n1;one\n2;two\n2;deux\n")
    results = {"named": "SELECT code, name FROM events LEFT JOIN names USING (code) ORDER BY code"}
    lookup = '[lookups.names]\npath = "names.csv"\nkey = "code"\n'
    with pytest.raises(blotter.DataError, match="different rows for code 2"):
        blotter.run(write_job(tmp_path, {"code": "text"}, results, top=lookup), EVENTS, **engine)
    result = blotter.run(
        write_job(tmp_path, {"code": "text"}, results, top=lookup + 'keep = "first"'), EVENTS, **engine
    )
    assert result.table[1].to_pylist() == ["one", "two", None]


def test_every_bundled_job_is_listed_and_runs(tmp_path):
    samples = {
        "lines": "one\ntwo",
        "sales": "1/2/09 6:17,P,1200,Visa,N,C,S,France,1/2/09 6:00,1/2/09 6:08,51.5,-1.1",
        "sf-calls": '{"original_crime_type_name": "Noise", "call_date_time": "2018-12-31T23:57", "disposition": "22"}',
        "ticks": "A;20240101 120001;1.5;10",
    }
    assert blotter.list_jobs()["job"].to_pylist() == list(samples)
    for job, text in samples.items():
        (tmp_path / job).write_text(text)
        assert len(blotter.run(job, tmp_path / job).table) == len(text.splitlines())


@pytest.mark.parametrize(
    ("sample", "types"),
    [
        (
            "Order;When (local);Code;Price\n1;13/01/2024 10:00;007;1,5\n2;14/01/2024 11:00;008;2,25\n",
            ["integer", "timestamp", "text", "double"],
        ),
        ("A;20240101 120001;1.5;10\nB;20240101 120002;2.5;20\n", ["text", "timestamp", "double", "integer"]),
        ('{"Kind": "a", "ok": true}\n{"Kind": "b", "ok": false}\n', ["text", "boolean"]),
        ("Just some words\nand some more\n", ["text"]),
    ],
)
@pytest.mark.parametrize("through_kafka", [False, True])
def test_a_drafted_job_runs_on_its_sample(tmp_path, topic, sample, types, through_kafka):
    (tmp_path / "sample").write_text(sample)
    if through_kafka:
        send(topic, sample.splitlines(), partitions=2)
    given = topic if through_kafka else tmp_path / "sample"
    job = blotter.new(str(tmp_path / "mine"), given)
    assert [field.type for field in load_job(job).source.fields.values()] == types
    assert blotter.run(job, given, until_end=True).ledger.used == 2
    with pytest.raises(blotter.UsageError, match="File exists"):
        blotter.new(str(job), given)
