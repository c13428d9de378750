"""What the formats share whose records are text: opening, size limits and encodings."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blotter import limits
from blotter.errors import DataError
from blotter.formats.file import File
from blotter.formats.format import Columns, Format
from blotter.formats.scanning import Blocks, Span
from blotter.jobs.source import SourceSpec
from blotter.values.batch import Records, Verdicts, byte_view
from blotter.values.text import WIDE, decode, encoding_of, name_encoding, without_line_ends

BYTE_ORDER_MARK = b"\xef\xbb\xbf"


@dataclass(frozen=True, kw_only=True)
class TextFormat(Format):
    start: int = 0  # how many bytes come before the first record
    block_scale: int = 1  # how many times the usual number of bytes go in a batch

    @abstractmethod
    def scan_blocks(self, blocks: Blocks) -> Iterator[Records]:
        """Cuts blocks of bytes into records."""

    @abstractmethod
    def split_text(
        self, records: Records, source: SourceSpec, verdicts: Verdicts, encoding: str | None
    ) -> Columns:
        """Does the rest of `split`, once empty and oversized records have their verdicts."""

    def scan(self, file: File, span: Span | None = None) -> Iterator[Records]:
        with open_text(file) as stream:
            blocks = Blocks(
                stream, file.name, 1 + stream.read(self.start).count(b"\n"), scale=self.block_scale
            )
            if span:
                stream.seek(span.start)
                blocks = Blocks(stream, file.name, span.line, span.end, self.block_scale)
            yield from self.scan_blocks(blocks)

    def split(
        self, records: Records, source: SourceSpec, verdicts: Verdicts, encoding: str | None
    ) -> Columns:
        lengths = np.diff(byte_view(records.values)[1])
        if records.values.null_count:
            verdicts.skip(records.values.is_null(), "tombstone")
        verdicts.skip(lengths == 0, "blank")
        verdicts.reject(
            lengths > limits.RECORD_BYTES, f"longer than {limits.RECORD_BYTES // limits.MEBIBYTE} MiB"
        )
        return self.split_text(records, source, verdicts, encoding)

    def encoding_of(self, records: Records) -> str | None:
        return encoding_of(records.values)

    def to_bytes(self, records: Records) -> pa.Array:
        return records.values

    def to_messages(self, records: Records, encoding: str | None) -> pa.Array:
        text = decode(records.values, encoding).view(pa.binary())
        return without_line_ends(pc.coalesce(text, records.values))


@contextmanager
def open_text(file: File) -> Iterator[IO[bytes]]:
    """Opens a file so that ASCII characters are ASCII bytes. Only UTF-16 has to be transcoded for that."""
    with file.open() as stream:
        head = stream.read(4096)
        stream.seek(len(BYTE_ORDER_MARK) if head.startswith(BYTE_ORDER_MARK) else 0)
        if head.count(0) * 8 <= len(head):
            yield stream
            return
        encoding = name_encoding(head, WIDE)
        if encoding is None:
            raise DataError(f"{file.name} is not text, nor Parquet, xlsx, zip or gzip.")
        try:
            yield pa.transcoding_input_stream(pa.PythonFile(stream, "r"), encoding, "utf-8")
        except UnicodeError as error:
            raise DataError(f"{file.name} is damaged or cut off ({error}). Download it again.") from error
