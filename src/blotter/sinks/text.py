"""Tables as CSV, JSON and aligned text, a column at a time."""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from blotter.sql import evaluate, identifier
from blotter.wording import UNPRINTABLE, printable

CHUNK_ROWS = 50_000

# A spreadsheet would run these as formulas. Numbers with a sign, and bare dashes, are harmless.
FORMULA = r"^\s*[=@]|^[\t\r]|^\s*[-+][-\s\d.,]*[^-\s\d.,]"
STRING_OR_NOT_FINITE = r'("(?:[^"\\]|\\.)*")|-?(?:NaN|Infinity)'


def json_rows(table: pa.Table, *, as_keys: bool = False) -> pa.Array:
    """Returns one object for each row.

    JSON has no spelling for NaN and infinity, so they are null. Keys must tell them apart, and have them as text.
    """
    members = []
    for index, field in enumerate(table.schema):
        value = f"c{index}"
        if pa.types.is_floating(field.type) and as_keys:
            plain = f"if({value} = 0, 0, {value})"  # -0.0 is the same group as 0.0
            value = (
                f"if(isfinite({value}), to_json({plain}), to_json(replace({value}::VARCHAR, '-nan', 'nan')))"
            )
        elif pa.types.is_floating(field.type):
            value = f"if(isfinite({value}), {value}, NULL)"
        members.append(f"{identifier(field.name)} := {value}")
    columns = table.columns if as_keys else list(map(_readable, table.columns))
    rows = _evaluate(f"to_json(struct_pack({', '.join(members)}))::VARCHAR", columns)[0].combine_chunks()
    return _with_finite_members(rows, as_keys) if any(map(pa.types.is_nested, table.schema.types)) else rows


def _with_finite_members(rows: pa.Array, as_keys: bool) -> pa.Array:
    """Respells NaN and infinity inside lists and structs, where DuckDB writes them bare."""

    def respell(found: re.Match[str]) -> str:
        return found[1] or (f'"{float(found[0])}"' if as_keys else "null")

    suspects = pc.match_substring_regex(rows, "NaN|Infinity")
    respelled = [re.sub(STRING_OR_NOT_FINITE, respell, row) for row in rows.filter(suspects).to_pylist()]
    return pc.replace_with_mask(rows, suspects, pa.array(respelled, pa.string()))


def csv_text(table: pa.Table, *, header: bool = True) -> Iterator[str]:
    if header:
        yield from csv_text(
            pa.table([[name] for name in table.column_names], table.column_names), header=False
        )
    for batch in chunks(table):
        cells = []
        for original, text in zip(batch.columns, as_text(batch), strict=True):
            if not (is_number(original.type) or pa.types.is_timestamp(original.type)):
                text = pc.if_else(pc.match_substring_regex(text, FORMULA), _joined("'", text), text)
                quoted = _joined('"', pc.replace_substring(text, '"', '""'), '"')
                text = pc.if_else(pc.match_substring_regex(text, '[",\r\n]|^$'), quoted, text)
            cells.append(text.fill_null('""' if table.num_columns == 1 else ""))
        yield lines(pc.binary_join_element_wise(*cells, ","))


def aligned_text(table: pa.Table, *, header: bool = True) -> Iterator[str]:
    columns = []
    for field, cells in zip(table.schema, for_reading(table), strict=True):
        cells = pa.concat_arrays([pa.array([printable(field.name)]), cells])
        pad = pc.utf8_lpad if is_number(field.type) else pc.utf8_rpad
        is_last_text = field.name == table.column_names[-1] and not is_number(field.type)
        columns.append(cells if is_last_text else pad(cells, min(pc.max(pc.utf8_length(cells)).as_py(), 120)))
    yield lines(pc.binary_join_element_wise(*columns, "  ")[0 if header else 1 :])


def for_reading(table: pa.Table, decimals: int = 6) -> list[pa.Array]:
    """Returns cells for a person: doubles rounded, NULL blank, and nothing that a terminal would obey."""
    picks = (
        _rounded(f"c{index}", column, decimals) if pa.types.is_floating(column.type) else f"c{index}::VARCHAR"
        for index, column in enumerate(table.columns)
    )
    columns = []
    for column in _evaluate(", ".join(picks), list(map(_readable, table.columns))).columns:
        cells = column.combine_chunks().fill_null("")
        unsafe = pc.match_substring_regex(cells, UNPRINTABLE)
        spelled = pa.array(list(map(printable, cells.filter(unsafe).to_pylist())), pa.string())
        columns.append(pc.replace_with_mask(cells, unsafe, spelled))
    return columns


def as_text(table: pa.Table) -> list[pa.Array]:
    text = _evaluate("COLUMNS(*)::VARCHAR", list(map(_readable, table.columns)))
    return [column.combine_chunks() for column in text.columns]


def lines(text: pa.Array) -> str:
    return "\n".join([*text.to_pylist(), ""])


def chunks(table: pa.Table) -> Iterator[pa.Table]:
    return (table.slice(start, CHUNK_ROWS) for start in range(0, len(table), CHUNK_ROWS))


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def _rounded(name: str, column: pa.ChunkedArray, most: int) -> str:
    """Returns SQL that gives a column's doubles the same number of decimals, so that their points line up."""
    usual = column.filter(pc.less(pc.abs(column), 1e15)).to_numpy()
    exact = (decimals for decimals in range(1, most) if (usual.round(decimals) == usual).all())
    fits = f"{name} = 0 OR abs({name}) BETWEEN 0.001 AND 1e15"
    return f"if({fits}, printf('%.{next(exact, most)}f', {name}), printf('%.3g', {name}))"


def _readable(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """Returns a reject's raw bytes as text, with \\xNN for those that are not."""
    if not pa.types.is_binary(column.type):
        return column
    try:
        return column.cast(pa.string())
    except pa.ArrowInvalid:
        spelled = [
            None if raw is None else raw.decode(errors="backslashreplace") for raw in column.to_pylist()
        ]
        return pa.array(spelled, pa.string())


def _joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _evaluate(picks: str, columns: list[pa.Array]) -> pa.Table:
    return evaluate(
        f"SELECT {picks} FROM shown", shown=pa.table(columns, [f"c{index}" for index in range(len(columns))])
    )


def notes_of(table: pa.Table) -> list[str]:
    """Returns the source, dates and exclusions, which travel with a file whose format has room for them."""
    return list((table.schema.metadata or {}).get(b"notes", b"").decode().splitlines())
