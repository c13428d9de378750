"""Reading files through the parser, on all cores, with the checks that only a file allows."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blotter.errors import DataError
from blotter.formats.detection import Form, find_form
from blotter.formats.file import File
from blotter.formats.json_objects import NOT_JSON, keys_in
from blotter.formats.names import locate
from blotter.formats.parser import Parsed, Parser, RecordMapping
from blotter.formats.records import raw_records
from blotter.formats.scanning import Span
from blotter.jobs.source import SourceSpec
from blotter.values.batch import Records
from blotter.values.fields import AMBIGUOUS
from blotter.values.text import decode, encoding_of
from blotter.wording import listed

log = logging.getLogger("blotter")

SAMPLE_ROWS = 1000
WORKERS = min(os.cpu_count() or 1, 8)  # more would only wait for the thread that cuts the blocks

Done = TypeVar("Done")
OnBytes = Callable[[int], None]


class MissingColumns(DataError):
    """A file is not of the kind that was asked for."""


def read_files(
    files: list[File],
    mapping: RecordMapping,
    on_bytes: OnBytes | None = None,
    *,
    first: int = 0,
    time: int = 0,
) -> Iterator[Parsed]:
    """In order. A record's position is `time`, its file's number counted from `first`, and its own."""
    steps = (
        step
        for number, file in enumerate(files, first)
        for step in _steps(file, mapping, on_bytes, number, time)
    )
    return in_parallel(steps)


def read_span(
    file: File, span: Span | None, mapping: RecordMapping, number: int, time: int
) -> Iterator[Parsed]:
    """On one core, what `read_files` gives for these bytes of a file, or for all of it."""
    return (step() for step in _steps(file, mapping, None, number, time, span))


def readable(files: list[File], source: SourceSpec) -> list[File]:
    """Without the sheets and archive members that are plainly something else, such as notes."""
    kept, faults = [], []
    for file in files:
        try:
            if file.among_others:
                form = find_form(file, source)
                _check_columns(file, form, next(raw_records(file, form), None), source, quietly=True)
            kept.append(file)
        except MissingColumns as fault:
            found = locate({name: source.names_of(name) for name in source.fields}, column_names(file))
            if len(found) * 2 > len(source.fields):
                raise
            faults.append(fault)
    if not kept and faults:
        raise faults[0]
    for each in faults:
        log.warning("Left out: %s", each)
    return kept


def column_names(file: File) -> list[str]:
    """A header's names, or the keys that a sample of JSON records has."""
    form = find_form(file)
    return _names(form, None if form.kind == "delimited" else next(raw_records(file, form), None))


def in_parallel(steps: Iterable[Callable[[], Done]]) -> Iterator[Done]:
    """Results in order, with few enough steps under way to bound memory."""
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
    form = find_form(file, mapping.source)
    batches = raw_records(file, form)
    first = next(batches, None)
    _check_columns(file, form, first, mapping.source)
    if first is None:
        return
    parser, encoding, count = Parser(mapping, file.name, form), form.encoding, 0
    if form.kind != "table":
        encoding = encoding or encoding_of(first.values)
    parser.learn_from(_sample(first), encoding)
    batches = chain([first], batches)
    if span:
        batches, encoding, count = raw_records(file, form, span), encoding or span.encoding, span.first
    for records in batches:
        if form.kind != "table" and records is not first:
            encoding = encoding or encoding_of(records.values)
        if wanted := _wanted(file, records, count):
            yield partial(_parse, parser, form, replace(wanted, partitions=number, times=time), encoding)
        count += len(records)
        if on_bytes:
            on_bytes(records.values.nbytes)


def _wanted(file: File, records: Records, first: int) -> Records:
    """Returns those from the file's `start` to its `stop`. `first` is the number of the first one given."""
    rows = range(len(records))[
        max(file.start - first, 0) : None if file.stop is None else max(file.stop - first, 0)
    ]
    wanted = records if len(rows) == len(records) else records.take(np.arange(rows.start, rows.stop))
    return replace(wanted, first=first + rows.start)


def _parse(parser: Parser, form: Form, records: Records, encoding: str | None) -> Parsed:
    """Stops where a reject would hide a guess, or other records."""
    parsed = parser.parse(records, encoding)
    rejects = parsed.rejects
    if not len(rejects):
        return parsed
    for reject in rejects.filter(pc.match_substring(rejects["reason"], AMBIGUOUS))[:1].to_pylist():
        shown = reject["raw"][:200].decode(errors="replace")
        raise DataError(
            f"{reject['source']}, line {reject['line']:,}: {reject['reason']}. The record is: {shown}"
        )
    if form.kind in ("json_array", "json_values"):
        several = pc.and_(
            pc.equal(rejects["reason"], NOT_JSON), pc.match_substring_regex(rejects["raw"], r"\}[\s,]*\{")
        )
        for reject in rejects.filter(several)[:1].to_pylist():
            raise DataError(
                f"{reject['source']}: the JSON record on line {reject['line']:,} is broken and runs into the next. "
                "Look there for a missing quote or brace."
            )
    return parsed


def _check_columns(
    file: File, form: Form, first: Records | None, source: SourceSpec, *, quietly: bool = False
) -> None:
    if form.kind == "lines" or (first is None and form.header is None):
        return
    if form.kind == "delimited" and form.header is None and source.format == "delimited":
        if form.width < len(source.fields):
            raise MissingColumns(
                f"{file.name} has no header naming {listed(source.fields)}, and its rows have "
                f"{form.width} field(s) where {len(source.fields)} are needed to read them by position."
            )
        if not quietly and (form.width > len(source.fields) or set(source.schema.types) == {pa.string()}):
            log.warning("%s has no header naming %s; reading by position.", file.name, listed(source.fields))
        return
    names = column_names(file) if form.kind == "delimited" and form.header is None else _names(form, first)
    found = locate({name: source.names_of(name) for name in source.fields}, names)
    missing = [
        source.names_of(name)[0]
        for name, field in source.fields.items()
        if name not in found and not field.optional
    ]
    if not missing:
        _refuse_repeated(file, form, [names[index] for index in found.values()])
    elif form.kind.startswith("json") and (found or not names):  # a JSON record may leave a key out
        if not quietly and names:
            log.warning(
                "%s: no record near the start has %s, so it reads as NULL.", file.name, listed(missing)
            )
    else:
        raise MissingColumns(
            f"{file.name} has no column {listed(missing)}. It has: {listed(names, 40) or 'none'}."
        )


def _refuse_repeated(file: File, form: Form, used: list[str]) -> None:
    header = [name.strip().lower() for name in form.header or ()]
    for name in used:
        if header.count(name.strip().lower()) > 1:
            raise DataError(f"{file.name} has two columns called {name}. Rename or remove one.")


def _names(form: Form, first: Records | None) -> list[str]:
    if form.kind == "delimited" or first is None:
        return list(form.header or ())
    if form.kind == "table":
        return list(first.values.column_names)
    values = _sample(first).values
    return keys_in(decode(values, encoding_of(values)))


def _sample(records: Records) -> Records:
    return records.take(np.arange(0, len(records), max(1, len(records) // SAMPLE_ROWS)))
