"""Data frames as input."""

import io
import json
import sys
from typing import IO, Any

import pyarrow as pa

from blotter.arguments import DataFrame
from blotter.errors import UsageError
from blotter.formats.file import File

UNCONVERTIBLE = (pa.ArrowException, TypeError, ValueError, OverflowError)


def frame_as_file(frame: DataFrame) -> File:
    try:
        table = _to_arrow(frame)
    except UNCONVERTIBLE as error:
        raise UsageError(
            f"A {type(frame).__name__} is not a path, an address or a data frame: {error}"
        ) from error

    def serialized() -> IO[bytes]:
        sink = io.BytesIO()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table.combine_chunks())
        return io.BytesIO(sink.getvalue())

    return File("the data frame", serialized, table.get_total_buffer_size(), frame=table)


def _to_arrow(frame: Any) -> pa.Table:
    """Converts a frame. A column of pandas that Arrow has no one type for becomes text."""
    try:
        return pa.table(frame)
    except UNCONVERTIBLE:
        if not _is_pandas(frame):
            raise
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    return pa.table([_column(values) for _, values in frame.items()], names=list(map(str, frame.columns)))


def _is_pandas(frame: object) -> bool:
    return isinstance(frame, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def _column(values: Any) -> pa.Array:
    try:
        return pa.array(values, from_pandas=True)
    except UNCONVERTIBLE:
        pairs = zip(values, values.isna(), strict=True)
        return pa.array([None if is_missing else _spell(value) for value, is_missing in pairs], pa.string())


def _spell(value: object) -> str:
    if isinstance(value, dict | list):
        return json.dumps(value, default=str, skipkeys=True, ensure_ascii=False, separators=(",", ":"))
    return str(value)
