"""Structured Streaming and the store: changing engines, kills and failures."""

import json
import subprocess

import pyarrow.parquet
import pytest
from feeds import assert_same_rows, following, read_jsonl, send, wait_until, write_job
from support import COMMAND

import blotter

FIELDS = {"n": "integer", "kind": "text", "at": "timestamp"}
RESULTS = {
    "folded": """
        SELECT start, name, count(*) AS c, sum(n) AS total, avg(n) AS mean,
               min(kind) AS least, bool_or(n > 9) AS big
        FROM events LEFT JOIN kinds USING (kind),
             unnest(sliding_windows("at", INTERVAL 2 MINUTE, INTERVAL 1 MINUTE)) w(start)
        GROUP BY ALL
    """,
    "total": "SELECT sum(n) AS total FROM events",
    "kept": "SELECT kind, median(n) AS middle FROM events GROUP BY ALL",
    "rows": "SELECT n FROM events",
}


@pytest.fixture
def job(tmp_path):
    (tmp_path / "kinds.csv").write_text("kind,name\na,first\n")
    return write_job(tmp_path, FIELDS, RESULTS, top="[lookups.kinds]\npath = 'kinds.csv'")


def messages(numbers):
    return [{"n": n, "kind": "ab"[n % 2], "at": f"2024-03-10 02:{n % 7:02}"} for n in numbers]


def assert_exact(result, job, topic, folder, count):
    expected = blotter.run(job, topic, until_end=True)
    assert result.ledger == expected.ledger
    for name in ("folded", "total", "kept"):
        assert_same_rows(result[name].to_pylist(), expected[name].to_pylist())
    assert sorted(pyarrow.parquet.read_table(folder / "rows")["n"].to_pylist()) == list(range(count))
    assert not list(folder.rglob(".*"))


def test_a_job_moves_between_engines_and_shuffle_settings_with_the_exact_answer(job, topic, tmp_path):
    options = {"store": tmp_path / "store", "output": tmp_path / "out", "until_end": True}
    spark = {"engine": "spark", "max_batch": 16, "progress": tmp_path / "progress.jsonl"}
    for turn, engine in enumerate([{}, spark, {}, spark | {"conf": {"spark.sql.shuffle.partitions": "5"}}]):
        send(topic, [*messages(range(20 * turn, 20 * turn + 20)), "broken"], partitions=2)
        result = blotter.run(job, topic, **options, **engine)
    assert_exact(result, job, topic, tmp_path / "out", 80)
    progress = read_jsonl(tmp_path / "progress.jsonl")
    assert [each["numInputRows"] + each["lag"] for each in progress[::2]] == [21, 21]


def test_a_killed_driver_loses_and_repeats_nothing(job, topic, tmp_path):
    send(topic, messages(range(300)), partitions=2)
    progress = tmp_path / "progress.jsonl"
    options = [
        "--store",
        tmp_path / "store",
        "-o",
        tmp_path / "out",
        "--progress",
        progress,
        "--format",
        "jsonl",
    ]
    command = [*COMMAND, "run", job, topic, "--engine", "spark", "--max-batch", "4", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as driver:
        try:
            # A draft is there between an executor's writing and the driver's commit.
            wait_until(
                lambda: driver.poll() or (progress.exists() and len(progress.read_text()) > 400), seconds=240
            )
            wait_until(lambda: driver.poll() or list(tmp_path.glob("out/rows/.*")))
        finally:
            driver.kill()
        printed, notes = driver.communicate()
    assert [line.partition(":")[0] for line in notes.splitlines() if "Downloading" not in line] == list(
        RESULTS
    )
    assert json.loads(printed.splitlines()[0])["c"] >= 1
    assert 0 < blotter.run(job, tmp_path / "store").ledger.read < 300
    options = {"store": tmp_path / "store", "output": tmp_path / "out", "until_end": True}
    assert_exact(blotter.run(job, topic, engine="spark", **options), job, topic, tmp_path / "out", 300)


def test_an_error_in_the_sql_names_result_and_offsets_and_commits_nothing(topic, tmp_path):
    job = write_job(tmp_path, FIELDS, {"cast": "SELECT sum(kind::INTEGER) AS value FROM events"})
    send(topic, [{"kind": "5"}, {"kind": "five"}])
    with pytest.raises(blotter.DataError, match=r"cast failed on .*partition 0, offsets 1 to 1.*five"):
        blotter.run(job, topic, store=tmp_path / "store", until_end=True, max_batch=1, engine="spark")
    assert blotter.run(job, tmp_path / "store").table["value"].to_pylist() == [5]


def test_a_trigger_holds_the_next_batch_back_and_a_stop_does_not_wait_for_it(topic, tmp_path):
    job, reports = write_job(tmp_path, FIELDS, {"total": RESULTS["total"]}), []
    send(topic, messages([1]))
    with following(job, topic, engine="spark", trigger="1h", on_batch=reports.append) as (shown, run):
        wait_until(lambda: shown[-1:] == [{"total": 1}], run)
        send(topic, messages([2]))
        heartbeats = len(reports) + 8
        wait_until(lambda: len(reports) > heartbeats, run)
    assert run.result().ledger.read == 1


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("spark.streaming.kafka.maxRatePerPartition", "old DStream API.*--max-batch"),
        ("maxOffsetsPerTrigger", "--max-batch"),
        ("spark.sql.session.timeZone", "must stay UTC"),
        ("executor.cores", "not a Spark setting"),
    ],
)
def test_a_setting_that_would_do_nothing_or_change_answers_is_refused(name, advice):
    with pytest.raises(blotter.UsageError, match=advice):
        blotter.run("ticks", "unread.txt", engine="spark", conf={name: "10"})
