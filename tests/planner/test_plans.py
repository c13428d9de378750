"""Each query gets its plan, its key and its window, and a stream gives it the answer of a file."""

import os
import random
import tomllib
from collections import Counter
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest
from feeds import assert_same_rows
from queries import EVENTS, FIELDS, KINDS, random_query, random_records

import blotter
from blotter import sql
from blotter.planner.binder import Binder
from blotter.planner.checks import check_query
from blotter.planner.keys import row_key
from blotter.planner.planner import plan_query
from blotter.planner.syntax import means_the_same
from blotter.planner.windows import find_window
from blotter.store import states

CASES = tomllib.loads(Path(__file__).with_name("plans.toml").read_text())
GENERATED = 10_000 if os.environ.get("BLOTTER_TEST_QUERIES") == "long" else 300
PER_JOB = 50
KEYS = {"events": ["id"], "kinds": ["kind"]}


def checked(query):
    return check_query("The query", query, Binder({"events": EVENTS, "kinds": KINDS.schema}))


def plain(query, events):
    return sql.with_whole_numbers(sql.evaluate(query, events=events, kinds=KINDS))


def assert_as_plain_sql(queries, events, chance, store):
    """Runs the queries over the records at once, and over a store that gets them in pieces and is reopened."""
    results = {f"q{number}": query for number, query in enumerate(queries)}
    job = {"source": {"fields": FIELDS}, "lookups": {"kinds": {"key": "kind"}}, "results": results}
    options = {"lookup": {"kinds": KINDS}}
    from_file = blotter.run(job, events, **options)
    cuts = [0, *sorted(chance.sample(range(1, len(events)), 3)), len(events)]
    pieces = [events[start:end] for start, end in pairwise(cuts)]
    chance.shuffle(pieces)
    first, second = (blotter.run(job, some, store=store, **options) for some in (pieces[:1], pieces[1:]))
    for name, query in results.items():
        expected, streamed = plain(query, events), second[name].to_pylist()
        if not plan_query(checked(query)).has_whole:
            streamed += first[name].to_pylist()
        try:
            assert from_file[name].column_names == second[name].column_names == expected.column_names
            assert_same_rows(from_file[name].to_pylist(), expected.to_pylist())
            assert_same_rows(streamed, expected.to_pylist())
        except AssertionError as difference:
            raise AssertionError(query) from difference


@pytest.mark.parametrize(("kind", "query"), [(kind, query) for kind in CASES for query in CASES[kind]])
def test_each_query_gets_its_plan(kind, query):
    assert plan_query(checked(query)).kind == kind


def test_the_listed_queries_give_the_answer_of_plain_sql_through_merges(tmp_path, monkeypatch):
    monkeypatch.setattr(states, "SPARE_BATCHES", 0)
    monkeypatch.setattr(states, "SPARE_ROWS", 0)
    chance = random.Random(0)
    queries = [query for listed in CASES.values() for query in listed]
    assert_as_plain_sql(queries, random_records(chance), chance, tmp_path / "store")


@pytest.mark.parametrize("seed", range(GENERATED // PER_JOB))
def test_generated_queries_give_the_answer_of_plain_sql(tmp_path, seed, record_property):
    chance = random.Random(seed)
    events, queries = random_records(chance), []
    while len(queries) < PER_JOB:
        query = random_query(chance)
        try:
            answer, parsed = plain(query, events), checked(query)
        except (duckdb.Error, blotter.UsageError):
            continue
        queries.append(query)
        if (key := row_key(parsed, KEYS)) is not None:
            assert len(set(map(repr, answer.select(key).to_pylist()))) == len(answer), query
        if (window := find_window(parsed, "at")) and window.column:
            first = window.first_open(datetime(2024, 1, 2, 7))
            needed = sql.evaluate(
                f"FROM e WHERE (({window.latest('e.at')}) < ?) IS NOT TRUE", [first], e=events
            )
            held = f"FROM rows WHERE ({sql.identifier(window.column)} < ?) IS NOT TRUE"
            before, after = (
                sql.evaluate(held, [first], rows=rows) for rows in (answer, plain(query, needed))
            )
            assert sorted(map(repr, before.to_pylist())) == sorted(map(repr, after.to_pylist())), query
    kinds = Counter(plan_query(checked(query)).kind for query in queries)
    record_property("plans", dict(kinds))
    assert kinds["fold"] and kinds["pass"], "the rewrites were not exercised"
    assert_as_plain_sql(queries, events, chance, tmp_path / "store")


@pytest.mark.parametrize(
    ("query", "key"),
    [
        ("SELECT count(*) AS c, kind AS k, n FROM events GROUP BY n, kind", ["n", "k"]),
        ("SELECT kind, median(n) FROM events GROUP BY ALL ORDER BY 2 LIMIT 1", ["kind"]),
        ("WITH t AS (SELECT kind, count(*) AS c FROM events GROUP BY 1) SELECT c, kind AS k FROM t", ["k"]),
        ("SELECT count(DISTINCT n) FROM events", []),
        ("SELECT upper(kind), count(*) FROM events GROUP BY kind", None),
        ("SELECT kind, unnest([min(n), max(n)]) FROM events GROUP BY kind", None),
        ("SELECT kind, count(*) FROM events GROUP BY ROLLUP (kind)", None),
        ("SELECT id, label FROM events e LEFT JOIN kinds k ON k.kind = e.kind", ["id"]),
        ("SELECT id, label FROM events, kinds", None),
        ("SELECT * REPLACE (n AS id) FROM events", None),
        ("SELECT kind FROM events", None),
    ],
)
def test_a_result_is_keyed_by_its_groups_or_by_the_sources_key(query, key):
    assert row_key(checked(query), KEYS) == key


@pytest.mark.parametrize(
    ("query", "window"),
    [
        ('SELECT "at"::DATE AS day, median(n) FROM events GROUP BY ALL', "day"),
        ("SELECT date_trunc('hour', \"at\" - INTERVAL 30 MINUTE) AS h, count(*) FROM events GROUP BY h", "h"),
        (
            'SELECT d, max(c) FROM (SELECT "at"::DATE AS d, kind, count(*) AS c FROM events GROUP BY ALL) GROUP BY d',
            "d",
        ),
        ('SELECT "at"::DATE AS d, id FROM events QUALIFY rank() OVER (PARTITION BY d ORDER BY n) = 1', "d"),
        ('SELECT DISTINCT "at"::DATE AS d, kind FROM events', "d"),
        ('SELECT "at"::DATE AS d, count(*) FROM events GROUP BY d ORDER BY 2 LIMIT 3', None),
        ('SELECT "at"::DATE AS d, sum(count(*)) OVER (ORDER BY d) FROM events GROUP BY d', None),
        ('SELECT "at", lag("at") OVER (PARTITION BY kind ORDER BY "at") FROM events', None),
        ('SELECT min("at") AS first, count(*) FROM events GROUP BY kind', None),
        ('SELECT ("at" + INTERVAL 1 MONTH)::DATE AS d, count(*) FROM events GROUP BY d', None),
        (
            'SELECT "at"::DATE AS d, count(*) FROM events WHERE n > (SELECT avg(n) FROM events) GROUP BY d',
            None,
        ),
    ],
)
def test_a_window_is_found_only_where_no_row_depends_on_another_window(query, window):
    found = find_window(checked(query), "at")
    assert (found and found.column) == window


@pytest.mark.parametrize(
    ("other", "is_same"),
    [
        ("select  N from EVENTS /* all */ where KIND='a'", True),
        ("SELECT n FROM events WHERE kind = 'A'", False),
        ("SELECT n FROM events -- WHERE kind = 'a'", False),
        ("SELECT n FROM events --\nWHERE kind = 'a'", True),
    ],
)
def test_spacing_comments_and_the_case_of_names_change_no_meaning(other, is_same):
    assert means_the_same("SELECT n FROM events WHERE kind = 'a'", other) == is_same


def test_sliding_windows_hold_a_moment_from_their_start_until_just_before_their_end():
    moments = pa.table({"moment": [datetime(2024, 1, 1, 12, 5), datetime(2024, 1, 1, 12, 9, 59), None]})
    starts = sql.evaluate(
        "SELECT sliding_windows(moment, INTERVAL 10 MINUTE, INTERVAL 5 MINUTE) FROM moments", moments=moments
    )
    assert starts[0].to_pylist() == [*[[datetime(2024, 1, 1, 12, 5), datetime(2024, 1, 1, 12, 0)]] * 2, None]
