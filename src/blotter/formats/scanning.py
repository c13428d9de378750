"""Cutting a stream of bytes into records, a block at a time, without copying them."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blotter import limits
from blotter.errors import DataError
from blotter.formats.delimited_fields import LINE_FEED, QUOTE, RETURN, Grammar
from blotter.values.batch import Numbers, Records, cut, mask
from blotter.values.text import without_line_ends

log = logging.getLogger("blotter")

BLOCK_BYTES = 4 * limits.MEBIBYTE


@dataclass(frozen=True)
class Span:
    """Bytes of a file that hold whole records, with what a reader from the file's start would know there."""

    start: int
    end: int
    line: int
    first: int  # how many records come before
    encoding: str | None


class Blocks:
    """Reads a stream in blocks. Each starts with what the reader of the last one left over."""

    def __init__(
        self, stream: IO[bytes], name: str, line: int = 1, end: int | None = None, scale: int = 1
    ) -> None:
        self._stream = stream
        self._end = end
        self._size = BLOCK_BYTES * scale
        self.name = name
        self._left = b""
        self.line = line
        self.is_last = False

    def __iter__(self) -> Iterator[bytes]:
        ahead = self._read()
        while not self.is_last:
            block, ahead = self._left + ahead, self._read()
            self.is_last = not ahead
            if block:
                yield block + b"\n" if self.is_last and block[-1] not in (LINE_FEED, RETURN) else block

    def leave(self, rest: bytes, lines_taken: int) -> None:
        self._left = rest
        self.line += lines_taken
        if len(rest) > limits.RECORD_BYTES:
            raise DataError(
                f"{self.name}: the record that starts on line {self.line:,} is longer than the limit of "
                f"{limits.RECORD_BYTES // limits.MEBIBYTE} MiB. Look there for a missing line end or quote."
            )

    def _read(self) -> bytes:
        wanted = self._size if self._end is None else min(self._size, self._end - self._stream.tell())
        return self._stream.read(wanted)


def scan_lines(blocks: Blocks, *, with_ends: bool = False) -> Iterator[Records]:
    for block in blocks:
        bounds = _line_bounds(block, blocks.is_last)
        lines = cut(block, bounds)
        if not with_ends:
            lines = without_line_ends(lines)
        yield Records(lines, blocks.line + np.arange(len(lines)))
        blocks.leave(block[bounds[-1] :], len(lines))


def scan_delimited(blocks: Blocks, delimiter: str, width: int) -> Iterator[Records]:
    """Lines with their ends, joined where a quoted field runs over several.

    Lines are joined only if together they make a well-formed record of the right width. So a stray
    quote spoils its own line and no other.
    """
    grammar = Grammar(delimiter)
    for block in blocks:
        bounds = _line_bounds(block, blocks.is_last)
        is_quote = np.frombuffer(block, np.uint8, bounds[-1]) == QUOTE
        odd_quotes = np.bitwise_xor.reduceat(is_quote.view(np.uint8), bounds[:-1]).view(bool)
        starts, count = np.arange(len(odd_quotes)), len(odd_quotes)
        if odd_quotes.any():
            continues, undecided = _continuations(block, bounds, odd_quotes, grammar, width)
            if (
                undecided is not None
                and not blocks.is_last
                and len(block) - bounds[undecided] < limits.RECORD_BYTES
            ):
                count = undecided
            starts = np.flatnonzero(~continues[:count])
            odd_quotes = odd_quotes[starts]
        yield Records(
            cut(block, bounds[np.append(starts, count)]), blocks.line + starts, odd_quotes=odd_quotes
        )
        blocks.leave(block[bounds[count] :], count)


def scan_json(blocks: Blocks, *, in_array: bool, first_array_only: bool) -> Iterator[Records]:
    """The elements of JSON arrays, or else values that follow one another, over any number of lines."""
    level, depth_before = int(in_array), 0
    for block in blocks:
        data = np.frombuffer(block, np.uint8).copy()
        places, steps = _json_punctuation(data, depth_before, level)
        depths = depth_before + np.cumsum(steps)
        closed = np.flatnonzero(depths == 0)[: int(first_array_only)]
        if len(closed):
            places, steps, depths = (each[: closed[0] + 1] for each in (places, steps, depths))
        outer = np.where(
            steps > 0, depths <= level, depths - steps <= level
        )  # commas and the array's brackets
        ends = outer if in_array else outer | (depths == 0)
        data[places[outer]] = ord(" ")
        bounds = np.concatenate([[0], places[ends] + 1])
        depth_before = depths[ends][-1] if ends.any() else depth_before
        if blocks.is_last and not len(closed):
            bounds = np.append(bounds, len(data))
        padded = cut(data, bounds).view(pa.string())
        started = pc.ascii_ltrim_whitespace(padded)
        lengths = pc.binary_length(started).to_numpy()
        line_ends = _line_bounds(block, is_last=True)[1:]
        lines = blocks.line + np.searchsorted(line_ends, bounds[1:] - lengths, side="right")
        yield Records(pc.ascii_rtrim_whitespace(started).view(pa.binary()), lines).take(
            np.flatnonzero(lengths)
        )
        if len(closed):
            return
        blocks.leave(block[bounds[-1] :], int(np.searchsorted(line_ends, bounds[-1], side="right")))
    if in_array and depth_before > 0:
        log.warning("%s ends before its closing bracket: the download was probably cut off.", blocks.name)


def _line_bounds(block: bytes, is_last: bool) -> Numbers:
    """Where each whole line starts, and where the last one ends. A line ends in LF, CRLF or CR."""
    data = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero(data == LINE_FEED)
    if RETURN in block:
        returns = np.flatnonzero((data if is_last else data[:-1]) == RETURN)
        ends = np.sort(np.append(ends, returns[data[np.minimum(returns + 1, len(data) - 1)] != LINE_FEED]))
    return np.append(0, ends + 1)


def _continuations(
    block: bytes, bounds: Numbers, odd_quotes: Numbers, grammar: Grammar, width: int
) -> tuple[Numbers, int | None]:
    """Which lines continue the one before, and the line whose quote may yet close in the next block."""
    odd = np.flatnonzero(odd_quotes)
    opens = mask(pc.match_substring_regex(cut(block, bounds).take(odd), grammar.leaves_quote_open))
    firsts, lasts = odd[:-1][opens[:-1]], odd[1:][opens[:-1]]
    spans = zip(bounds[firsts].tolist(), bounds[lasts + 1].tolist(), strict=True)
    joined = pa.array([block[start:end] for start, end in spans], pa.binary())
    fit = mask(pc.match_substring_regex(joined, rf"^{grammar.fields(width)}[\r\n]*$"))
    continues = np.zeros(len(odd_quotes), bool)
    for first, last in zip(firsts[fit].tolist(), lasts[fit].tolist(), strict=True):
        if not continues[first]:
            continues[first + 1 : last + 1] = True
    return continues, int(odd[-1]) if opens[-1] and not continues[odd[-1]] else None


def _json_punctuation(data: Numbers, depth: int, level: int) -> tuple[Numbers, Numbers]:
    """The places of the brackets, and of the commas no deeper than `level`, and the change of depth at each.

    Most commas and quotes lie inside records, so they are counted but never listed.
    """
    is_quote = data == QUOTE
    slashes = np.flatnonzero(data[:-1] == ord("\\"))
    run_starts = np.maximum.accumulate(np.where(np.diff(slashes, prepend=-2) > 1, slashes, 0))
    is_quote[slashes[(slashes - run_starts) % 2 == 0] + 1] = False

    def outside_strings(places: Numbers) -> Numbers:
        stretches = np.bitwise_xor.reduceat(is_quote.view(np.uint8), np.append(0, places))[:-1]
        outside: Numbers = places[np.bitwise_xor.accumulate(stretches) == 0]
        return outside

    def steps_at(places: Numbers) -> Numbers:
        steps: Numbers = (braces[places] == ord("{")).astype(np.int32) - (braces[places] == ord("}"))
        return steps

    braces = data | 32  # [ and ] are { and } less 32
    brackets = outside_strings(np.flatnonzero((braces == ord("{")) | (braces == ord("}"))))
    is_shallow = depth + np.cumsum(np.append(0, steps_at(brackets))) <= level
    between_records = np.repeat(is_shallow, np.diff(brackets, prepend=0, append=len(data)))
    commas = outside_strings(np.flatnonzero((data == ord(",")) & between_records))
    places = np.sort(np.append(brackets, commas))
    return places, steps_at(places)
