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
from blotter.formats.detection import detect_format
from blotter.formats.file import File
from blotter.formats.format import LineScanner
from blotter.formats.scanning import Blocks, Span
from blotter.formats.text import open_text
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
    """Cuts a file into spans of about `size` bytes, or returns [None] if it must be read whole.

    `run` makes calls elsewhere, where the file opens as `theirs`.
    """
    if file.path is None or file.size <= size:
        return [None]
    format = detect_format(file, source)
    if (scanner := format.line_scanner()) is None:
        return [None]
    with open_text(file) as stream:
        if not stream.seekable():  # UTF-16 is not
            return [None]
        start = stream.tell()
    goals = [*range(size, file.size, size), file.size]
    survey_of = partial(_survey, theirs, scanner)
    guesses = [partial(survey_of, *bounds, guess=True) for bounds in pairwise(goals)]
    surveys = run([partial(survey_of, start, goals[0], format.header_line), *guesses])
    spans: list[Span] = []
    line, count, encoding = 1, 0, None
    for goal, survey in zip(goals, surveys, strict=True):
        if start >= goal:  # one record covers the whole stretch
            continue
        if survey is None or survey.start != start:
            [survey] = run([partial(survey_of, start, goal, 0 if spans else format.header_line)])
        if survey is None or line + survey.lines <= format.header_line:
            return [None]
        spans.append(Span(start, survey.end, line, count, encoding))
        start, line, count = survey.end, line + survey.lines, count + survey.records
        encoding = encoding or survey.encoding
    return spans


def _survey(
    file: File, scanner: LineScanner, start: int, goal: int, header_line: int = 0, *, guess: bool = False
) -> Survey | None:
    """Counts the records that start before `goal`. Returns None at a fault, which a whole read can place."""
    with open_text(file) as stream:
        start = end = _next_line(stream, start) if guess else start
        stream.seek(start)
        blocks, count, encoding = Blocks(stream, file.name), 0, None
        try:
            for records in filter(len, scanner(blocks)):
                bounds = byte_view(records.values)[1].astype(np.int64) + end
                taken = int(np.searchsorted(bounds[:-1], goal))
                count += int((records.offsets[:taken] > header_line).sum())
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
