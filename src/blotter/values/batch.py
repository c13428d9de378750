"""Raw records in bulk, and the verdicts passed on them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from blotter.ledger import Ledger

Numbers = NDArray[Any]


@dataclass(frozen=True)
class Records:
    """Messages of a topic, or the records of a file, whose offsets are line numbers."""

    values: pa.Array | pa.Table  # bytes, or rows where the file is a table already
    offsets: Numbers
    partitions: Numbers | int = 0
    times: Numbers | int = 0
    first: int | None = None  # in a file: how many records came before, as many may share a line
    odd_quotes: Numbers | None = None  # from a delimited file: the lines with an odd number of quotes

    def __len__(self) -> int:
        return len(self.offsets)

    def take(self, rows: Numbers) -> "Records":
        """Picks some of a file's records. They are given their position afterwards."""
        odd_quotes = None if self.odd_quotes is None else self.odd_quotes[rows]
        return Records(self.values.take(rows), self.offsets[rows], odd_quotes=odd_quotes)


class Verdicts:
    """Why each record of a batch is rejected or skipped, if it is. The first verdict stands."""

    def __init__(self, count: int) -> None:
        self._codes = np.zeros(count, np.uint16)
        self._reasons: list[str] = [""]
        self._rejects: list[bool] = [False]

    def reject(self, rows: Numbers | pa.Array, reason: str) -> None:
        """Rejects the records that `rows` marks or lists."""
        self._pass(rows, reason, rejects=True)

    def skip(self, rows: Numbers | pa.Array, reason: str) -> None:
        self._pass(rows, reason, rejects=False)

    @property
    def all_clear(self) -> bool:
        return len(self._reasons) == 1

    def is_clear(self) -> Numbers:
        """Marks the records with no verdict against them."""
        clear: Numbers = self._codes == 0
        return clear

    def clear(self) -> Numbers:
        """The indexes of the records with no verdict against them."""
        return np.flatnonzero(self._codes == 0)

    def rejected(self) -> tuple[Numbers, pa.Array]:
        """Returns the indexes of the rejected records, and the reason for each."""
        rows = np.flatnonzero(np.array(self._rejects)[self._codes])
        return rows, pa.array(self._reasons).take(self._codes[rows])

    def ledger(self) -> Ledger:
        if self.all_clear:
            return Ledger(used=len(self._codes))
        used, *counts = np.bincount(self._codes, minlength=len(self._reasons)).tolist()
        ledger = Ledger(used)
        for reason, rejects, count in zip(self._reasons[1:], self._rejects[1:], counts, strict=True):
            ledger += Ledger(reasons={reason: count}) if rejects else Ledger(skip_reasons={reason: count})
        return ledger

    def _pass(self, rows: Numbers | pa.Array, reason: str, *, rejects: bool) -> None:
        chosen = rows if isinstance(rows, np.ndarray) else mask(rows)
        indexes = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        indexes = indexes[self._codes[indexes] == 0]
        if len(indexes):
            self._codes[indexes] = len(self._reasons)
            self._reasons.append(reason)
            self._rejects.append(rejects)


def mask(flags: pa.Array) -> Numbers:
    """Arrow booleans for NumPy, where NULL is false."""
    filled: Numbers = (flags.fill_null(False) if flags.null_count else flags).to_numpy(zero_copy_only=False)
    return filled


def byte_view(values: pa.Array) -> tuple[Numbers, Numbers]:
    """The bytes behind an array of text or binary, and where each value starts in them (and the last ends)."""
    _, offsets, data = values.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(values) + 1, 4 * values.offset)
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0]


def cut(data: Numbers | bytes | bytearray, bounds: Numbers) -> pa.Array:
    """Cuts bytes into an array at `bounds`, without copying them: the reverse of `byte_view`."""
    buffers = [None, pa.py_buffer(bounds.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(bounds) - 1, buffers)


def spread(values: pa.Array, rows: Numbers, count: int) -> pa.Array:
    """Puts values at the given rows of an array that is otherwise NULL."""
    if len(rows) == count:
        return values
    origins = np.full(count, -1, np.int32)
    origins[rows] = np.arange(len(rows))
    return values.take(pa.array(origins, mask=origins < 0))


def per_distinct(values: pa.Array, convert: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Converts the values, calling `convert` on the distinct ones only."""
    coded = values.dictionary_encode()
    return convert(coded.dictionary).take(coded.indices)


def whole(column: pa.ChunkedArray | pa.Array) -> pa.Array:
    """Returns a column as one array."""
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
