"""Stores and outputs through failures: nothing is lost, counted twice or silently started afresh."""

import os
import subprocess

import duckdb
import pyarrow.parquet
import pytest
from feeds import following, receive, send, wait_until, write_job
from support import COMMAND
from support import blotter as command

import blotter
from blotter.sinks.parts import PartsSink

FIELDS = {"n": "integer", "kind": "text"}
RESULTS = {"total": "SELECT sum(n) AS total FROM events", "rows": "SELECT n FROM events"}


@pytest.fixture
def job(tmp_path):
    return write_job(tmp_path, FIELDS, RESULTS)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store.duckdb"


def numbers(*values):
    return [{"n": value} for value in values]


def passed(folder):
    return sorted(pyarrow.parquet.read_table(folder / "rows")["n"].to_pylist())


def test_a_file_counts_once_under_any_name(job, store, tmp_path, engine):
    for name, text in {
        "a.csv": "n,kind\n1,x\n",
        "copy.csv": "n,kind\n1,x\n",
        "b.csv": "n,kind\n2,x\n",
    }.items():
        (tmp_path / name).write_text(text)
        result = blotter.run(job, tmp_path / name, store=store, output=tmp_path / "out", **engine)
    assert (result.table["total"].to_pylist(), result.ledger.read) == ([3], 2)
    assert passed(tmp_path / "out") == [1, 2]
    assert blotter.run(job, store).table["total"].to_pylist() == [3]


def test_a_file_with_too_many_rejects_leaves_the_store_as_it_was(job, store, tmp_path):
    (tmp_path / "bad.csv").write_text("n,kind\n1,x\n" + "x,x\n" * 11)
    with pytest.raises(blotter.DataError, match="Too many"):
        blotter.run(job, tmp_path / "bad.csv", store=store, output=tmp_path / "out")
    assert (
        blotter.run(
            job, tmp_path / "bad.csv", store=store, output=tmp_path / "out", max_rejects=11
        ).ledger.read
        == 12
    )
    assert passed(tmp_path / "out") == [1]


@pytest.mark.parametrize("step", ["stage", "commit"])
def test_an_output_that_fails_stops_the_run_and_the_next_one_makes_it_whole(
    job, store, topic, tmp_path, step
):
    send(topic, numbers(1, 2, 4))
    options = {"store": store, "output": tmp_path / "out", "until_end": True, "max_batch": 1}
    real = getattr(PartsSink, step)

    def fail_on_the_second_part(parts, *arguments):
        if len(list((tmp_path / "out/rows").iterdir())) == (1 if step == "stage" else 2):
            raise OSError(28, "No space left on device")
        real(parts, *arguments)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(blotter.DataError, match="No space left"):
        patch.setattr(PartsSink, step, fail_on_the_second_part)
        blotter.run(job, topic, **options)
    assert passed(tmp_path / "out") == [1]
    blotter.run(job, topic, **options)
    assert passed(tmp_path / "out") == [1, 2, 4]
    assert pyarrow.parquet.read_table(tmp_path / "out/total.parquet").to_pylist() == [{"total": 7}]


@pytest.mark.parametrize("measure", ["sum", "median"])
def test_an_error_in_the_sql_names_result_and_offsets_and_commits_nothing(store, topic, tmp_path, measure):
    job = write_job(tmp_path, FIELDS, {"cast": f"SELECT {measure}(kind::INTEGER) AS value FROM events"})
    send(topic, [{"kind": "5"}])
    blotter.run(job, topic, store=store, until_end=True)
    send(topic, [{"kind": "five"}])
    with pytest.raises(blotter.DataError, match=r"The result cast failed on .*partition 0.*offset.*five"):
        blotter.run(job, topic, store=store, until_end=True)
    assert blotter.run(job, store).table["value"].to_pylist() == [5]


def test_a_second_job_on_one_store_is_refused_with_the_holder(job, store, topic):
    send(topic, numbers(1))
    with following(job, topic, store=store) as (shown, run):
        wait_until(lambda: shown, run)
        with pytest.raises(blotter.DataError, match="in use by this process"):
            blotter.run(job, topic, store=store)
        second = command("run", job, topic, "--store", store, "--until-end", check=False)
    assert (second.returncode, "is in use by" in second.stderr, "PID" in second.stderr) == (1, True, True)


def test_a_changed_job_or_lookup_is_refused_and_a_reformatted_one_is_not(store, tmp_path):
    (tmp_path / "input.csv").write_text("n,kind\n1,x\n")
    (tmp_path / "kinds.csv").write_text("kind\nx\n")

    def run(query):
        job = write_job(tmp_path, FIELDS, {"total": query}, top="[lookups.kinds]\npath = 'kinds.csv'")
        return blotter.run(job, tmp_path / "input.csv", store=store)

    run("SELECT sum(n) FROM events")
    assert run("select  SUM(n) -- WHERE n > 5\nFROM Events -- WHERE n > 5").ledger.read == 1
    with pytest.raises(blotter.DataError, match="the result total changed"):
        run("select  SUM(n) -- WHERE n > 5\nFROM Events --\nWHERE n > 5")
    with pytest.raises(blotter.DataError, match="the result total changed"):
        run("SELECT max(n) FROM events")
    (tmp_path / "kinds.csv").write_text("kind\ny\n")
    with pytest.raises(blotter.DataError, match="the lookup kinds changed"):
        run("SELECT sum(n) FROM events")


def test_a_folder_with_another_stores_parts_is_refused(job, topic, tmp_path):
    send(topic, numbers(1))
    blotter.run(job, topic, store=tmp_path / "one", output=tmp_path / "out", until_end=True)
    with pytest.raises(blotter.DataError, match="parts from another store"):
        blotter.run(job, topic, store=tmp_path / "other", output=tmp_path / "out", until_end=True)


@pytest.mark.parametrize("damage", ["emptied", "cut", "overwritten", "foreign", "newer"])
def test_a_damaged_or_foreign_store_is_refused_and_left_alone(job, store, tmp_path, damage):
    (tmp_path / "input.csv").write_text("n,kind\n1,x\n")
    blotter.run(job, tmp_path / "input.csv", store=store)
    whole = store.read_bytes()
    if damage in ("foreign", "newer"):
        with duckdb.connect(store) as database:
            database.execute("DROP TABLE _store" if damage == "foreign" else "UPDATE _store SET format = 99")
    else:
        store.write_bytes(
            {"emptied": b"", "cut": whole[:20_000], "overwritten": whole[:13_000] + b"x" * len(whole)}[damage]
        )
    before = store.read_bytes()
    with pytest.raises(blotter.DataError, match=r"damaged|not a Blotter store|format 99"):
        blotter.run(job, tmp_path / "input.csv", store=store)
    assert store.read_bytes() == before


def test_one_file_holds_every_row_across_runs(job, store, topic, tmp_path):
    for value in (1, 2):
        send(topic, numbers(value))
        blotter.run(job, topic, store=store, result="rows", output=tmp_path / "rows.csv", until_end=True)
    assert (tmp_path / "rows.csv").read_text() == "n\n1\n2\n"


def test_rows_and_rejects_go_to_topics_keyed_by_their_position(job, topic):
    send(topic, ['{"n": 5}', "broken", '{"n": 6}'])
    blotter.run(job, topic, result="rows", output=topic + "-rows", rejects=topic + "-rejects", until_end=True)
    assert [(key["offset"], row) for key, row in receive(topic + "-rows")] == [(0, {"n": 5}), (2, {"n": 6})]
    assert [(key["offset"], row["raw"]) for key, row in receive(topic + "-rejects")] == [(1, "broken")]


def test_following_shows_only_the_rows_that_changed(topic, tmp_path):
    job = write_job(
        tmp_path, FIELDS, {"by": "SELECT kind, sum(n) AS total FROM events GROUP BY kind ORDER BY kind"}
    )
    send(topic, [{"kind": "a", "n": 1}, {"kind": None, "n": 2}])
    with following(job, topic) as (shown, run):
        wait_until(lambda: len(shown) == 2, run)
        send(topic, [{"kind": None, "n": 4}])
        wait_until(lambda: len(shown) > 2, run)
    assert shown == [{"kind": "a", "total": 1}, {"kind": None, "total": 2}, {"kind": None, "total": 6}]


def test_a_reopened_call_moves_and_its_empty_group_gets_a_tombstone(topic, tmp_path):
    job = write_job(
        tmp_path, FIELDS, {"by": "SELECT kind, count(*) AS calls FROM events GROUP BY kind"}, "key = ['n']"
    )
    send(topic, [{"n": 1, "kind": "closed"}])
    with following(job, topic, output=topic + "-out") as (shown, run):
        wait_until(lambda: shown, run)
        send(topic, [{"n": 1, "kind": "open"}])
        wait_until(lambda: len(shown) > 1, run)
    latest = {key["kind"]: row for key, row in receive(topic + "-out")}
    assert latest == {"closed": None, "open": {"kind": "open", "calls": 1}}


def test_changes_that_a_crash_kept_from_the_output_are_sent_at_the_next_start(
    topic, store, tmp_path, monkeypatch
):
    monkeypatch.setattr("blotter.runner.outputs.mirror.RESHOWN_ROWS", 0)
    job = write_job(tmp_path, FIELDS, {"by": "SELECT n, count(*) AS total FROM events GROUP BY n"})
    send(topic, numbers(1, 2, 3))

    def crash_on_the_third(rows):
        if rows["n"].to_pylist() == [3]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        blotter.run(job, topic, store=store, max_batch=1, on_rows=crash_on_the_third)
    with following(job, topic, store=store) as (shown, run):
        wait_until(lambda: shown, run)
    assert shown == [{"n": 3, "total": 1}]


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_full_disk_stops_the_run_and_the_next_one_is_exact(store, topic, tmp_path):
    job = write_job(
        tmp_path, FIELDS, {"all": "SELECT count(*) AS total, count(DISTINCT kind) AS kinds FROM events"}
    )
    send(topic, [{"kind": os.urandom(100).hex()} for _ in range(30_000)])
    arguments = ["run", job, topic, "--store", store, "--until-end", "--max-batch", "2000"]
    full = subprocess.run(
        ["sh", "-c", 'ulimit -f 6000; exec "$@"', "sh", *COMMAND, *arguments], capture_output=True, text=True
    )
    assert (full.returncode, "cannot be written" in full.stderr) == (1, True), full.stderr
    assert 0 < blotter.run(job, store).ledger.read < 30_000
    assert blotter.run(job, topic, store=store, until_end=True).table.to_pylist() == [
        {"total": 30_000, "kinds": 30_000}
    ]
