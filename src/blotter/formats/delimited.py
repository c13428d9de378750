"""Delimited text, such as CSV."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blotter.errors import DataError
from blotter.formats.delimited_fields import cells, split_fields
from blotter.formats.file import File
from blotter.formats.format import (
    Columns,
    LineScanner,
    MissingColumns,
    missing_columns,
    missing_columns_error,
)
from blotter.formats.lines import Lines
from blotter.formats.names import locate, normalized
from blotter.formats.scanning import Blocks, scan_delimited
from blotter.formats.text import TextFormat
from blotter.jobs.source import SourceSpec
from blotter.values.batch import Numbers, Records, Verdicts, byte_view, mask
from blotter.values.json_text import rows_as_json
from blotter.values.text import decode, decode_or_reject
from blotter.wording import listed

log = logging.getLogger("blotter")


@dataclass(frozen=True, kw_only=True)
class Delimited(TextFormat):
    """Fields are found by the header's names or, with no header, by position."""

    delimiter: str
    width: int
    first_row: tuple[str, ...] = ()  # shown to the user where no row names the source's fields

    POSITION: ClassVar = "line"
    OTHER_HEADER_ADVICE: ClassVar = "Split the file there."

    def scan_blocks(self, blocks: Blocks) -> Iterator[Records]:
        return scan_delimited(blocks, self.delimiter, self.width)

    def line_scanner(self) -> LineScanner:
        return partial(scan_delimited, delimiter=self.delimiter, width=self.width)

    def split_text(
        self, records: Records, source: SourceSpec, verdicts: Verdicts, encoding: str | None
    ) -> Columns:
        if self.header is None:
            width, places = len(source.fields), {name: index for index, name in enumerate(source.fields)}
        else:
            width, places = self.width, locate(source.names, self.header)
        exact = self.header is not None
        fields = split_fields(records, self.delimiter, width, list(places.values()), verdicts, exact=exact)
        columns = {
            name: decode_or_reject(fields[index], encoding, verdicts) for name, index in places.items()
        }
        verdicts.skip(self._header_rows(records, source, columns, places, encoding), "header line")
        return columns

    def names(self, batches: Iterator[Records]) -> list[str]:
        return list(self.header or self.first_row)

    def check_columns(self, file: File, sample: Records | None, source: SourceSpec) -> str | None:
        if self.header is None and sample is None:
            return None
        if self.header is None and source.format == "delimited":
            return self._check_positions(file, source)
        names = self.header or self.first_row
        if missing := missing_columns(source, names):
            raise missing_columns_error(file, missing, names)
        counts = Counter(name.strip().lower() for name in self.header or ())
        for index in locate(source.names, names).values():
            if counts[names[index].strip().lower()] > 1:
                raise DataError(f"{file.name} has two columns called {names[index]}. Rename or remove one.")
        return None

    def scan_messages(self, file: File) -> Iterator[Records]:
        # One column is as likely a log, where a quote does not join lines.
        return Lines().scan_messages(file) if self.width == 1 else super().scan_messages(file)

    def end_of_records(self, lines: bytes) -> int:
        end, is_open = len(lines), lines.count(b'"') % 2
        while is_open:
            start = lines.rfind(b"\n", 0, end - 1) + 1
            is_open ^= lines.count(b'"', start, end) % 2
            end = start
        return end

    def to_json(self, messages: Records, origin: str) -> tuple[Records, pa.Array]:
        header, messages = self.header or (), self.after_header(messages)
        if any(name.strip().isdecimal() for name in header):
            _warn_once(f"This line of {origin} is taken for its header: {listed(header)}.")
        places = sorted(locate({name: [name] for name in header if name.strip()}, header).values())
        if not len(messages) or not places:
            return messages, messages.values
        verdicts = Verdicts(len(messages))
        text = self._text_at(messages.values, places, verdicts)
        is_header = (mask(pc.equal(pc.utf8_ltrim(text[at], "\ufeff"), header[at])) for at in places)
        verdicts.skip(np.logical_and.reduce(list(is_header)), "header line")
        broken, reasons = verdicts.rejected()
        if len(broken):
            _warn_once(f"{origin} has records that cannot be split ({reasons[0]}). They are sent unparsed.")
        is_parsed = verdicts.is_clear() & mask(decode(messages.values, None).is_valid())
        objects = rows_as_json(pa.table({header[place].strip(): text[place] for place in places}))
        kept = np.union1d(verdicts.clear(), broken)
        return messages.take(kept), pc.if_else(is_parsed, objects, messages.values).take(kept)

    def message_fields(self, messages: pa.Array, names: Sequence[str]) -> tuple[list[str], Columns]:
        header = list(self.header or ())
        places = locate({name: [name] for name in names}, header)
        if not places or not len(messages):
            return header, {}
        text = self._text_at(messages, list(places.values()), Verdicts(len(messages)))
        return header, {name: text[place] for name, place in places.items()}

    def job_settings(self) -> dict[str, str]:
        return {"format": "delimited", "delimiter": self.delimiter}

    def _text_at(self, messages: pa.Array, places: list[int], verdicts: Verdicts) -> dict[int, pa.Array]:
        records = Records(messages, np.arange(len(messages)))
        fields = split_fields(records, self.delimiter, self.width, places, verdicts, exact=True)
        return {place: decode(values, None) for place, values in fields.items()}

    def _check_positions(self, file: File, source: SourceSpec) -> str | None:
        no_header = f"{file.name} has no header naming {listed(source.fields)}"
        if self.width < len(source.fields):
            raise MissingColumns(
                f"{no_header}, and its rows have {self.width} field(s) where {len(source.fields)} "
                "are needed to read them by position."
            )
        if self.width > len(source.fields) or set(source.schema.types) == {pa.string()}:
            return f"{no_header}; reading by position."
        return None

    def _header_rows(
        self,
        records: Records,
        source: SourceSpec,
        columns: Columns,
        places: dict[str, int],
        encoding: str | None,
    ) -> Numbers:
        """Finds the headers among the records: in a topic, or where two files were pasted together."""
        wanted = source.names
        # A column of numbers has no letters to search, so it is the cheapest place to look.
        probe = min(reversed(columns), key=lambda name: source.fields[name].type not in ("integer", "double"))
        suspects = records.offsets == 0
        if byte_view(columns[probe])[0].max(initial=0) >= ord("A"):
            spellings = {
                spelling
                for name in chain(self.header or (), *wanted.values())
                for spelling in (name.strip().lower(), normalized(name), normalized(name).replace("_", " "))
            }
            words = pc.utf8_lower(pc.utf8_trim(columns[probe], " \t\ufeff"))
            suspects |= mask(pc.is_in(words, pa.array(spellings)))
        headers = []
        for row in np.flatnonzero(suspects):
            names = cells(records.values[row].as_py() or b"", self.delimiter, encoding)
            found = locate(wanted, names)
            if found.keys() >= places.keys() and found != places and len(found) > 1:
                raise DataError(
                    f"the header at {self.POSITION} {records.offsets[row]:,} has the columns {listed(names)}, "
                    f"but the records are read as {listed(self.header or places)}. {self.OTHER_HEADER_ADVICE}"
                )
            if sum(found.get(name) == index for name, index in places.items()) * 2 > len(places):
                headers.append(row)
        return np.array(headers, np.int64)


class DelimitedMessages(Delimited):
    """The same in a topic, where fields are always found by position."""

    POSITION: ClassVar = "offset"
    OTHER_HEADER_ADVICE: ClassVar = "Declare the fields in the header's order."


@lru_cache(maxsize=64)
def _warn_once(message: str) -> None:
    log.warning("%s", message)
