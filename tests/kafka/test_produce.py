import csv
import json
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest
from portal import Portal
from support import COMMAND, blotter
from topics import messages, values, wait_for

from blotter import DataError, UsageError, produce
from blotter.kafka.admin import describe
from blotter.kafka.client import Topic

CALLS = 'Call ID,note\r\n7,"two\r\nlines"\r\n8,Café\r\n7,"said ""no"""\r\n'


@pytest.fixture
def file(tmp_path):
    def write(content, name="calls.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def sent(topic):
    return [(message.key().decode(), message.value().decode()) for message in messages(topic)]


@contextmanager
def following(source, topic, **options):
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(produce, source, topic, follow=True, stop=stop, **options)
        try:
            yield
        finally:
            stop.set()
            running.result()


def test_each_record_goes_unparsed_in_utf8_keyed_by_its_number(file, topic):
    done = blotter("produce", file(CALLS.encode("cp1252")), topic)
    assert (done.stdout, done.stderr[:15]) == ("", "Sent 4 messages")
    assert sent(topic) == [
        ("1", "Call ID,note"),
        ("2", '7,"two\r\nlines"'),
        ("3", "8,Café"),
        ("4", '7,"said ""no"""'),
    ]


def test_standard_input_is_read_like_a_file(topic):
    blotter("produce", "-", topic, stdin='[{"n": 1},\n {"n": 2}]')
    assert list(map(json.loads, values(topic))) == [{"n": 1}, {"n": 2}]


def test_a_key_leaves_the_lines_as_they_are(file, topic):
    produce(file(CALLS + ",no id\n"), topic, key="call_id")
    assert sent(topic)[2:] == [("8", "8,Café"), ("7", '7,"said ""no"""'), ("5", ",no id")]


def test_json_is_keyed_whatever_the_case_of_its_names(file, topic):
    produce(file('{"a/b": 1, "c": "x"}\n{"A/B": "2"}\n{"cut\n', "calls.jsonl"), topic, key="a/b,c")
    assert [key for key, _ in sent(topic)] == ["1|x", "2|", "3"]


def test_a_key_of_white_space_is_blank(file, topic):
    produce([file("id,n\n ,1\n\t,2\n"), file('{"id": " "}\n{"id": "\\u00a0"}\n', "b.jsonl")], topic, key="id")
    assert [key for key, _ in sent(topic)] == ["id", "2", "3", "4", "5"]


def test_an_array_is_sent_and_keyed_with_every_digit(file, topic):
    produce(file('[\n{"id": 9007199254740993.0,\n "n": [0.10000000000000000001]}]'), topic, key="id")
    assert sent(topic) == [("9007199254740993.0", '{"id":9007199254740993.0,"n":[0.10000000000000000001]}')]


def test_as_json_takes_any_column_name(file, topic):
    produce(file("_rows,value,numbered,c0,it's\n1,2,3,4,5\n"), topic, as_="json")
    assert values(topic) == [b"""{"_rows":"1","value":"2","numbered":"3","c0":"4","it's":"5"}"""]


def test_as_json_drops_titles_and_headers_and_passes_on_what_is_broken(file, topic):
    produce(file("Weekly calls\n\nid;code;note\n1;0486;\n\nid;code;note\n2;141A;b\n3;x\n"), topic, as_="json")
    assert values(topic) == [
        b'{"id":"1","code":"0486","note":null}',
        b'{"id":"2","code":"141A","note":"b"}',
        b"3;x",
    ]


def test_a_real_export_arrives_whole_with_each_keys_versions_in_order(shared, topic):
    path = shared / "data/boston/crime.csv"
    produce(path, topic, as_="json", key=["INCIDENT_NUMBER"], partitions=3)
    with path.open(encoding="cp1252", newline="") as lines:
        rows = [{name: value or None for name, value in row.items()} for row in csv.DictReader(lines)]
    received = list(map(json.loads, values(topic)))
    assert sorted(received, key=lambda row: row["INCIDENT_NUMBER"]) == sorted(
        rows, key=lambda row: row["INCIDENT_NUMBER"]
    )


def test_a_wrong_key_or_file_leaves_no_topic(file, topic):
    with pytest.raises(DataError, match=r"no field notes.*Did you mean note"):
        produce(file(CALLS), topic, key="notes")
    with pytest.raises(DataError, match="no file"):
        produce([file(CALLS), "absent.csv"], topic)
    with pytest.raises(DataError, match="no topic"):
        describe(Topic.parse(topic), {})


@pytest.mark.parametrize(
    ("inputs", "options"),
    [
        (None, {}),
        (None, {"synthetic": "tick"}),
        (None, {"synthetic": "ticks", "rate": 0}),
        (None, {"synthetic": "ticks", "rate": float("nan")}),
        (None, {"synthetic": "ticks", "threads": 1000}),
        ("calls.csv", {"synthetic": "ticks"}),
        ("calls.csv", {"count": 5}),
        ("calls.csv", {"as_": "xml"}),
        (["a.csv", "b.csv"], {"follow": True}),
    ],
)
def test_options_that_make_no_sense_are_refused(topic, inputs, options):
    with pytest.raises(UsageError):
        produce(inputs, topic, **options)


def test_an_oversized_line_fails_the_command_by_its_number(file, topic):
    done = blotter("produce", file("a\n" + "x" * 1_500_000 + "\nc\n"), topic, check=False)
    assert done.returncode == 1
    assert "1 message was not delivered" in done.stderr
    assert "keyed '2'" in done.stderr
    assert values(topic) == [b"a", b"c"]


def test_the_rate_spreads_messages_evenly_and_ticks_carry_the_time(topic):
    produce(None, topic, synthetic="ticks", count=201, rate=200)
    ticks = messages(topic)
    times = [tick.timestamp()[1] / 1000 for tick in ticks]
    assert 0.8 < times[-1] - times[0] < 3
    assert times[100] - times[0] > 0.3
    dated = datetime.strptime(ticks[-1].value().decode().split(";")[1], "%Y%m%d %H%M%S").replace(tzinfo=UTC)
    assert abs(dated.timestamp() - times[-1]) < 3


@pytest.mark.parametrize("kind", ["ticks", "calls", "offenses"])
def test_threads_change_nothing_but_the_order(topic, kind):
    for threads in (1, 8):
        assert produce(None, f"{topic}-{threads}", synthetic=kind, count=20_500, threads=threads) == 20_500
    assert sorted(sent(f"{topic}-1")) == sorted(sent(f"{topic}-8"))


def test_ctrl_c_midway_says_exactly_how_many_were_sent(file, topic):
    command = [*COMMAND, "produce", file("line\n" * 10_000), topic, "--rate", "100"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_for(topic, 1)
        process.send_signal(signal.SIGINT)
        complaint = process.communicate(timeout=30)[1]
    assert process.returncode == 1
    assert f"Stopped early: {len(values(topic))} messages were sent" in complaint


def test_following_waits_for_whole_records_and_reads_each_new_files_header(file, topic):
    path = file("id,note\n1,a\n2,hal")
    with following(path, topic, as_="json", key="id"), path.open("ab", buffering=0) as writer:
        wait_for(topic, 1)
        writer.write(b'f\n3,"open\n')
        wait_for(topic, 2)
        time.sleep(0.2)
        writer.write(b'shut"\n')
        path.rename(path.with_suffix(".1"))
        file("note,id\nnew,4\n")
        wait_for(topic, 4)
    assert [(key, json.loads(value)["note"]) for key, value in sent(topic)] == [
        ("1", "a"),
        ("2", "half"),
        ("3", "open\nshut"),
        ("4", "new"),
    ]


def test_a_followed_pipe_is_sent_as_it_comes(topic):
    with subprocess.Popen([*COMMAND, "produce", "-", topic, "--follow"], stdin=subprocess.PIPE) as process:
        process.stdin.write(b"[info] first\n")
        process.stdin.flush()
        wait_for(topic, 1)
        process.communicate(b"last, with no end", timeout=30)
    assert (process.returncode, values(topic)) == (0, [b"[info] first", b"last, with no end"])


def test_a_json_array_cannot_be_followed(file, topic):
    with pytest.raises(UsageError, match="a record on each line"):
        produce(file('[\n{"n": 1}\n]\n'), topic, follow=True)


def test_a_portals_changes_follow_their_rows_in_one_partition(topic, monkeypatch):
    monkeypatch.setattr("blotter.sources.socrata.POLL_SECONDS", (0.02, 0.02))
    with Portal() as portal:
        portal.publish({number: {"disposition": "open"} for number in range(20)})
        with following(portal.url, topic, partitions=4):
            wait_for(topic, 20)
            portal.publish({7: {"disposition": "closed"}})
            wait_for(topic, 21)
    versions = [message for message in messages(topic) if message.key() == b"row-000007"]
    assert [json.loads(message.value())["disposition"] for message in versions] == ["open", "closed"]
    assert versions[0].partition() == versions[1].partition()
