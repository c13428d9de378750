"""From delimited records (RFC 4180) to columns of bytes."""

import csv
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from blotter.values.batch import Numbers, Records, Verdicts, byte_view, mask, spread, whole
from blotter.values.text import without_line_ends

BAD_QUOTES = "a quote is not closed, or a line ends outside quotes"
QUOTE, LINE_FEED, RETURN = b'"\n\r'


class Grammar:
    """Regular expressions for records, used only where the fast reader balks or could be fooled."""

    def __init__(self, delimiter: str) -> None:
        self.mark = rf"\x{ord(delimiter):02x}"
        bare = rf'[^"\r\n{self.mark}][^\r\n{self.mark}]*'
        self.field = rf'(?:"(?:[^"]|"")*" *|{bare})?'
        self.lax_field = rf'(?:"(?:[^"]|"")*"(?:{bare})?|{bare})?'  # as the fast reader takes it
        self.well_formed = rf"^{self.field}(?:{self.mark}{self.field})*[\r\n]*$"
        self.leaves_quote_open = rf'^(?:{self.field}{self.mark})*"(?:[^"]|"")*$'
        self.blank = rf'^(?:[\s\x1a{self.mark}]|"")*$'

    def fields(self, count: int, *, lax: bool = False) -> str:
        field = self.lax_field if lax else self.field
        return field + (self.mark + field) * (count - 1)


def split_fields(
    records: Records, delimiter: str, width: int, wanted: Sequence[int], verdicts: Verdicts, *, exact: bool
) -> dict[int, pa.Array]:
    """Returns the wanted columns, a row for every record. Unless `exact`, fields past `width` are ignored."""
    grammar = Grammar(delimiter)
    lines, suspects = _as_lines(records)
    data, bounds = byte_view(lines)
    first = data[bounds[:-1]]
    maybe_blank = np.flatnonzero((first <= ord(" ")) | (first == ord(delimiter)) | (first == QUOTE))
    verdicts.skip(_matching(lines, maybe_blank, grammar.blank), "blank")
    verdicts.reject(np.setdiff1d(suspects, _matching(lines, suspects, grammar.well_formed)), BAD_QUOTES)

    rows = verdicts.clear()
    table = _read(lines if verdicts.all_clear else lines.take(rows), delimiter, width, wanted)
    if table is None:
        lines = _reject_other_widths(lines, rows, grammar, width, verdicts, exact=exact)
        rows = verdicts.clear()
        table = _read(lines.take(rows), delimiter, width, wanted)
        assert table is not None
    return {index: spread(whole(table[str(index)]), rows, len(records)) for index in wanted}


def cells(line: bytes, delimiter: str, encoding: str | None) -> list[str]:
    try:
        return next(csv.reader([line.decode(encoding or "utf-8", "replace")], delimiter=delimiter), [])
    except csv.Error:
        return []


def _as_lines(records: Records) -> tuple[pa.Array, Numbers]:
    """Each record with one line end, and those that could throw the reader out of step."""
    if records.odd_quotes is not None:
        return records.values, np.flatnonzero(records.odd_quotes)
    messages = records.values.fill_null(b"") if records.values.null_count else records.values
    data = byte_view(messages)[0]
    suspects = np.empty(0, np.int64)
    if (data == QUOTE).any() or data.min(initial=255) <= RETURN:
        messages = without_line_ends(messages)
        suspects = np.flatnonzero(~mask(pc.match_substring_regex(messages, r'^(?:[^"\r\n]|"[^"\r\n]*")*$')))
    return pc.binary_join_element_wise(messages, b"", b"\n"), suspects


def _read(lines: pa.Array, delimiter: str, width: int, wanted: Sequence[int]) -> pa.Table | None:
    """Reads with Arrow. Returns None unless each record gives exactly one row of the right width."""
    names = [str(index) for index in dict.fromkeys(wanted)]
    if not len(lines):
        return pa.table({name: pa.array([], pa.binary()) for name in names})
    data = byte_view(lines)[0]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=list(map(str, range(width)))
            ),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                include_columns=names,
                column_types=dict.fromkeys(names, pa.binary()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    # A quote left open on the last line swallows no other row, so the count would not show it.
    last_closed = pc.match_substring_regex(lines[-1:], Grammar(delimiter).leaves_quote_open).false_count
    return table if table.num_rows == len(lines) and last_closed else None


def _reject_other_widths(
    lines: pa.Array, rows: Numbers, grammar: Grammar, width: int, verdicts: Verdicts, *, exact: bool
) -> pa.Array:
    """Rejects the rows with too few or too many fields. Returns the lines, cut to `width` fields where more are allowed."""
    declared, further = grammar.fields(width, lax=True), f"(?:{grammar.mark}{grammar.lax_field})"
    others = np.setdiff1d(rows, _matching(lines, rows, rf"^{declared}[\r\n]*$"), assume_unique=True)
    longer = _matching(lines, others, rf"^{declared}{further}+[\r\n]*$")
    shorter = _matching(lines, np.setdiff1d(others, longer), rf"^{grammar.lax_field}{further}*[\r\n]*$")
    verdicts.reject(shorter, f"fewer than {width} fields")
    verdicts.reject(np.setdiff1d(others, longer), BAD_QUOTES)
    if exact:
        verdicts.reject(longer, f"more than {width} fields")
        return lines
    is_longer = np.zeros(len(lines), bool)
    is_longer[longer] = True
    shortened = pc.replace_substring_regex(
        lines.take(longer), rf"(?s)^({declared}){grammar.mark}.*$", "\\1\n"
    )
    return pc.replace_with_mask(lines, pa.array(is_longer), shortened)


def _matching(lines: pa.Array, rows: Numbers, pattern: str) -> Numbers:
    if not len(rows):
        return rows
    matching: Numbers = rows[mask(pc.match_substring_regex(lines.take(rows), pattern))]
    return matching
