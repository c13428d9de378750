"""Reading files through the parser, on all cores, with the checks that only a file allows."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import TypeVar

import numpy as np
import pyarrow.compute as pc

from blotter.errors import DataError
from blotter.formats.detection import detect_format
from blotter.formats.file import File
from blotter.formats.format import Format, MissingColumns
from blotter.formats.names import locate
from blotter.formats.parser import Parsed, Parser, RecordMapping
from blotter.formats.scanning import Span
from blotter.jobs.source import SourceSpec
from blotter.values.batch import Records
from blotter.values.fields import AMBIGUOUS

log = logging.getLogger("blotter")

SAMPLE_ROWS = 1000
WORKERS = min(os.cpu_count() or 1, 8)  # more would only wait for the thread that cuts the blocks

Done = TypeVar("Done")
OnBytes = Callable[[int], None]


def read_files(
    files: list[File],
    mapping: RecordMapping,
    on_bytes: OnBytes | None = None,
    *,
    first: int = 0,
    time: int = 0,
) -> Iterator[Parsed]:
    """Parses files in order. A record's position is `time`, its file's number from `first`, and its own."""
    steps = (
        step
        for number, file in enumerate(files, first)
        for step in _steps(file, mapping, on_bytes, number, time)
    )
    return in_parallel(steps)


def read_span(
    file: File, span: Span | None, mapping: RecordMapping, number: int, time: int
) -> Iterator[Parsed]:
    """Parses a span of a file, or all of it, on one core, with the result that `read_files` gives."""
    return (step() for step in _steps(file, mapping, None, number, time, span))


def readable(files: list[File], source: SourceSpec) -> list[File]:
    """Leaves out the sheets and archive members that are plainly something else, such as notes."""
    kept, faults = [], []
    for file in files:
        try:
            if file.among_others:
                format = detect_format(file, source)
                format.check_columns(file, next(map(_sample, format.records(file)), None), source)
            kept.append(file)
        except MissingColumns as fault:
            found = locate(source.names, column_names(file))
            if len(found) * 2 > len(source.fields):
                raise
            faults.append(fault)
    if not kept and faults:
        raise faults[0]
    for each in faults:
        log.warning("Left out: %s", each)
    return kept


def column_names(file: File) -> list[str]:
    """Lists a header's names, or the keys that a sample of the records has."""
    format = detect_format(file)
    return format.names(map(_sample, islice(format.records(file), 1)))


def in_parallel(steps: Iterable[Callable[[], Done]]) -> Iterator[Done]:
    """Runs steps on a pool and yields their results in order, with few enough steps under way to bound memory."""
    with ThreadPoolExecutor(WORKERS) as pool:
        pending: deque[Future[Done]] = deque()
        for step in steps:
            pending.append(pool.submit(step))
            if len(pending) > WORKERS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _steps(
    file: File,
    mapping: RecordMapping,
    on_bytes: OnBytes | None,
    number: int,
    time: int,
    span: Span | None = None,
) -> Iterator[Callable[[], Parsed]]:
    format = detect_format(file, mapping.source)
    batches = format.records(file)
    first = next(batches, None)
    sample = _sample(first) if first else None
    if warning := format.check_columns(file, sample, mapping.source):
        log.warning("%s", warning)
    if first is None or sample is None:
        return
    parser, encoding, count = (
        Parser(mapping, file.name, format),
        format.encoding or format.encoding_of(first),
        0,
    )
    parser.learn_from(sample, encoding)
    batches = chain([first], batches)
    if span:
        batches, encoding, count = format.records(file, span), encoding or span.encoding, span.first
    for records in batches:
        if records is not first:
            encoding = encoding or format.encoding_of(records)
        if wanted := _wanted(file, records, count):
            yield partial(_parse, parser, format, replace(wanted, partitions=number, times=time), encoding)
        count += len(records)
        if on_bytes:
            on_bytes(records.values.nbytes)


def _wanted(file: File, records: Records, first: int) -> Records:
    """Returns the records from the file's `start` on. `first` is the number of the first one given."""
    passed = max(file.start - first, 0)
    return replace(records.take(np.arange(passed, len(records))) if passed else records, first=first + passed)


def _parse(parser: Parser, format: Format, records: Records, encoding: str | None) -> Parsed:
    """Parses a batch, and stops the run where a reject would hide a guess or other records."""
    parsed = parser.parse(records, encoding)
    rejects = parsed.rejects
    if not len(rejects):
        return parsed
    for reject in rejects.filter(pc.match_substring(rejects["reason"], AMBIGUOUS))[:1].to_pylist():
        shown = reject["raw"][:200].decode(errors="replace")
        raise DataError(
            f"{reject['source']}, line {reject['line']:,}: {reject['reason']}. The record is: {shown}"
        )
    format.check_rejects(rejects)
    return parsed


def _sample(records: Records) -> Records:
    return records.take(np.arange(0, len(records), max(1, len(records) // SAMPLE_ROWS)))
