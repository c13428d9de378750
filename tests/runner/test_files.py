"""A file's records count once, with a store or without one, however often it is given and however it grows."""

import gzip
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import blotter

JOB = {"source": {"fields": {"n": "integer"}}, "results": {"all": "SELECT list(n ORDER BY n) FROM events"}}
SPELLINGS = {
    "csv": lambda numbers: ("n\n" + "".join(f"{n}\n" for n in numbers)).encode(),
    "crlf, no last line end": lambda numbers: "\r\n".join(["n", *map(str, numbers)]).encode(),
    "array": lambda numbers: json.dumps([{"n": n} for n in numbers], indent=1).encode(),
    "gzip": lambda numbers: gzip.compress("".join(f'{{"n": {n}}}\n' for n in numbers).encode()),
}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def numbers_in(*inputs, job=JOB, **options):
    return blotter.run(job, list(inputs), **options).table[0][0].as_py()


@settings(max_examples=20)
@given(
    st.sampled_from(list(SPELLINGS)), st.lists(st.sampled_from([1, 2, 70, 600, 601]), min_size=2, max_size=3)
)
def test_a_file_that_grows_counts_each_record_once(tmp_path_factory, spelling, sizes):
    folder, whole = tmp_path_factory.mktemp("files"), [n % 7 for n in range(max(sizes))]
    paths = [folder / f"{place}.txt" for place in range(len(sizes))]
    for path, size in zip(paths, sizes, strict=True):
        path.write_bytes(SPELLINGS[spelling](whole[:size]))
    assert numbers_in(*paths) == numbers_in(*paths, store=folder / "together") == sorted(whole)
    for path in paths:
        found = numbers_in(path, store=folder / "one by one")
    assert found == sorted(whole)
    for size in sorted(sizes):
        paths[0].write_bytes(SPELLINGS[spelling](whole[:size]))
        assert numbers_in(paths[0], store=folder / "in turn") == sorted(whole[:size])


def test_files_that_only_start_alike_are_both_read():
    for name, text in {"a.csv": "n\n1", "b.csv": "n\n12", "c.csv": "n\n13\n1\n"}.items():
        Path(name).write_text(text)
    assert (
        numbers_in("a.csv", "b.csv", "c.csv")
        == numbers_in("a.csv", "b.csv", "c.csv", store="store")
        == [1, 1, 12, 13]
    )


def test_a_last_line_that_was_cut_off_is_read_again_if_it_was_rejected_and_is_named_if_it_was_counted():
    for text in ("n\n1\n-", "n\n1\n-2\n3"):
        Path("a.csv").write_text(text)
        found = numbers_in("a.csv", store="store")
    assert found == [-2, 1, 3]
    Path("a.csv").write_text("n\n1\n-2\n34\n5\n")
    with pytest.raises(blotter.DataError, match="last record was cut off"):
        numbers_in("a.csv", store="store")
    assert numbers_in("a.csv", store="store", accept_loss=True) == [-2, 1, 3, 5]


@pytest.mark.parametrize(
    "whole",
    [
        'n,note\n1,a\n2,"x\ny\nw\nz"\n3,c\n4,d\n',
        '{\n"n": 1\n}\n{\n"n": 2,\n"note": "w\\nz"\n}\n{\n"n": 3\n}\n{\n"n": 4\n}\n',
    ],
)
def test_a_record_of_several_lines_that_was_cut_off_is_read_whole_later(whole):
    job = JOB | {"source": {"fields": {"n": "integer", "note": {"optional": True}}}}
    job["results"] = {"rows": "SELECT n FROM events"}
    for text in (whole[: whole.index("w") + 2], whole):
        Path("a.txt").write_text(text)
        blotter.run(job, "a.txt", store="store", output="early")
    blotter.run(job, "store", output="late")
    for folder in ("early", "late"):
        assert sorted(pyarrow.parquet.read_table(f"{folder}/rows")["n"].to_pylist()) == [1, 2, 3, 4]


@pytest.mark.parametrize("store", [None, "store"])
def test_two_files_that_grew_from_one_share_its_records(store):
    for name, text in {"s.csv": "n\n1\n2\n", "l.csv": "n\n1\n2\n3\n", "m.csv": "n\n1\n2\n4\n"}.items():
        Path(name).write_text(text)
    assert numbers_in("s.csv", "l.csv", "m.csv", store=store) == [1, 2, 3, 4]


def test_a_snapshot_that_returns_to_an_earlier_value_has_not_merely_grown():
    job = JOB | {"source": {"fields": {"id": "integer", "n": "integer"}, "key": "id"}}
    for rows in ("1,5\n", "1,6\n", "1,5\n2,7\n"):
        Path("snapshot.csv").write_text(f"id,n\n{rows}")
        found = numbers_in("snapshot.csv", job=job, store="store")
    assert found == [5, 7]


@pytest.mark.parametrize("store", [None, "store"])
@pytest.mark.parametrize("name", ["rowid", "_row", "_commit", "hash", "f_id", "_key0", "place", "events"])
def test_no_field_name_clashes_with_one_of_ours(name, store):
    job = {
        "source": {"fields": {"id": "integer", name: "integer"}, "key": "id"},
        "results": {"all": f"SELECT list({name} ORDER BY {name}) FROM events"},
    }
    assert numbers_in(pa.table({"id": [1, 2, 1], name: [7, 8, 7]}), job=job, store=store) == [7, 8]
