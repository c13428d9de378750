"""SQL on Spark gives DuckDB's answer, or is refused by name."""

from contextlib import closing

import duckdb
import pytest
from feeds import assert_same_rows, write_job
from spark_cases import CASES, EVENTS, NAMES, PAGE, TRANSLATOR, page, selects

import blotter
from blotter.engines import open_engine
from blotter.engines.spark.translation.rules import DELEGATED, SIGNATURES
from blotter.formats.parser import RecordMapping
from blotter.jobs.source import ARROW_TYPES, Field, SourceSpec


@pytest.fixture(scope="module")
def datasets():
    kinds = {kind: name for name, kind in ARROW_TYPES.items()}
    mapping = RecordMapping(SourceSpec({column.name: Field(kinds[column.type]) for column in EVENTS.schema}))
    with closing(open_engine("duckdb")) as embedded, closing(open_engine("spark")) as spark:
        yield [
            engine.load(engine.expand([EVENTS]), mapping, EVENTS.column_names, {"names": NAMES}, None)
            for engine in (embedded, spark)
        ]


@pytest.mark.parametrize(("cases", "query"), [pytest.param(*rest, id=topic) for topic, *rest in selects()])
def test_functions_agree_on_edge_values(datasets, cases, query):
    expected, found = (dataset.query(query).sort_by("id") for dataset in datasets)
    assert found.schema == expected.schema
    assert len(expected) >= 8 or "empty" in expected["id"].to_pylist()
    differing = {}
    for case, ours, theirs in zip(cases, found.columns[1:], expected.columns[1:], strict=True):
        pairs = zip(ours.to_pylist(), theirs.to_pylist(), strict=True)
        if wrong := [pair for pair in pairs if not same(*pair)]:
            differing[case] = wrong
    assert differing == {}


def same(ours, theirs):
    return ours == (
        pytest.approx(theirs, rel=1e-9, abs=0, nan_ok=True) if isinstance(theirs, float) else theirs
    )


@pytest.mark.parametrize("name", CASES["queries"])
def test_queries_agree(datasets, name):
    expected, found = (dataset.query(CASES["queries"][name]) for dataset in datasets)
    assert found.schema == expected.schema
    assert len(expected)
    assert_same_rows(found.to_pylist(), expected.to_pylist(), ordered="ORDER" in name or "LIMIT" in name)


@pytest.mark.parametrize("name", CASES["failures"])
def test_what_fails_on_one_engine_fails_on_the_other(datasets, name):
    for dataset in datasets:
        with pytest.raises(duckdb.Error) as failure:
            dataset.query(CASES["failures"][name])
        assert "\tat " not in str(failure.value)


@pytest.mark.parametrize("name", CASES["refused"])
def test_unproven_sql_is_refused_by_name(name):
    with pytest.raises(blotter.UsageError) as refusal:
        TRANSLATOR.translate("The result", CASES["refused"][name], {})
    assert f"The result uses {name}" in str(refusal.value)


@pytest.mark.parametrize("given", ["missing.csv", "kafka://127.0.0.1:9/unread"])
def test_a_job_is_refused_before_its_files_or_topic_are_read(tmp_path, given):
    job = write_job(tmp_path, {"s": "text"}, {"some": "SELECT any_value(s) AS s FROM events"})
    with pytest.raises(blotter.UsageError, match=r"The result some uses any_value\(\)"):
        blotter.run(job, given, engine="spark")


def test_nothing_is_allowed_without_a_case():
    queries = [*(query for _, _, query in selects()), *CASES["queries"].values()]
    proven = {rule for query in queries for rule in TRANSLATOR.translate("A case", query, {}).rules}
    assert {*DELEGATED, *SIGNATURES} - proven == set()


def test_the_docs_list_the_cases():
    assert PAGE.read_text() == page(), "run: python tests/spark_cases.py"
