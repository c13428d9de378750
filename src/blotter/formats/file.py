"""A file of records, wherever its bytes lie."""

import hashlib
import io
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, cast

import pyarrow as pa

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


@dataclass(frozen=True)
class File:
    name: str
    open: Opener  # its bytes, decompressed
    size: int  # of those bytes, roughly
    among_others: bool = False  # a sheet, or a member of an archive or folder: it may be a mere note
    path: Path | None = None  # where the bytes lie as they are
    frame: pa.Table | None = None
    origin: Path | None = None  # the file on disk that it is, or came out of
    # The records to read, counted from 0. A file that has grown starts after those that were read before.
    start: int = 0
    stop: int | None = None

    def digest(self) -> str:
        with self.open() as stream:
            return hashlib.file_digest(cast(io.BufferedReader, stream), "sha256").hexdigest()


class Sheet(File):
    """A sheet of a workbook, written out as CSV."""


def from_bytes(name: str, content: bytes, among_others: bool = False) -> File:
    return File(name, partial(io.BytesIO, content), len(content), among_others)
