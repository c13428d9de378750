"""Text to numbers and booleans. What does not fit comes back as NULL."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from blotter.jobs.source import DecimalMark
from blotter.values.batch import byte_view, per_distinct

PLAIN = r"^-?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"
# 1,234 and 1.234 are the only spellings that need to know the source's decimal mark.
DOUBTFUL = r"^[-+]?[1-9]\d{0,2}[%s]\d{3}$"
GROUPED = re.compile(r"(-?[1-9]\d{0,2}([,.' \xa0\u202f])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d*))?", re.ASCII)

TRUE = ["true", "t", "yes", "y", "1"]
FALSE = ["false", "f", "no", "n", "0"]
WIDE_INTEGER = pa.decimal128(38, 0)


def quick_cast(text: pa.Array, to: pa.DataType) -> pa.Array | None:
    """Arrow's strict cast, or None if any value needs a closer look."""
    try:
        if len(text) > 256:
            text[:16].cast(to)  # a cast that fails on every value is slow
        return text.cast(to)
    except pa.ArrowInvalid:
        return None


def to_integers(text: pa.Array, decimal: str | None) -> pa.Array:
    no_letters = byte_view(text)[0].max(initial=0) <= ord("9")  # Arrow would read 0x10 as 16
    if no_letters and (values := quick_cast(text, pa.int64())) is not None:
        return values
    digits = pc.replace_substring_regex(_respell(text, decimal), r"\.0*$", "")
    wide = _only(digits, pc.match_substring_regex(digits, r"^-?0*\d{1,19}$")).cast(WIDE_INTEGER)
    in_range = pc.and_(pc.greater_equal(wide, -(2**63)), pc.less_equal(wide, 2**63 - 1))
    return _only(wide, in_range).cast(pa.int64())


def to_doubles(text: pa.Array, decimal: str | None) -> pa.Array:
    values = None if decimal == "," else quick_cast(text, pa.float64())
    return finite(_respell(text, decimal).cast(pa.float64()) if values is None else values)


def to_booleans(text: pa.Array) -> pa.Array:
    words = pc.ascii_lower(pc.utf8_trim_whitespace(text))
    return pc.less(pc.index_in(words, pa.array(TRUE + FALSE)), len(TRUE))


def finite(values: pa.Array) -> pa.Array:
    is_finite = pc.is_finite(values)
    return _only(values, is_finite) if is_finite.false_count else values


def doubtful(text: pa.Array, marks: str = ",") -> pa.Array:
    """Marks the numbers, such as 1,234, whose one mark could be for decimals or for thousands."""
    return pc.match_substring_regex(pc.utf8_trim_whitespace(text), DOUBTFUL % marks)


def contradicts(text: pa.Array, decimal: str) -> pa.Array:
    """Marks the numbers that cannot have been written with this decimal mark."""
    other = "," if decimal == "." else "."
    repeats_mark = pc.greater(pc.count_substring(text, decimal), 1)
    if not (byte_view(text)[0] == ord(other)).any():
        return repeats_mark
    grouped = rf"^\D*[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+(?:[{decimal}]\d*)?[^\d.,]*$"
    misplaced = pc.and_not(pc.match_substring(text, other), pc.match_substring_regex(text, grouped))
    return pc.or_(repeats_mark, misplaced)


def decimal_mark(text: pa.Array) -> DecimalMark | None:
    """The mark that most of the unmistakable decimals use."""
    clear = text.filter(pc.invert(doubtful(text, ".,")))
    points, commas = (
        pc.match_substring_regex(clear, rf"^[^{mark}]*\d[{mark}]\d+\s*$").true_count for mark in ".,"
    )
    return None if points == commas else "." if points > commas else ","


def _respell(text: pa.Array, decimal: str | None) -> pa.Array:
    """Writes each number with a decimal point and no thousands marks."""
    text = pc.utf8_trim_whitespace(text)
    plain = pc.match_substring_regex(text, PLAIN)
    if decimal == "," or (byte_view(text)[0] == ord(",")).any():
        plain = pc.and_not(plain, doubtful(text, "." if decimal == "," else ","))
    others = pc.invert(plain).fill_null(False)

    def ungroup(distinct: pa.Array) -> pa.Array:
        return pa.array([_ungroup(value, decimal) for value in distinct.to_pylist()], pa.string())

    pointed = pc.replace_substring(text, ",", ".")
    return pc.replace_with_mask(pointed, others, per_distinct(text.filter(others), ungroup))


def _ungroup(value: str, decimal: str | None) -> str | None:
    value = re.sub(r"^\+(?!-)", "", value).replace("\u2212", "-")
    if re.match(DOUBTFUL % ".,", value, re.ASCII):
        if decimal is None and "," in value:
            return None
        if (decimal or ".") in value:
            return value.replace(",", ".")
    if grouped := GROUPED.fullmatch(value):
        return grouped[1].replace(grouped[2], "") + (f".{grouped[3]}" if grouped[3] else "")
    return value.replace(",", ".") if re.match(PLAIN, value, re.ASCII) else None


def _only(values: pa.Array, wanted: pa.Array) -> pa.Array:
    return pc.if_else(wanted, values, None)
