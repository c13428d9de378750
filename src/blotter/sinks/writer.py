"""Writing rows to a text stream, in one go or as they come."""

from collections.abc import Callable

import pyarrow as pa

from blotter.sinks import text


class RowWriter:
    """Writes rows as table, csv, json or jsonl, with the header or the array's bracket once."""

    def __init__(self, write: Callable[[str], object], format: str) -> None:
        self._write = write
        self._format = format
        self.has_started = False

    def add(self, table: pa.Table) -> None:
        if self._format in ("table", "csv"):
            spell = text.aligned_text if self._format == "table" else text.csv_text
            for piece in spell(table, header=not self.has_started):
                self._write(piece)
            self.has_started = True
            return
        for rows in map(text.json_rows, text.chunks(table)):
            if self._format == "json":
                self._write((",\n" if self.has_started else "[\n") + ",\n".join(rows.to_pylist()))
            else:
                self._write(text.lines(rows))
            self.has_started = True

    def close(self) -> None:
        if self._format == "json":
            self._write("\n]\n" if self.has_started else "[]\n")
