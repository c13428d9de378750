"""Results on standard output."""

import sys
from typing import TYPE_CHECKING

import pyarrow as pa

from blotter.sinks import text
from blotter.sinks.writer import RowWriter
from blotter.wording import printable

if TYPE_CHECKING:
    from rich.table import Table

# Rich fits a table to the terminal, but takes a millisecond for each row.
RICH_ROWS = 300


def stdout_writer(format: str) -> RowWriter:
    return RowWriter(_write, format)


def print_table(table: pa.Table, format: str = "table") -> None:
    if format == "table" and sys.stdout.isatty() and len(table) <= RICH_ROWS:
        from rich.console import Console

        console = Console()
        shown = rich_table(table)
        if console.measure(shown, options=console.options.update(max_width=10_000)).maximum > console.width:
            shown = rich_table(table, stack_names=True)
        console.print(shown)
        return
    writer = stdout_writer(format)
    writer.add(table)
    writer.close()


def rich_table(table: pa.Table, *, wrap: bool = True, stack_names: bool = False) -> "Table":
    from rich import box
    from rich.table import Table
    from rich.text import Text

    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for field in table.schema:
        is_number = text.is_number(field.type)
        name = Text(printable(field.name).replace("_", "_\n" if stack_names and is_number else "_"))
        shown.add_column(
            name,
            justify="right" if is_number else "left",
            no_wrap=is_number or not wrap,
            overflow="fold" if wrap else "ellipsis",
        )
    for row in zip(*(cells.to_pylist() for cells in text.for_reading(table, decimals=4)), strict=True):
        shown.add_row(*map(Text, row))  # Text, so that brackets in the data are not markup
    return shown


def _write(piece: str) -> None:
    if sys.stdout.isatty():
        piece = "\n".join(map(printable, piece.split("\n")))
    sys.stdout.write(piece)
    sys.stdout.flush()
