"""One value, one verdict: what fits each type, whatever stands beside it."""

from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from blotter.formats.parser import Parser, RecordMapping
from blotter.jobs.source import Field, SourceSpec
from blotter.values.batch import Records

REJECTED = object()


def parse(values, field, **source):
    """Each value's typed form, or REJECTED."""
    messages = pa.array([f'x;"{value}"'.encode() for value in values])
    mapping = RecordMapping(SourceSpec({"label": Field(), "value": field}, "delimited", ";", **source))
    events = Parser(mapping, "test").parse(Records(messages, np.arange(1, len(values) + 1))).events
    typed = dict(zip(events["_offset"].to_pylist(), events["value"].to_pylist(), strict=True))
    return [typed.get(offset, REJECTED) for offset in range(1, len(values) + 1)]


@pytest.mark.parametrize(
    ("kind", "cases"),
    [
        (
            "integer",
            {"7": 7, " -7 ": -7, "+7": 7, "0486": 486, "111111.0": 111111, "1,234,567": 1234567, "": None},
        ),
        ("integer", {"9223372036854775807": 2**63 - 1, "-9223372036854775808": -(2**63), " ": None}),
        (
            "integer",
            dict.fromkeys(
                ["1.5", "true", "abc", "0x10", "1_000", "1d", "9223372036854775808", "1.2E+11"], REJECTED
            ),
        ),
        (
            "double",
            {
                "1.5": 1.5,
                "-75,5698": -75.5698,
                "1e3": 1000,
                "1,234.5": 1234.5,
                "1.234,5": 1234.5,
                "1 234,5": 1234.5,
            },
        ),
        ("double", dict.fromkeys(["nan", "inf", "1e999", "1.2.3", "12,34,56", "$5", "13,000"], REJECTED)),
        ("boolean", {"true": True, "FALSE": False, "Y": True, "0": False, "maybe": REJECTED}),
        ("text", {"0486": "0486", "141A": "141A", " a ": " a ", "": None, "NA": "NA"}),
        (
            "date",
            {
                "2024-03-01": date(2024, 3, 1),
                "2024-03-01 00:00": date(2024, 3, 1),
                "2024-03-01 10:00": REJECTED,
            },
        ),
        (
            "timestamp",
            dict.fromkeys(["2023-02-29", "epoch", "infinity", "42", "1/2/09", "2024-01-01 25:00"], REJECTED),
        ),
    ],
)
def test_a_value_fits_its_type_or_rejects_its_record(kind, cases):
    assert parse(list(cases), Field(kind)) == list(cases.values())
    assert [parse([value], Field(kind))[0] for value in cases] == list(cases.values())


def test_a_number_that_contradicts_the_decimal_setting_is_rejected():
    values = ["13,000", "13.000", "1.5", "1,234.5", "1,234,567", "1,5", "1.234,5", "1.234.567", "1 234", "7"]
    no = REJECTED
    assert parse(values, Field("double"), decimal=".") == [
        13000,
        13,
        1.5,
        1234.5,
        1234567,
        no,
        no,
        no,
        1234,
        7,
    ]
    assert parse(values, Field("double"), decimal=",") == [
        13,
        13000,
        no,
        no,
        no,
        1.5,
        1234.5,
        1234567,
        1234,
        7,
    ]


@pytest.mark.parametrize(
    "spelling",
    [
        *(
            "2009-01-02 18:17",
            "2009-01-02T18:17:00.000",
            "2009/01/02 06:17:00 PM",
            "1/2/09 18:17",
            "01/02/2009 6:17 pm",
        ),
        *(
            "2 Jan 2009 18:17",
            "02-Jan-09 18:17",
            "January 2, 2009 6:17 PM",
            "2009 Jan 02 06:17:00 PM",
            "20090102 181700",
        ),
        *(
            "Fri, 02 Jan 2009 23:17:00 GMT",
            "2009-01-02T23:17:00Z",
            "2009-01-03 00:17:00+01",
            "2009-01-03T04:47:00+05:30",
        ),
        *("2009-01-02T18:17:00.0000000", "1230938220000"),
    ],
)
def test_usual_spellings_give_the_same_local_time(spelling):
    assert parse([spelling], Field("timestamp"), timezone="America/New_York") == [
        datetime(2009, 1, 2, 18, 17)
    ]


def test_a_format_sets_the_order_of_day_and_month_for_other_spellings_too():
    field = Field("date", "%d/%m/%Y")
    assert parse(["01/02/2024", "1/2/24", "2024-02-01", "02/13/2024"], field) == [
        *[date(2024, 2, 1)] * 3,
        REJECTED,
    ]


def test_clock_changes_lose_no_record():
    times = ["2024-03-10 02:30", "2024-11-03T01:30:00-04:00", "2024-11-03T01:30:00-05:00"]
    expected = [datetime(2024, 3, 10, 2, 30), *[datetime(2024, 11, 3, 1, 30)] * 2]
    assert parse(times, Field("timestamp"), timezone="America/New_York") == expected


NEAR_MISSES = {
    "integer": st.text("0123456789-+.,xe ", max_size=6),
    "double": st.text("0123456789-+.,eEinf ", max_size=6),
    "timestamp": st.from_regex(
        r"20[012][09]-[01][012]-[0-3][019]([T ][012][034](:[056]0(:[056]0(\.[0-9]{1,7})?)?)?Z?)?",
        fullmatch=True,
    ),
}


@given(
    st.sampled_from(list(NEAR_MISSES)).flatmap(
        lambda kind: st.tuples(st.just(kind), st.lists(NEAR_MISSES[kind], min_size=1, max_size=6))
    )
)
@example(("double", ["1.", ".5", "+1", "-.5e1", "+1.234", "1e+2"]))
def test_a_value_reads_the_same_alone_as_beside_a_bad_one(case):
    kind, values = case
    assert parse([*values, "bad"], Field(kind))[:-1] == [parse([value], Field(kind))[0] for value in values]
