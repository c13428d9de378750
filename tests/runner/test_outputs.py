"""Each row has a key of its own, and each output gets what was asked for."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource
from feeds import following, latest, read_jsonl, receive, send, wait_until, write_job
from support import blotter as command

import blotter
from blotter.kafka.client import Topic

FIELDS = {"id": "integer", "status": "text", "x": "double"}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def job_of(query, key=(), **more):
    return {"source": {"fields": FIELDS, "key": key}, "results": {"r": query}, **more}


def write(name, *ids):
    Path(name).write_text("id,status,x\n" + "".join(f"{each},open,1\n" for each in ids))
    return name


def parts(folder="out"):
    return sorted(pyarrow.parquet.read_table(Path(folder, "r"))["id"].to_pylist())


@pytest.mark.parametrize(
    ("query", "key", "expected"),
    [
        ("SELECT status, count(*) AS n FROM events GROUP BY 1", ["id"], {'{"status": "closed"}': 2}),
        ("SELECT id AS n, status FROM events", ["id"], {'{"n": 1}': 1, '{"n": 2}': 2}),
        ("SELECT length(status) AS n FROM events", ["id"], {'{"n": 6}': 6, '{"n": 6, "_copy": 2}': 6}),
        ("SELECT count(DISTINCT x) AS n FROM events", [], {'{"result": "r"}': 4}),
        ("SELECT x, count(*) AS n FROM events GROUP BY x ORDER BY x DESC LIMIT 1", [], {'{"x": 3.0}': 1}),
        ("WITH t AS (SELECT id % 1 AS k, count(*) AS n FROM events GROUP BY k) FROM t", [], {'{"k": 0}': 4}),
        ("SELECT count(*) AS n FROM events GROUP BY id % 1", [], {'{"n": 4}': 4}),
    ],
)
def test_a_topic_equals_the_result_after_each_of_several_runs(topic, query, key, expected):
    for x, (number, status) in enumerate([(1, "open"), (2, "open"), (1, "closed"), (2, "closed")]):
        send(topic, [{"id": number, "status": status, "x": x}])
        result = blotter.run(job_of(query, key), topic, store="store", output=f"{topic}-out", until_end=True)
        assert sorted(map(str, latest(f"{topic}-out").values())) == sorted(map(str, result.table.to_pylist()))
    assert {key: row["n"] for key, row in latest(f"{topic}-out").items()} == expected
    sent = len(receive(f"{topic}-out"))
    blotter.run(job_of(query, key), topic, store="store", output=f"{topic}-out", until_end=True)
    assert len(receive(f"{topic}-out")) == sent


@pytest.mark.parametrize("store", [None, "store"])
@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("SELECT status FROM events", 3),
        ("SELECT unnest([1, 1]) AS one FROM events", 6),
        ("SELECT ['inf', 'nan', NULL][id]::DOUBLE AS x, count(*) AS n FROM events GROUP BY 1", 3),
    ],
)
def test_rows_that_look_alike_have_a_key_each(topic, query, count, store):
    copy = []
    blotter.run(
        job_of(query),
        write("a.csv", 1, 2, 3),
        output=topic,
        store=store,
        on_changes=lambda *both: copy.append(both),
    )
    [(upserted, deleted)] = copy
    assert (
        len(latest(topic)) == len(set(map(repr, upserted.select(deleted.column_names).to_pylist()))) == count
    )


def test_on_changes_is_told_of_removals_with_typed_keys():
    query = "SELECT status, DATE '2024-01-02' AS day, [x] AS xs, count(*) AS n FROM events GROUP BY 1, 2, 3"
    calls = []
    for status in ("open", "closed"):
        frame = pa.table({"id": [1], "status": [status], "x": [0.1]})
        blotter.run(job_of(query, ["id"]), frame, store="store", on_changes=lambda *both: calls.append(both))
    (opened, _), (closed, deleted) = calls
    assert deleted == opened.drop_columns("n")
    assert closed["status"].to_pylist() == ["closed"]


def test_blank_keys_come_to_on_changes_apart_and_numbered():
    calls, frame = [], pa.table({"id": [1, None, None], "status": ["a", "b", "c"], "x": [0.0] * 3})
    blotter.run(
        job_of("SELECT id, status FROM events", ["id"]), frame, on_changes=lambda *both: calls.append(both)
    )
    assert [(len(rows), deleted.column_names) for rows, deleted in calls] == [
        (2, ["id"]),
        (1, ["id", "_copy"]),
    ]


def test_a_declared_key_replaces_the_former_and_must_be_unique(topic):
    query = "SELECT id, id % 2 AS odd, count(*) AS n FROM events GROUP BY id"
    blotter.run(job_of(query), write("a.csv", 1, 2), store="store", output=topic)
    keyed = job_of(query, outputs={"board": {"to": topic, "key": "ODD"}})
    blotter.run(keyed, "store")
    assert latest(topic).keys() == {'{"odd": 0}', '{"odd": 1}'}
    for store in ("store", None):
        with pytest.raises(blotter.DataError, match=r'not unique: 2 rows have \{"odd":1\}'):
            blotter.run(keyed, write("b.csv", 1, 3), store=store)
    assert blotter.run(keyed, "store").ledger.read == 2


def test_a_new_topic_is_compacted_and_a_recreated_one_gets_the_whole_result(broker, topic):
    job, name = job_of("SELECT id, count(*) AS n FROM events GROUP BY id"), Topic.parse(topic).name
    admin = AdminClient({"bootstrap.servers": broker.address})
    blotter.run(job, write("a.csv", 1, 2), store="store", output=topic)
    [described] = admin.describe_configs([ConfigResource("topic", name)]).values()
    assert described.result()["cleanup.policy"].value == "compact"
    admin.delete_topics([name])[name].result()
    wait_until(lambda: name not in admin.list_topics(timeout=5).topics)
    blotter.run(job, write("b.csv", 3), store="store", output=topic)
    assert len(latest(topic)) == 3


def test_every_output_and_result_that_is_named_is_written(topic, tmp_path):
    results = {"a": "SELECT sum(id) AS n FROM events", "b": "SELECT max(id) AS n FROM events"}
    (tmp_path / "jobs").mkdir()
    job = write_job(tmp_path / "jobs", FIELDS, results, top="[outputs.own]\nresult = 'b'\nto = 'own.jsonl'")
    command("run", job, write("in.csv", 1, 2), "-o", "lake/", "-o", topic, "--store", "store")
    assert (sorted(path.stem for path in Path("lake").iterdir()), list(latest(topic).values())) == (
        ["a", "b"],
        [{"n": 3}],
    )
    command("run", job, "in.csv", "--result", "b", "-o", "b.jsonl", "--result", "a", "-o", "a.jsonl")
    assert [read_jsonl(Path(name)) for name in ("a.jsonl", "b.jsonl", "jobs/own.jsonl")] == [
        [{"n": n}] for n in (3, 2, 2)
    ]
    for twice in (["--result", "a", "--result", "b", "-o", "c.csv"], ["--store", "one", "--store", "two"]):
        done = command("run", job, "in.csv", *twice, check=False)
        assert (done.returncode, "given 2 times" in done.stderr) == (2, True)


def test_an_analysis_writes_each_output_and_hides_cells_only_on_the_map():
    blotter.hotspots(blotter.synthetic_offenses(3000), all_cells=True, output=["map.geojson", "cells.jsonl"])
    features = json.loads(Path("map.geojson").read_text())["features"]
    assert (
        min(row["count"] for row in read_jsonl(Path("cells.jsonl")))
        < 5
        <= min(each["properties"]["count"] for each in features)
    )


def test_the_rows_of_a_file_that_failed_reach_no_output_and_those_of_a_run_without_it_do(topic):
    job = job_of("SELECT id FROM events")
    with pytest.raises(blotter.DataError, match="Too many"):
        blotter.run(
            job, write("bad.csv", 1, *"x" * 11), store="store", output=["out", topic], rejects="rejects.jsonl"
        )
    assert len(read_jsonl(Path("rejects.jsonl"))) == 11
    blotter.run(job, write("good.csv", 2), store="store")
    blotter.run(job, write("more.csv", 3), store="store", output=["out", topic])
    assert parts() == sorted(row["id"] for row in latest(topic).values()) == [2, 3]


def test_rows_that_cannot_be_had_again_stop_a_new_output_until_the_loss_is_accepted(broker, topic):
    job = job_of("SELECT id FROM events")
    send(topic, [{"id": 1}, {"id": 2}])
    blotter.run(job, [write("week.csv", 3), topic], store="store", until_end=True)
    with pytest.raises(blotter.DataError, match=r"week.csv has changed or is gone.*--accept-loss"):
        blotter.run(job, [write("week.csv", 4), topic], store="store", output="out", until_end=True)
    admin = AdminClient({"bootstrap.servers": broker.address})
    next(iter(admin.delete_records([TopicPartition(Topic.parse(topic).name, 0, 1)]).values())).result()
    with pytest.raises(blotter.DataError, match="no longer holds them all"):
        blotter.run(job, [write("old.csv", 3), topic], store="store", output="out", until_end=True)
    blotter.run(job, ["week.csv", topic], store="store", output="out", until_end=True, accept_loss=True)
    assert parts() == [2, 4]


def test_a_folder_of_parts_may_be_moved():
    job = job_of("SELECT id FROM events")
    blotter.run(job, write("a.csv", 1), store="store", output="out")
    shutil.move("out", "moved")
    blotter.run(job, write("b.csv", 2), store="store", output="moved")
    assert parts("moved") == [1, 2]


def test_the_rejects_and_the_summary_are_written_when_a_stream_fails(topic):
    send(topic, ["broken", {"status": "five"}])
    with pytest.raises(blotter.DataError, match="five"):
        job = job_of("SELECT sum(status::INT) FROM events")
        blotter.run(
            job, topic, store="store", until_end=True, max_batch=1, rejects="r.jsonl", summary="s.json"
        )
    assert len(read_jsonl(Path("r.jsonl"))) == json.loads(Path("s.json").read_text())["read"] == 1


def test_rejects_on_one_line_have_a_key_each(topic):
    for number in (1, 2):
        Path("a.json").write_text(json.dumps([{"id": number}, {"id": "x"}, {"id": "y"}]))
        blotter.run(job_of("SELECT id FROM events"), "a.json", store="store", rejects=topic)
    assert len(latest(topic)) == 4


def test_a_file_that_is_open_elsewhere_ends_no_stream(topic, monkeypatch, caplog):
    real, is_open = Path.replace, [True]

    def replace(path, target):  # as on Windows
        if is_open and target.name == "r.csv":
            raise PermissionError(13, "Access is denied")
        return real(path, target)

    monkeypatch.setattr(Path, "replace", replace)
    send(topic, [{"id": 1}])
    with following(job_of("SELECT count(*) AS n FROM events"), topic, output="r.csv") as (_, run):
        wait_until(lambda: "has it open" in caplog.text, run)
        is_open.clear()
        wait_until(Path("r.csv").exists, run)
    assert (run.result().ledger.used, Path("r.csv").read_text()) == (1, "n\n1\n")


@pytest.mark.parametrize("store", [[], ["--store", "store"]])
def test_progress_is_reported_for_files(store):
    Path("lines.txt").write_text("a\nb\n")
    done = command("run", "lines", "lines.txt", "--progress", "progress.jsonl", *store)
    assert ([each["numInputRows"] for each in read_jsonl(Path("progress.jsonl"))], done.stdout) == (
        [2],
        "line\na\nb\n",
    )


@pytest.mark.parametrize("store", [None, "store"])
def test_values_that_arrow_parquet_or_json_lack_reach_every_output_unharmed(topic, store):
    query = """
        SELECT md5_number('b') AS digest, '101'::BIT AS bits, to_days(2) AS span, ['inf'::DOUBLE, 1] AS xs, 'NaN' AS word
        FROM events GROUP BY ALL HAVING count(*) > 0
    """
    changes = []
    blotter.run(
        job_of(query),
        write("a.csv", 1),
        store=store,
        output=["r.parquet", topic],
        on_changes=lambda *both: changes.append(both),
    )
    plain = {
        "digest": "190532336368564675417118094528692087698",
        "bits": "101",
        "span": "2 days",
        "word": "NaN",
    }
    assert list(latest(topic).values()) == [plain | {"xs": [None, 1]}]
    assert pyarrow.parquet.read_table("r.parquet").to_pylist() == [plain | {"xs": [float("inf"), 1]}]
    assert changes[0][0]["digest"].to_pylist() == [plain["digest"]]
