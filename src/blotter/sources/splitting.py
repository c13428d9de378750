"""Cutting a long text file into spans that can be read apart, with the answer of reading it whole.

Each stretch is surveyed on the guess that a record starts on its first new line. A guess stands only if
the survey before it ended there; one that fell inside a quoted field is done again from the true place.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import IO

import numpy as np

from blotter import limits
from blotter.errors import DataError
from blotter.formats.detection import Form, find_form, open_text
from blotter.formats.file import File
from blotter.formats.scanning import Blocks, Span, scan_delimited, scan_lines
from blotter.jobs.source import SourceSpec
from blotter.values.batch import byte_view
from blotter.values.text import encoding_of

LINE_END = re.compile(rb"\r\n|\n|\r")


@dataclass(frozen=True)
class Survey:
    start: int
    end: int
    lines: int
    records: int
    encoding: str | None


Surveyor = Callable[[Sequence[Callable[[], Survey | None]]], list[Survey | None]]


def split(file: File, theirs: File, source: SourceSpec, size: int, run: Surveyor) -> Sequence[Span | None]:
    """[None] if it must be read whole. `run` makes calls elsewhere, where the file opens as `theirs`."""
    if file.path is None or file.size <= size:
        return [None]
    form = find_form(file, source)
    with open_text(file) as stream:
        if form.kind not in ("delimited", "lines", "json_lines") or not stream.seekable():  # UTF-16 is not
            return [None]
        start = stream.tell()
    goals = [*range(size, file.size, size), file.size]
    guesses = [partial(_survey, theirs, form, *bounds, guess=True) for bounds in pairwise(goals)]
    surveys = run([partial(_survey, theirs, form, start, goals[0], is_first=True), *guesses])
    spans: list[Span] = []
    line, count, encoding = 1, 0, None
    for goal, survey in zip(goals, surveys, strict=True):
        if start >= goal:  # one record covers the whole stretch
            continue
        if survey is None or survey.start != start:
            [survey] = run([partial(_survey, theirs, form, start, goal, is_first=not spans)])
        if survey is None or line + survey.lines <= form.header_line:
            return [None]
        spans.append(Span(start, survey.end, line, count, encoding))
        start, line, count = survey.end, line + survey.lines, count + survey.records
        encoding = encoding or survey.encoding
    return spans


def _survey(
    file: File, form: Form, start: int, goal: int, *, guess: bool = False, is_first: bool = False
) -> Survey | None:
    """Of the records that start before `goal`. None at a fault, which a whole read can place by its line."""
    with open_text(file) as stream:
        start = end = _next_line(stream, start) if guess else start
        stream.seek(start)
        blocks, count, encoding = Blocks(stream, file.name), 0, None
        batches = (
            scan_delimited(blocks, form.delimiter, form.width)
            if form.kind == "delimited"
            else scan_lines(blocks, with_ends=True)
        )
        try:
            for records in filter(len, batches):
                bounds = byte_view(records.values)[1].astype(np.int64) + end
                taken = int(np.searchsorted(bounds[:-1], goal))
                count += int((records.offsets[:taken] > (form.header_line if is_first else 0)).sum())
                encoding, end = encoding or encoding_of(records.values[:taken]), int(bounds[taken])
                if taken < len(records):
                    return Survey(start, end, int(records.offsets[taken]) - 1, count, encoding)
        except DataError:
            return None
    return Survey(start, file.size, blocks.line - 1, count, encoding)


def _next_line(stream: IO[bytes], position: int) -> int:
    stream.seek(position - 1)
    found = LINE_END.search(stream.read(limits.MEBIBYTE))
    return position - 1 + found.end() if found else position
