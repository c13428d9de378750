"""Lines of aligned cells. Everything is Text, so that nothing in the data is taken for markup."""

from collections.abc import Iterator, Sequence
from datetime import date

from rich.text import Text

from blotter.wording import printable

Cell = str | Text
NARROWEST_NAME = 10


def number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}"


def day(value: date) -> str:
    return f"{value.day} {value:%b %Y}"


def heading(title: str) -> Text:
    return Text(printable(title), "bold")


def widths_for(rows: Sequence[Sequence[Cell]], width: int, gap: int, flexible: int = 0) -> list[int]:
    """Each column's width. The `flexible` column shrinks if the rows are too wide."""
    widths = [max(_text(cell).cell_len for cell in column) for column in zip(*rows, strict=True)]
    over = sum(widths) + gap * (len(widths) - 1) - width
    widths[flexible] = min(widths[flexible], max(widths[flexible] - over, NARROWEST_NAME))
    return widths


def line(
    cells: Sequence[Cell], widths: Sequence[int], gap: int, left: Sequence[int], style: str = ""
) -> Text:
    """Joins cells into a line. The columns in `left` are aligned left, and the others right."""
    texts = list(map(_text, cells))
    for index, (text, width) in enumerate(zip(texts, widths, strict=True)):
        text.truncate(width, overflow="ellipsis")
        (text.pad_right if index in left else text.pad_left)(width - text.cell_len)
    joined = Text(" " * gap, style).join(texts)
    joined.rstrip()
    return joined


def table(
    header: Sequence[Cell], rows: Sequence[Sequence[Cell]], width: int, left: Sequence[int], flexible: int = 0
) -> Iterator[Text]:
    widths = widths_for([header, *rows], width, 2, flexible)
    yield line(header, widths, 2, left, "dim")
    for row in rows:
        yield line(row, widths, 2, left)


def _text(cell: Cell) -> Text:
    return cell.copy() if isinstance(cell, Text) else Text(printable(cell))
