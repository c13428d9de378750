"""A stream's result is the batch answer, whatever the order, partitioning, batch sizes and restarts."""

import json
import tomllib
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from feeds import assert_same_rows, write_job
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import blotter
from blotter import sql
from blotter.engines.duckdb import DuckDBEngine
from blotter.engines.reducer import Reducer
from blotter.formats.parser import Parser
from blotter.runner.prepared import PreparedJob
from blotter.store import folds
from blotter.store.store import Store
from blotter.values.batch import Records

CASES = tomllib.loads(Path(__file__).with_name("plans.toml").read_text())
QUERIES = {
    f"{kind}{number}": query for kind, queries in CASES.items() for number, query in enumerate(queries)
}
FIELDS = {"id": "integer", "kind": "text", "at": "timestamp", "price": "double", "n": "integer"}
KINDS = pa.table({"kind": ["a", "b", "z"], "label": ["first", "second", "unused"]})

RECORDS = st.fixed_dictionaries(
    {
        "id": st.none() | st.integers(0, 5),
        "kind": st.sampled_from(["a", "b", "c", None]),
        "at": st.none()
        | st.sampled_from([0, 4, 5, 9, 30, 40_000_000]).map(
            lambda m: datetime(2024, 1, 1) + timedelta(minutes=m)
        ),
        "price": st.none() | st.integers(1, 9999).map(lambda cents: cents / 100),
        "n": st.none() | st.integers(-3, 3),
    }
)


def prepare(folder, queries, source=""):
    job = write_job(folder, FIELDS, queries, source, top='[lookups.kinds]\nkey = "kind"')
    return job, PreparedJob(job, {"kinds": KINDS}, DuckDBEngine())


def test_each_query_gets_its_plan(tmp_path):
    with Store() as store:
        plans = prepare(tmp_path, QUERIES)[1].work_for(store).definition.plans
    assert [QUERIES[plan.name] for plan in plans if not plan.name.startswith(plan.kind)] == []


@settings(max_examples=12, phases=[Phase.generate])  # shrinking would take many minutes
@given(st.data(), st.lists(RECORDS, min_size=4, max_size=25), st.booleans())
def test_a_stream_gives_the_answer_of_the_file_and_of_plain_sql(tmp_path_factory, data, records, keyed):
    folder = tmp_path_factory.mktemp("stream")
    job, prepared = prepare(folder, QUERIES, 'key = ["id"]' if keyed else "")
    messages = [json.dumps(record, default=str).encode() for record in records] + [b"not JSON"]
    # Message times follow the file's order; arrival does not.
    arrival = np.array(data.draw(st.permutations(range(len(messages)))))
    partitions = np.array(
        data.draw(st.lists(st.integers(0, 2), min_size=len(arrival), max_size=len(arrival)))
    )
    cuts = sorted(data.draw(st.sets(st.integers(1, len(arrival) - 1), min_size=1, max_size=4)))

    passed, store = {}, None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(folds, "SPARE_BATCHES", 0)
        patch.setattr(folds, "SPARE_ROWS", data.draw(st.sampled_from([0, 1000])))
        for rows in np.split(arrival, cuts):
            if store is None or data.draw(st.booleans(), label="restart"):
                if store:
                    store.close()
                store = Store(folder / "store")
                work = prepared.work_for(store)
            raw = Records(pa.array(messages).take(rows), rows, partitions[rows], times=rows)
            batch = Reducer(work).reduce(Parser(work.mapping, "test").parse(raw))
            with store.transaction():
                store.add(batch)
                if data.draw(st.booleans(), label="publish"):
                    store.settle()
            for name, table in batch.reduced.items():
                passed.setdefault(name, []).extend(table.select(range(table.num_columns - 2)).to_pylist())
    with store:
        with store.transaction(counts=False):
            store.settle()
        streamed = {
            p.name: passed[p.name] if p.kind == "pass" else store.result(p).to_pylist()
            for p in work.definition.plans
        }

    (folder / "input.jsonl").write_bytes(b"\n".join(messages))
    from_file = blotter.run(job, folder / "input.jsonl", lookup={"kinds": KINDS})
    latest = {
        (record["id"] if keyed and record["id"] is not None else -1 - place): record
        for place, record in enumerate(records)
    }
    events = pa.Table.from_pylist(list(latest.values()), prepared.mapping.schema)
    assert store.progress.ledger == from_file.ledger
    assert (from_file.ledger.used, from_file.ledger.read) == (len(latest), len(messages))
    for name, query in QUERIES.items():
        expected = sql.with_whole_numbers(sql.evaluate(query, events=events, kinds=KINDS)).to_pylist()
        assert_same_rows(streamed[name], expected)
        assert_same_rows(from_file[name].to_pylist(), expected)


def test_sliding_windows_hold_a_moment_from_their_start_until_just_before_their_end():
    moments = pa.table({"moment": [datetime(2024, 1, 1, 12, 5), datetime(2024, 1, 1, 12, 9, 59), None]})
    starts = sql.evaluate(
        "SELECT sliding_windows(moment, INTERVAL 10 MINUTE, INTERVAL 5 MINUTE) FROM moments", moments=moments
    )
    assert starts[0].to_pylist() == [*[[datetime(2024, 1, 1, 12, 5), datetime(2024, 1, 1, 12, 0)]] * 2, None]
