"""The one step from raw records to typed rows and rejects, for files and topics, on every engine."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blotter import limits
from blotter.errors import DataError
from blotter.formats import delimited
from blotter.formats.detection import Form
from blotter.formats.json_objects import JsonSplitter
from blotter.formats.names import locate, normalized
from blotter.formats.records import rows_as_json
from blotter.jobs.source import POSITION, SourceSpec
from blotter.ledger import REJECTS, Ledger
from blotter.values.batch import Numbers, Records, Verdicts, byte_view, mask, whole
from blotter.values.fields import to_field, with_conventions
from blotter.values.text import decode
from blotter.wording import listed

UNDECODABLE = "bytes that are not text"


class RecordMapping:
    """What to make of a source's records. A job takes its fields as they are; a city maps them to offenses."""

    def __init__(self, source: SourceSpec) -> None:
        self.source = source
        self.schema = source.schema  # of the rows that `shape` returns
        self.key = source.key

    def adapt(self, source: SourceSpec, sample: Mapping[str, pa.Array]) -> SourceSpec:
        """A chance to adjust the source to one file, given some of its values as text."""
        return source

    def shape(self, fields: pa.Table, verdicts: Verdicts) -> pa.Table:
        """One row for each row of `fields`."""
        return fields


@dataclass(frozen=True)
class Parsed:
    events: pa.Table  # the reading's columns, then POSITION
    rejects: pa.Table
    ledger: Ledger


class Parser:
    """For one file or topic. Each record's fate is its own, so batching cannot change an answer."""

    def __init__(self, mapping: RecordMapping, origin: str, form: Form | None = None) -> None:
        """With no `form`, the records are messages."""
        source = mapping.source
        self._mapping = mapping
        self._origin = origin
        self._is_file = form is not None
        self._form = form or _message_form(source)
        self._wanted = {name: source.names_of(name) for name in source.fields}
        self._json = JsonSplitter(self._wanted)
        self._source = with_conventions(source, {}, self._delimiter)

    def learn_from(self, sample: Records, encoding: str | None = None) -> dict[str, pa.Array]:
        """Settles a file's conventions, and returns the sample's columns as text."""
        columns = self.split(sample, Verdicts(len(sample)), encoding)
        source = with_conventions(self._mapping.source, columns, self._delimiter)
        self._source = self._mapping.adapt(source, columns)
        return columns

    def parse(self, records: Records, encoding: str | None = None) -> Parsed:
        count, verdicts = len(records), Verdicts(len(records))
        columns = self.split(records, verdicts, encoding)
        fields = {
            name: to_field(columns[name], name, self._source, verdicts)
            if name in columns
            else pa.nulls(count, kind)
            for name, kind in zip(self._source.fields, self._source.schema.types, strict=True)
        }
        events = self._mapping.shape(pa.table(fields), verdicts)
        offsets = (
            records.offsets if records.first is None else np.arange(records.first, records.first + count)
        )
        for column, values in zip(POSITION, (records.times, records.partitions, offsets), strict=True):
            events = events.append_column(column, pa.array(np.broadcast_to(values, count), column.type))
        if verdicts.all_clear:
            return Parsed(events, REJECTS.empty_table(), verdicts.ledger())
        return Parsed(events.take(verdicts.clear()), self._rejects(records, verdicts), verdicts.ledger())

    def split(self, records: Records, verdicts: Verdicts, encoding: str | None) -> dict[str, pa.Array]:
        """The column of each field that the input has, not yet typed."""
        values = records.values
        if self._form.kind == "table":
            return {
                name: whole(values[index])
                for name, index in locate(self._wanted, values.column_names).items()
            }
        lengths = np.diff(byte_view(values)[1])
        if values.null_count:
            verdicts.skip(values.is_null(), "tombstone")
        verdicts.skip(lengths == 0, "blank")
        verdicts.reject(
            lengths > limits.RECORD_BYTES, f"longer than {limits.RECORD_BYTES // limits.MEBIBYTE} MiB"
        )
        if self._form.kind == "delimited":
            return self._split_delimited(records, verdicts, encoding)
        text = _decoded(values, encoding, verdicts)
        if self._form.kind != "lines":
            return self._json.split(text, verdicts)
        verdicts.skip(pc.utf8_is_space(text), "blank")
        return dict.fromkeys(self._wanted, text)

    @property
    def _delimiter(self) -> str | None:
        return self._form.delimiter if self._form.kind == "delimited" else None

    def _split_delimited(
        self, records: Records, verdicts: Verdicts, encoding: str | None
    ) -> dict[str, pa.Array]:
        form = self._form
        if form.header is None:
            width, places = len(self._wanted), {name: index for index, name in enumerate(self._wanted)}
        else:
            width, places = form.width, locate(self._wanted, form.header)
        exact = form.header is not None
        split = delimited.split(records, form.delimiter, width, list(places.values()), verdicts, exact=exact)
        columns = {name: _decoded(split[index], encoding, verdicts) for name, index in places.items()}
        verdicts.skip(self._header_rows(records, columns, places, encoding), "header line")
        return columns

    def _header_rows(
        self, records: Records, columns: dict[str, pa.Array], places: dict[str, int], encoding: str | None
    ) -> Numbers:
        """Headers among the records: in a topic, or where two files were pasted together."""
        names = [*(self._form.header or ()), *(name for names in self._wanted.values() for name in names)]
        # A column of numbers has no letters to search, so it is the cheapest place to look.
        probe = min(
            reversed(columns), key=lambda name: self._source.fields[name].type not in ("integer", "double")
        )
        suspects = records.offsets == 0
        if byte_view(columns[probe])[0].max(initial=0) >= ord("A"):
            spellings = {
                spelling
                for name in names
                for spelling in (name.strip().lower(), normalized(name), normalized(name).replace("_", " "))
            }
            words = pc.utf8_lower(pc.utf8_trim(columns[probe], " \t\ufeff"))
            suspects |= mask(pc.is_in(words, pa.array(spellings)))
        headers = []
        for row in np.flatnonzero(suspects):
            cells = delimited.cells(records.values[row].as_py() or b"", self._form.delimiter, encoding)
            found = locate(self._wanted, cells)
            if found.keys() >= places.keys() and found != places and len(found) > 1:
                raise DataError(
                    f"{self._origin}: the header at {'line' if self._is_file else 'offset'} {records.offsets[row]:,} "
                    f"has the columns {listed(cells)}, but the records are read as {listed(self._form.header or places)}. "
                    + (
                        "Split the file there."
                        if self._is_file
                        else "Declare the fields in the header's order."
                    )
                )
            if sum(found.get(name) == index for name, index in places.items()) * 2 > len(places):
                headers.append(row)
        return np.array(headers, np.int64)

    def _rejects(self, records: Records, verdicts: Verdicts) -> pa.Table:
        rows, reasons = verdicts.rejected()
        raw = records.values.take(rows)
        if self._form.kind == "table":
            raw = rows_as_json(raw)
        elif self._is_file:
            raw = pc.ascii_rtrim(raw.view(pa.string()), "\r\n").view(pa.binary())
        nothing, offsets = pa.nulls(len(rows)), records.offsets[rows]
        partitions = np.broadcast_to(records.partitions, len(records))[rows]
        position = (offsets, nothing, nothing) if self._is_file else (nothing, partitions, offsets)
        columns = [pa.repeat(self._origin, len(rows)), *position, reasons, raw]
        return pa.table(columns, names=REJECTS.names).cast(REJECTS)


def _message_form(source: SourceSpec) -> Form:
    if source.format == "delimited":
        return Form("delimited", source.delimiter, len(source.fields))
    return Form("lines" if source.format == "text" else "json_lines")


def _decoded(values: pa.Array, encoding: str | None, verdicts: Verdicts) -> pa.Array:
    text = decode(values, encoding)
    if text.null_count > values.null_count:
        verdicts.reject(pc.and_(text.is_null(), values.is_valid()), UNDECODABLE)
    return text
