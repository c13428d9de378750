"""A window that leaves the retention reaches every output first, at any batch size."""

from datetime import datetime, timedelta

import pyarrow as pa
import pytest
from feeds import following, latest, receive, send, wait_until

import blotter
from blotter.runner import loop
from blotter.store.store import Store

FIELDS = {"id": "integer", "opened": "timestamp", "seen": "timestamp"}
DAILY = "SELECT date_trunc('day', seen) AS day, {} AS total FROM events GROUP BY 1 ORDER BY 1"
MEASURES = ["count(*)", "count(DISTINCT id)"]


def job_of(query, retention="1d", key=()):
    source = {"fields": FIELDS, "key": key}
    return {"source": source, "results": {"r": query}, "retention": retention, "retention_field": "seen"}


def records(*times):
    return [{"id": number, "seen": str(time)} for number, time in enumerate(times)]


def days(table):
    return [day.day for day in table["day"].to_pylist()]


@pytest.mark.parametrize("measure", MEASURES)
def test_a_backlogs_old_window_reaches_the_topic_and_gets_no_tombstone(topic, tmp_path, measure, engine):
    job, options = (
        job_of(DAILY.format(measure)),
        {"store": tmp_path / "store", "output": f"{topic}-out", "until_end": True},
    )
    send(topic, records("2024-03-01", "2024-03-05", "2099-01-01"))
    assert days(blotter.run(job, topic, **options, **engine).table) == [5, 1]
    send(topic, records("2024-03-01 10:00", "2024-03-06"))
    result = blotter.run(job, topic, **options, **engine)
    assert result.ledger.skip_reasons == {"past the retention": 1}
    assert [(row["day"][:10], row["total"]) for _, row in receive(f"{topic}-out")] == [
        (day, 1) for day in ("2024-03-01", "2024-03-05", "2099-01-01", "2024-03-06")
    ]


@pytest.mark.parametrize("max_batch", [1, 7, 1000])
@pytest.mark.parametrize("follows", [False, True])
def test_a_partition_with_a_backlog_holds_the_horizon(topic, max_batch, follows):
    times = [datetime(2024, 1, 1) + timedelta(days=day) for day in range(30)]
    for partition in (0, 1):
        send(topic, records(*times), partitions=2, to=partition)
    job, reports = job_of("SELECT id FROM events", "7d"), []
    with following(job, topic, until_end=not follows, max_batch=max_batch, on_batch=reports.append) as (
        shown,
        run,
    ):
        wait_until(lambda: reports and reports[-1].ledger.read == 60, run)
    assert (len(shown), run.result().ledger.used) == (60, 60)


@pytest.mark.parametrize(("kind", "blank"), [("integer", None), ("text", " ")])
def test_a_forgotten_row_with_a_blank_key_is_not_overwritten_by_a_later_one(topic, tmp_path, kind, blank):
    job, copy = job_of("SELECT id, seen FROM events", key=["id"]), {}
    job["source"]["fields"] = FIELDS | {"id": kind}

    def on_changes(upserted, deleted):
        assert not len(deleted)
        copy.update({repr([row[name] for name in deleted.column_names]): row for row in upserted.to_pylist()})

    for day in (1, 5, 9):
        send(topic, [{"id": key, "seen": f"2024-03-0{day}"} for key in (blank, blank, day)])
        blotter.run(
            job, topic, store=tmp_path / "store", output=f"{topic}-out", on_changes=on_changes, until_end=True
        )
    assert len(latest(f"{topic}-out")) == len(copy) == 9


@pytest.mark.parametrize("max_batch", [1, 1000])
def test_a_key_that_moves_to_a_later_window_counts_once_at_any_batch_size(topic, max_batch):
    send(topic, [{"id": 1, "seen": day} for day in ("2024-03-01", "2024-03-05", "2024-03-09")])
    job = job_of(DAILY.format("count(*)"), key=["id"])
    result = blotter.run(job, topic, output=f"{topic}-out", until_end=True, max_batch=max_batch)
    assert (result.ledger.used, result.ledger.replaced, len(latest(f"{topic}-out"))) == (1, 2, 1)


@pytest.mark.parametrize("measure", MEASURES)
def test_a_window_that_the_horizon_cuts_stays_whole_for_the_outputs(tmp_path, measure):
    totals = {}
    for number, time in enumerate(["2024-03-01 01:00", "2024-03-02 12:00", "2024-03-01 23:00"]):
        blotter.run(
            job_of(DAILY.format(measure)),
            pa.table({"id": [number], "opened": [time], "seen": [time]}),
            store=tmp_path / "store",
            on_changes=lambda rows, _: totals.update(zip(days(rows), rows["total"].to_pylist(), strict=True)),
        )
    assert totals == {1: 2, 2: 1}


@pytest.mark.parametrize("measure", MEASURES)
def test_a_running_job_lets_go_of_old_windows(topic, tmp_path, monkeypatch, measure):
    monkeypatch.setattr(loop, "FORGET_SECONDS", 0)
    forgotten, forget = [], Store.forget
    monkeypatch.setattr(
        Store, "forget", lambda store: (forget(store), forgotten.append(days(store.held_rows("r"))))
    )
    send(topic, records("2024-03-01"))
    with following(job_of(DAILY.format(measure)), topic, output=f"{topic}-out") as (shown, run):
        wait_until(lambda: shown, run)
        send(topic, records("2024-03-05"))
        wait_until(lambda: [5] in forgotten, run)
    assert len(latest(f"{topic}-out")) == 2


def test_rows_go_by_the_retentions_field_and_not_by_their_first_time(tmp_path):
    frame = pa.table({"id": [1, 2], "opened": ["2020-01-01"] * 2, "seen": ["2024-03-01", "2024-03-05"]})
    job = job_of("SELECT seen - opened AS age, opened, id FROM events", key=["id"])
    assert blotter.run(job, frame, store=tmp_path / "store").table["id"].to_pylist() == [2]


def test_the_newest_window_is_shown_even_if_it_is_longer_than_the_retention(tmp_path):
    frame = pa.table({"id": [1, 2], "opened": ["2020-01-01"] * 2, "seen": ["2024-03-02", "2024-03-20"]})
    job = job_of("SELECT date_trunc('month', seen) AS month, count(*) AS total FROM events GROUP BY 1")
    assert blotter.run(job, frame, store=tmp_path / "store").table["total"].to_pylist() == [2]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT date_trunc('day', opened) AS day, count(*) FROM events GROUP BY 1",
        "SELECT count(*) FROM events",
        """
        SELECT min(seen) AS start, count(*) FROM (
            SELECT seen, sum(is_new) OVER (ORDER BY seen) AS session
            FROM (SELECT seen, (seen - lag(seen) OVER (ORDER BY seen) > INTERVAL 15 MINUTE)::INT AS is_new FROM events)
        ) GROUP BY session
        """,
    ],
)
def test_a_result_that_is_not_windowed_by_the_field_is_refused_at_the_start(topic, tmp_path, query):
    with pytest.raises(blotter.UsageError, match="not provably windowed"):
        blotter.run(job_of(query), topic, store=tmp_path / "store")
    assert not list(tmp_path.iterdir())


def test_an_output_that_missed_a_run_gets_its_rows_or_is_told_of_forgotten_windows(topic, tmp_path, caplog):
    job = job_of("SELECT seen FROM events")
    job["results"]["daily"] = DAILY.format("count(*)")
    outputs = {"result": ["r", "daily"], "output": [f"{topic}-rows", f"{topic}-daily"]}
    for times, options in [
        (["2024-03-01", "2024-03-10"], outputs),
        (["2024-03-02", "2024-03-11", "2024-03-20"], {}),
        ([], outputs),
    ]:
        send(topic, records(*times))
        assert "may lack some" not in caplog.text
        result = blotter.run(job, topic, store=tmp_path / "store", until_end=True, **options)
    assert len(latest(f"{topic}-rows")) == result.ledger.used == 4
    assert "An output of daily was left out while windows before 2024-03-19" in caplog.text
