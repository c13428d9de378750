"""Data frames and Parquet files, whatever Arrow types their makers chose."""

import json
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
import pytest

from blotter.formats.parser import RecordMapping
from blotter.jobs.source import Field, SourceSpec
from blotter.sources.files import expand
from blotter.sources.reader import read_files

DIGITS = ["7", None, "x"]
VIEW = pa.string_view()


def read(given, fields, **source):
    [parsed] = read_files(expand(given), RecordMapping(SourceSpec(fields, **source)))
    return parsed


@pytest.mark.parametrize(
    "column",
    [
        *(pa.array(DIGITS, kind) for kind in (VIEW, pa.large_string(), pa.binary_view(), pa.large_binary())),
        pa.array(DIGITS, pa.binary(1)),
        pa.array(DIGITS).dictionary_encode(),
        pa.DictionaryArray.from_arrays(pa.array([0, None, 1], pa.uint32()), pa.array(["7", "x"], VIEW)),
        pc.run_end_encode(pa.array(DIGITS)),
    ],
    ids=lambda column: str(column.type),
)
def test_every_layout_of_text_reads_as_text(column):
    frame = pa.table({"value": column, "unused": column})
    assert read(frame, {"value": Field()}).events["value"].to_pylist() == DIGITS
    parsed = read(frame, {"value": Field("integer")})
    assert parsed.events["value"].to_pylist() == [7, None]
    assert json.loads(parsed.rejects["raw"][0].as_py()) == {"value": "x", "unused": "x"}


def test_bytes_are_read_as_utf8():
    parsed = read(pa.table({"b": ["é".encode(), b"\xff"]}), {"b": Field()})
    assert (parsed.events["b"].to_pylist(), parsed.ledger.reasons) == (["é"], {"bytes that are not text": 1})


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        ({"a": "it's", "b": [1, None]}, pa.struct({"a": VIEW, "b": pa.large_list(pa.int8())})),
        (["x, y", None], pa.large_list(VIEW)),
        (["x"], pa.list_view(pa.string())),
        ([1, 2], pa.list_(pa.int64(), 2)),
        ({"k": "v"}, pa.map_(pa.string(), VIEW)),
    ],
    ids=str,
)
def test_a_nested_value_read_as_text_is_json(value, kind):
    frame = pa.table({"n": pa.array([value, value, None, value], kind)[1:]})
    text = read(frame, {"n": Field()}).events["n"].to_pylist()
    assert [each and json.loads(each) for each in text] == [value, None, value]


def test_a_parquet_struct_read_as_text_is_json(tmp_path):
    rows = pa.Table.from_pylist([{"n": {"a": "b", "sum": Decimal("9007199254740993.01")}}])
    pyarrow.parquet.write_table(rows, tmp_path / "a.parquet")
    text = read(tmp_path / "a.parquet", {"n": Field()}).events["n"][0].as_py()
    assert text == '{"a":"b","sum":9007199254740993.01}'


def test_the_decimal_setting_does_not_apply_to_typed_numbers():
    frame = pa.table({"n": [Decimal("1.234")]})
    assert read(frame, {"n": Field("double")}, decimal=",").events["n"].to_pylist() == [1.234]


def test_a_column_of_mixed_types_is_text_and_spoils_no_other():
    frame = pd.DataFrame(
        {
            "id": [1, 2, 3],
            "mixed": [1, "a", None],
            "odd": [object(), {"a": 1}, 2**70],
            "complex": [1j, 2j, 3j],
        }
    ).set_index("id")
    events = read(frame, {"id": Field("integer"), "mixed": Field()}).events
    assert events.select([0, 1]).to_pydict() == {"id": [1, 2, 3], "mixed": ["1", "a", None]}
