from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st
from topics import values

from blotter import produce
from blotter.sources.files import expand
from blotter.tools.produce import plain_lines as short_cut
from blotter.tools.produce.batches import from_files

LINES = [
    b"a,b",
    b"1;2",
    b"",
    b" ",
    b'{"n": 1}',
    b"{",
    b"[",
    b'"x',
    b'y",z',
    "é".encode(),
    b"\xe9",
    b"\xef\xbb\xbf",
]
ENDS = [b"\n", b"\n", b"\r\n", b"\r", b""]


@settings(max_examples=300)
@given(st.lists(st.tuples(st.sampled_from(LINES), st.sampled_from(ENDS)).map(b"".join), max_size=12))
def test_the_short_cut_agrees_with_the_general_reader_as_far_as_it_goes(tmp_path_factory, lines):
    path = tmp_path_factory.getbasetemp() / "lines.txt"
    path.write_bytes(b"".join(lines))
    general = [message for block, _ in from_files(expand(path), (), as_json=False) for message in block]
    with patch.object(short_cut, "BLOCK_BYTES", 12):
        blocks = list(short_cut.plain_lines(path))
    short = [line for block in blocks for line in block or ()]
    assert short == (general[: len(short)] if None in blocks else general)


def test_the_general_reader_takes_over_midway_without_a_gap_or_a_repeat(tmp_path, topic):
    lines = [b"%d,plain" % number for number in range(30_000)]
    path = tmp_path / "late.csv"
    path.write_bytes(b"\n".join([*lines, b'1,"two\nlines"', "2,Café".encode("cp1252")]))
    produce(path, topic)
    assert values(topic) == [*lines, b'1,"two\nlines"', "2,Café".encode()]
