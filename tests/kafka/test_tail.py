import os
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blotter.errors import DataError
from blotter.tools.produce import tail as tailing
from blotter.tools.produce.tail import piped, tail


@pytest.fixture(autouse=True, scope="module")
def no_pauses():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tailing, "POLL_SECONDS", 0)
        yield


def caught_up(lines):
    return b"".join(next(lines).data for _ in range(5))


@given(st.lists(st.text("ab\n\r", max_size=6).map(str.encode)))
def test_however_the_writes_fall_only_whole_lines_come_and_each_once(tmp_path_factory, writes):
    path = tmp_path_factory.mktemp("tail") / "log"
    lines, received = tail(path, threading.Event()), []
    with path.open("wb", buffering=0) as writer:
        for piece in [*writes, b"\n"]:
            writer.write(piece)
            received += caught_up(lines).splitlines(keepends=True)
    lines.close()
    assert received == path.read_bytes().splitlines(keepends=True)


@pytest.mark.parametrize("new", [b"x\n", b"longer than the old one\n"])
def test_a_truncated_file_is_read_from_its_start(tmp_path, new):
    path = tmp_path / "log"
    path.write_bytes(b"old line\n")
    lines = tail(path, threading.Event())
    assert caught_up(lines) == b"old line\n"
    path.write_bytes(new)
    assert caught_up(lines) == new


def test_rotation_loses_nothing_that_the_writer_still_adds_to_the_old_file(tmp_path):
    path = tmp_path / "log"
    lines = tail(path, threading.Event())
    path.touch()
    assert caught_up(lines) == b""
    old = path.rename(tmp_path / "log.1")
    assert caught_up(lines) == b""
    path.touch()
    assert caught_up(lines) == b""
    old.write_bytes(b"late\nno end")
    old.unlink()  # as when it is compressed
    path.write_bytes(b"new\n")
    assert caught_up(lines) == b"late\nno end\nnew\n"


def test_a_pipe_is_read_as_it_comes_and_a_quiet_one_does_not_delay_a_stop():
    reading, writing = os.pipe()
    stop = threading.Event()
    lines = piped(reading, stop)
    assert next(lines).data == b""
    os.write(writing, b"one\ntw")
    assert next(each.data for each in lines if each.data) == b"one\n"
    stop.set()
    assert list(lines) == []
    os.close(writing)
    os.close(reading)


def test_a_line_with_no_end_is_refused(tmp_path):
    path = tmp_path / "log"
    path.write_bytes(b"x" * (tailing.LINE_BYTES + 1))
    with pytest.raises(DataError, match="over the limit"):
        list(tail(path, threading.Event()))
