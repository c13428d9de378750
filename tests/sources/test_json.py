"""A JSON record's values depend on that record alone, and its numbers keep their digits."""

import json
import pickle
import time

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from blotter.formats.file import from_bytes
from blotter.formats.parser import Parser, RecordMapping
from blotter.jobs.source import Field, SourceSpec
from blotter.sources.reader import read_files
from blotter.values.batch import Records


def parser_of(fields, **source):
    return Parser(RecordMapping(SourceSpec(fields, **source)), "test")


def parse(parser, messages):
    return parser.parse(Records(pa.array(messages, pa.binary()), np.arange(len(messages))))


def column(field, values, **source):
    messages = [f'{{"note": "a \\\\\\" 1.00000000000000000001\\\\", "n": {value}}}' for value in values]
    return parse(parser_of({"n": field}, **source), messages).events["n"].to_pylist()


BEST_FIRST = ["amount", "AMOUNT", "Amount", "total", " total", "Total"]
RECORDS = st.dictionaries(st.sampled_from([*BEST_FIRST, "id"]), st.none() | st.integers(0, 99))


@settings(max_examples=150)
@given(st.lists(st.lists(RECORDS, min_size=1, max_size=4), max_size=4))
@example([[{"total": 2}], [{"Amount": 1, "total": 2}]])
def test_the_first_listed_name_wins_however_records_are_batched(batches):
    parser = parser_of({"n": Field("integer", columns=("amount", "total"))})
    for batch in batches:
        expected = [
            next((each[key] for key in BEST_FIRST if each.get(key) is not None), None) for each in batch
        ]
        assert parse(parser, list(map(json.dumps, batch))).events["n"].to_pylist() == expected


def test_an_array_has_no_field_named_by_a_number():
    assert parse(parser_of({"0": Field()}), ["[1]"]).ledger.reasons == {"JSON, but not an object": 1}


def test_a_long_number_keeps_its_digits():
    long = ["9007199254740993.0", "-9007199254740993.00", "1.0000000000000000001", "1e-400"]
    assert column(Field("integer"), [*long, "1e3", "7.0"]) == [2**53 + 1, -(2**53) - 1, 1000, 7]
    nested = ['[9007199254740993.0,"x"]', '{"a":0.12345678901234567891}']
    assert column(Field("text"), [*long, *nested, "1.5"]) == [*long, *nested, "1.5"]


def test_a_feature_keeps_its_digits():
    features = (
        b'{"features": [{"properties": {"n": 9007199254740993.0}, "geometry": {"x": -71.123456789012345}}]}'
    )
    mapping = RecordMapping(SourceSpec({"n": Field("integer"), "longitude": Field("double")}))
    [parsed] = read_files([from_bytes("map.json", features)], mapping)
    assert parsed.events.select([0, 1]).to_pylist() == [{"n": 2**53 + 1, "longitude": -71.123456789012345}]


def test_the_decimal_setting_applies_to_strings_and_not_to_numbers():
    assert column(Field("double"), ["1.234", '"1.234"', "1.5", '"1,5"'], decimal=",") == [
        1.234,
        1234,
        1.5,
        1.5,
    ]


def test_a_parser_can_be_sent_to_another_process():
    parser = pickle.loads(pickle.dumps(parser_of({"n": Field("integer")})))
    assert parse(parser, ['{"N": 1}']).events["n"].to_pylist() == [1]


@pytest.mark.parametrize("spell", [str.lower, str.upper])
def test_ten_times_the_fields_cost_about_ten_times_as_much(spell):
    def seconds(count):
        parser = parser_of({f"f{index}": Field("integer") for index in range(count)})
        messages = [json.dumps({spell(f"f{index}"): index for index in range(count)})] * 200
        start = time.process_time()
        assert parse(parser, messages).events[count - 1][0].as_py() == count - 1
        return time.process_time() - start

    assert min(seconds(4000), seconds(4000)) < 30 * max(seconds(400), seconds(400))
