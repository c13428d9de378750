"""Excel sheets as CSV, so that titles, empty rows and headers are found as in any other file."""

import csv
import io
import re
import zipfile
from typing import IO

from python_calamine import CalamineError, CalamineWorkbook

from blotter import limits
from blotter.errors import DataError


def sheets_as_csv(name: str, archive: zipfile.ZipFile, stream: IO[bytes]) -> dict[str, bytes]:
    """The sheets that are not empty, by title."""
    for member in archive.namelist():
        if member.startswith("xl/worksheets/") and _grid_cells(archive, member) > limits.SHEET_CELLS:
            raise DataError(f"{name} has a sheet of more than {limits.SHEET_CELLS:,} cells. Save it as CSV.")
    sheets = {}
    try:
        workbook = CalamineWorkbook.from_filelike(stream)
        for title in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(title, load_merged_cells=False)
            if sheet.height:
                text = io.StringIO()
                csv.writer(text).writerows(map(_spell, row) for row in sheet.iter_rows())
                sheets[title] = text.getvalue().encode()
    except CalamineError as error:
        raise DataError(
            f"{name} cannot be read as a workbook ({error}). Save it again, or as CSV."
        ) from error
    if not sheets:
        raise DataError(f"The workbook {name} is empty.")
    return sheets


def _spell(cell: object) -> object:
    if not isinstance(cell, float):
        return cell
    if cell.is_integer():
        return int(cell)
    # A fourth decimal keeps 1.234 from ever being taken for a thousand and more.
    return f"{cell}0" if repr(cell)[-4:-3] == "." else cell


def _grid_cells(archive: zipfile.ZipFile, member: str) -> int:
    """Returns the size of a sheet's grid, which one stray value far out is enough to make huge."""
    rows = columns = 0
    with archive.open(member) as sheet:
        while block := sheet.read(4 * limits.MEBIBYTE):
            rows = max([rows, *map(int, re.findall(rb'row r="(\d+)"[^>/]*>', block)[-1:])])
            for letters in set(re.findall(rb'c r="([A-Z]{2,3})\d+"[^>/]*>', block)):
                columns = max(
                    columns, sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))
                )
    return rows * max(columns, 26)
