"""Knowing a file by its content, and by the content that it starts with."""

import hashlib
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from blotter.formats.file import File, Opener
from blotter.limits import MEBIBYTE
from blotter.sql import temporary_folder
from blotter.store.progress import Fingerprint

HEAD_BYTES = 1024
ARRAY_END = b"] \t\r\n"


def fingerprint(file: File) -> Fingerprint:
    stem, size, ending = hashlib.sha256(), 0, b""
    with file.open() as stream:
        head = block = stream.read(HEAD_BYTES)
        closing = _closing(head)
        while block:
            data = ending + block
            kept = data.rstrip(closing)
            stem.update(kept)
            size, ending, block = size + len(kept), data[len(kept) :], stream.read(MEBIBYTE)
    whole = stem.copy()
    whole.update(ending)
    return Fingerprint(whole.hexdigest(), hashlib.sha256(head).hexdigest(), stem.hexdigest(), size)


def head_of(file: File) -> bytes:
    """Returns a file's first bytes, with which any file that it grows into starts too."""
    with file.open() as stream:
        head = stream.read(HEAD_BYTES)
    return head.rstrip(_closing(head))


def beginnings(file: File, earlier: Iterable[Fingerprint]) -> list[Fingerprint]:
    """Returns the earlier files that this one starts with, longest first."""
    found, digest, size = [], hashlib.sha256(), 0
    with file.open() as stream:
        ahead = stream.read(HEAD_BYTES)
        head = hashlib.sha256(ahead).hexdigest()
        likely = (
            each for each in earlier if each.stem and (each.head == head or each.stem_bytes < HEAD_BYTES)
        )
        for each in sorted(likely, key=lambda each: each.stem_bytes):
            while size < each.stem_bytes and ahead:
                taken, ahead = ahead[: each.stem_bytes - size], ahead[each.stem_bytes - size :]
                digest.update(taken)
                size, ahead = size + len(taken), ahead or stream.read(MEBIBYTE)
            if size == each.stem_bytes and digest.hexdigest() == each.stem:
                found.append(each)
    return found[::-1]


def size_of_beginning(file: File, digests: Collection[str]) -> int:
    """Returns the size of the longest run of a file's first lines that has one of the digests, or 0."""
    digest, size, found = hashlib.sha256(), 0, 0
    with file.open() as stream:
        for line in stream:
            for piece in (text := line.rstrip(b"\r\n"), line[len(text) :]):
                digest.update(piece)
                size += len(piece)
                found = size if digest.hexdigest() in digests else found
    return found


@contextmanager
def as_it_was(file: File, stem_bytes: int) -> Iterator[File]:
    """Makes a temporary copy of a file as it was before it grew."""
    with tempfile.TemporaryDirectory(dir=temporary_folder(), ignore_cleanup_errors=True) as folder:
        path = Path(folder, "earlier")
        with file.open() as stream, path.open("wb") as copy:
            for start in range(0, stem_bytes, MEBIBYTE):
                copy.write(stream.read(min(MEBIBYTE, stem_bytes - start)))
            copy.write(_closing(head_of(file))[:1])
        yield replace(file, open=cast(Opener, partial(path.open, "rb")), size=stem_bytes, path=path)


def _closing(head: bytes) -> bytes:
    """Returns the bytes at a file's end that move as it grows, which only a JSON array has."""
    return ARRAY_END if b"".join(head.lstrip(b"\xef\xbb\xbf").split()).startswith(b"[{") else b""
