"""The lines of a file or pipe that is still being written."""

import logging
import os
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from blotter.errors import DataError

log = logging.getLogger("blotter")

POLL_SECONDS = 0.05
READ_BYTES = 2**20
LINE_BYTES = 16 * 2**20
FINGERPRINT_BYTES = 256


class Lines(NamedTuple):
    """Whole lines with their ends; none while the writer is quiet."""

    data: bytes
    starts_file: bool


def tail(path: Path, stop: threading.Event) -> Iterator[Lines]:
    """Reads a file from its start until `stop`, and from the start again when it is truncated or replaced."""
    while not stop.is_set():
        with open(path, "rb", buffering=0, opener=_open_shared) as file:
            yield from _whole_lines(_appended(file, path, stop), str(path), stop)


def piped(descriptor: int, stop: threading.Event) -> Iterator[Lines]:
    """Reads a pipe until it closes, or until `stop`."""
    return _whole_lines(_arriving(descriptor, stop), "standard input", stop)


def _whole_lines(pieces: Iterator[bytes], name: str, stop: threading.Event) -> Iterator[Lines]:
    unfinished, starts_file = b"", True
    for piece in pieces:
        data = unfinished + piece
        # A final CR may be half of CRLF, so it waits for the next byte.
        end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
        unfinished = data[end:]
        if len(unfinished) > LINE_BYTES:
            raise DataError(f"{name} has a line over the limit of {LINE_BYTES >> 20} MiB. Is it a text file?")
        yield Lines(data[:end], starts_file)
        starts_file = starts_file and not end
    if unfinished and stop.is_set():
        log.warning("The last line of %s is unfinished and was left out.", name)
    elif unfinished:
        yield Lines(unfinished + b"\n", starts_file)


def _open_shared(path: str, flags: int) -> int:
    """Opens a file for reading, leaving others free to rename or delete it.

    It has to stay open: once a rotated file is moved or compressed, its last lines can be had no other way.
    """
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        share_all = 0x7  # FILE_SHARE_READ, _WRITE and _DELETE; os.open leaves out the last
        handle = _winapi.CreateFile(path, _winapi.GENERIC_READ, share_all, 0, _winapi.OPEN_EXISTING, 0, 0)
        return msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT)
    return os.open(path, flags)


def _arriving(descriptor: int, stop: threading.Event) -> Iterator[bytes]:
    """Yields what a pipe brings, and nothing while it is quiet. A thread waits, as Windows cannot poll pipes."""
    pieces: queue.Queue[bytes | OSError] = queue.Queue(maxsize=1)
    abandoned = threading.Event()

    def read(pipe: BinaryIO) -> None:
        with pipe:
            try:
                while not abandoned.is_set() and (piece := pipe.read(READ_BYTES)):
                    pieces.put(piece)
                if not abandoned.is_set():
                    pieces.put(b"")
            except OSError as error:
                pieces.put(error)

    # The thread may outlive the caller's descriptor, so it has its own.
    threading.Thread(
        target=read, args=[os.fdopen(os.dup(descriptor), "rb", buffering=0)], daemon=True
    ).start()
    try:
        while not stop.is_set():
            try:
                piece = pieces.get(timeout=POLL_SECONDS)
            except queue.Empty:
                yield b""
                continue
            if isinstance(piece, OSError):
                raise piece
            if not piece:
                return
            yield piece
    finally:
        abandoned.set()
        with suppress(queue.Empty):
            pieces.get_nowait()  # makes room, in case the thread is waiting for it


def _appended(file: BinaryIO, path: Path, stop: threading.Event) -> Iterator[bytes]:
    last = b""
    while not stop.is_set():
        # Asked before reading, so that the old file's last lines are not missed.
        replaced = _is_replaced(file, path)
        # Size alone would miss a file that was emptied and has already outgrown its old self.
        file.seek(-len(last), os.SEEK_CUR)
        data = file.read(len(last) + READ_BYTES)
        if not data.startswith(last):
            log.info("%s was truncated, so it is read from its start.", path)
            return
        piece, last = data[len(last) :], data[-FINGERPRINT_BYTES:]
        if replaced and not piece:
            log.info("%s was replaced, so the new file is read from its start.", path)
            return
        yield piece
        if not piece:
            stop.wait(POLL_SECONDS)


def _is_replaced(file: BinaryIO, path: Path) -> bool:
    """Tells whether another file has the path, and has content: until then, the old one may be in use."""
    try:
        now = path.stat()
    except FileNotFoundError:
        return False
    return now.st_size > 0 and not os.path.samestat(now, os.fstat(file.fileno()))
