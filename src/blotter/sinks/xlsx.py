"""A table as an Excel sheet."""

from datetime import date, datetime
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from blotter.errors import DataError
from blotter.sinks import text

SHEET_ROWS, CELL_CHARACTERS = 1_048_575, 32_767  # Excel's limits, less the header
FIRST_DAY, LAST_DAY = datetime(1900, 3, 1), datetime(9999, 12, 31)  # before it, Excel counts a false leap day


def write_sheet(table: pa.Table, file: IO[bytes]) -> None:
    if len(table) > SHEET_ROWS:
        raise DataError(
            f"A sheet holds {SHEET_ROWS:,} rows and the result has {len(table):,}. Write Parquet or CSV."
        )
    with xlsxwriter.Workbook(file, {"constant_memory": True, "nan_inf_to_errors": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(table), table.num_columns - 1)
        bold = workbook.add_format({"bold": True})
        columns = []
        for index, (field, cells) in enumerate(zip(table.schema, text.as_text(table), strict=True)):
            longest = pc.max(pc.utf8_length(cells)).as_py() or 0
            if longest > CELL_CHARACTERS:
                raise DataError(
                    f"A value of {field.name} is longer than a sheet's cell allows. Write Parquet or CSV."
                )
            is_time = pa.types.is_date(field.type) or field.type == pa.timestamp("us")
            shown = "yyyy-mm-dd" if pa.types.is_date(field.type) else "yyyy-mm-dd hh:mm:ss"
            style = workbook.add_format({"num_format": shown}) if is_time else None
            sheet.set_column(index, index, min(max(longest, len(field.name) + 2), 60) + 1)
            sheet.write_string(0, index, field.name, bold)
            # A sheet's numbers have 15 digits, so longer ids go in as text.
            is_exact = text.is_number(field.type) and (pa.types.is_floating(field.type) or longest <= 15)
            if is_time:
                columns.append((_times(table[index], cells), style))
            elif is_exact or pa.types.is_boolean(field.type):
                columns.append((table[index].to_pylist(), style))
            else:
                columns.append((cells.to_pylist(), style))
        for row in range(len(table)):
            for index, (values, style) in enumerate(columns):
                if (value := values[row]) is not None:
                    (sheet.write_string if isinstance(value, str) else sheet.write)(
                        row + 1, index, value, style
                    )
        if notes := text.notes_of(table):
            about = workbook.add_worksheet("Notes")
            for row, note in enumerate(notes):
                about.write_string(row, 0, note)


def _times(column: pa.ChunkedArray, spelled: pa.Array) -> list[date | str | None]:
    """Returns the dates that a sheet can hold as they are, and the others as text."""
    first, last = (pa.scalar(day).cast(column.type) for day in (FIRST_DAY, LAST_DAY))
    fits = pc.and_(pc.greater_equal(column, first), pc.less_equal(column, last))
    held = pc.if_else(fits, column, None).to_pylist()
    return [time or other for time, other in zip(held, spelled.to_pylist(), strict=True)]
