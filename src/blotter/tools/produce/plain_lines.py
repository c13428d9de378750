"""A short cut for files whose lines are their messages as they stand.

It imports neither Arrow nor DuckDB, whose loading takes as long as sending a few hundred thousand lines.
"""

import io
import json
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path

BLOCK_BYTES = 256 * 1024


def plain_lines(path: Path) -> Iterator[list[bytes] | None]:
    """Blocks of lines. None ends it early, where the rest of the file needs the general reader."""
    try:
        file = path.open("rb")
    except OSError:
        yield None
        return
    with file:
        head = file.read(BLOCK_BYTES)
        file.seek(0)
        is_json = _is_json_lines(head)
        if not is_json and (
            b"\0" in head or head.lstrip().startswith((b"[", b"{", b"PAR1", b"\xef\xbb\xbf"))
        ):
            yield None
            return
        while block := file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES):
            if len(block) == 2 * BLOCK_BYTES or not _is_plain(block) or (not is_json and b'"' in block):
                yield None
                return
            yield list(map(bytes.rstrip, io.BytesIO(block), repeat(b"\r\n")))


def _is_json_lines(head: bytes) -> bool:
    first, _, rest = head.partition(b"\n")
    try:
        return first.startswith(b"{") and isinstance(json.loads(first), dict) and bool(rest.strip())
    except (ValueError, RecursionError):
        return False


def _is_plain(block: bytes) -> bool:
    """UTF-8, with lines that end in LF or CRLF."""
    if b"\r" in block and block.count(b"\r") != block.count(b"\r\n"):
        return False
    try:
        return block.isascii() or bool(block.decode())
    except UnicodeDecodeError:
        return False
