"""A job gives the same results, ledger and rejects by every route, on both engines."""

import json
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet
import pytest
from feeds import assert_same_rows, read_jsonl, send
from support import blotter as command

import blotter
from blotter.jobs.job import bundled_jobs

SALE = "1/{0}/09 6:17,P,{0}200,Visa,N,C,S,{1},1/2/09 6:00,1/2/09 6:08,51.5,-1.1"
CALL = '{{"original_crime_type_name": "{1}", "call_date_time": "2018-12-31T0{0}:57", "disposition": "22"}}'
KEYED = """
source = { key = ["id"], fields = { id = "text", status = "text", rowid = "integer" } }
[results]
by_status = "SELECT status, count(*) AS calls, median(rowid) AS middle FROM events GROUP BY ALL"
current = "SELECT id, status FROM events"
"""
RECORDS = {
    "lines": ["one", "two", "two", " "],
    "sales": [*(SALE.format(day, "AB"[day % 2]) for day in range(1, 6)), SALE.format("x", "A")],
    "sf-calls": [
        *(CALL.format(hour // 2, "AB"[hour % 2]) for hour in range(6)),
        '{"call_date_time": "soon"}',
    ],
    "ticks": ["A;20240310 023001;1.5;10", "A;20240310 023000;2.5;5", "B;20240310 023004;2.5;5", "broken"],
    "keyed": [
        *(
            json.dumps({"id": key, "status": "ab"[n % 2], "rowid": n})
            for n, key in enumerate(["1", "2", " ", "1", " "])
        ),
        '{"rowid": 1.5}',
    ],
}


def as_json(rows):
    return json.loads(json.dumps(rows, default=str))


def served(job, given, **options):
    """Returns the rows that the dashboard has once its input is read."""
    stop, ready = threading.Event(), []
    with ThreadPoolExecutor(1) as pool:
        is_ready = threading.Event()
        serving = pool.submit(
            blotter.serve,
            given,
            job=job,
            port=0,
            stop=stop,
            on_ready=lambda url: (ready.append(url), is_ready.set()),
            **options,
        )
        serving.add_done_callback(lambda _: is_ready.set())
        try:
            assert is_ready.wait(240) and (ready or serving.result())
            views = json.load(urllib.request.urlopen(ready[0].rstrip("/") + "/index.json"))
        finally:
            stop.set()
    tables = (view["tables"] for path, view in views.items() if path.startswith("results/"))
    return {name: rows for each in tables for name, rows in each.items()}


@pytest.mark.parametrize("name", RECORDS)
def test_every_route_gives_the_same_answer(name, tmp_path, topic, engine):
    assert RECORDS.keys() >= bundled_jobs().keys()
    job, file = name, tmp_path / "records.txt"
    if name == "keyed":
        (job := tmp_path / "keyed.toml").write_text(KEYED)
    file.write_text("\n".join(RECORDS[name]) + "\n")
    send(topic, RECORDS[name])

    def by_library(given, **options):
        tables = blotter.run(job, given, until_end=True, **options).tables
        return {name: as_json(table.to_pylist()) for name, table in tables.items()}

    def by_command(given, summary, rejects, **_):
        command("run", job, given, "-o", tmp_path / "out", "--summary", summary, "--rejects", rejects)
        return {
            path.stem: as_json(pyarrow.parquet.read_table(path).to_pylist())
            for path in (tmp_path / "out").iterdir()
        }

    routes = {
        "command": lambda **options: by_command(file, **options),
        "files": lambda **options: by_library(file, **options),
        "a file twice": lambda **options: by_library([file, file], **options),
        "files with a store": lambda **options: by_library(file, store=tmp_path / "store", **options),
        "topic": lambda **options: by_library(topic, max_batch=3, **options),
        "serve": lambda **options: served(job, topic, until_end=True, **options),
    }
    outcomes = {}
    for route, run in routes.items():
        summary, rejects = tmp_path / f"{route}.json", tmp_path / f"{route}.jsonl"
        tables = run(summary=summary, rejects=rejects, **engine)
        rejected = [(each["reason"], each["raw"]) for each in read_jsonl(rejects)]
        outcomes[route] = (tables, json.loads(summary.read_text()), rejected)
    expected, summary, rejected = outcomes.pop("command")
    assert summary["read"] == len(RECORDS[name]) > summary["used"]
    for route, (tables, *accounts) in outcomes.items():
        assert (tables.keys(), accounts) == (expected.keys(), [summary, rejected]), route
        for result, rows in expected.items():
            assert_same_rows(tables[result], rows)
