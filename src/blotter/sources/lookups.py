"""Reading whole files that have no declared fields: lookups and offense codes."""

from collections.abc import Iterator, Mapping

import pyarrow as pa

from blotter.errors import DataError
from blotter.formats.detection import detect_format
from blotter.formats.file import File
from blotter.formats.names import locate, normalized
from blotter.jobs.job import Lookup
from blotter.jobs.source import Field, FieldType, SourceSpec
from blotter.sources.samples import guess_type, read_as_text
from blotter.sql import evaluate
from blotter.values.batch import Verdicts, whole
from blotter.values.conventions import conventions_of
from blotter.values.fields import to_field
from blotter.wording import listed


def text_tables(file: File) -> Iterator[pa.Table]:
    """Reads every named column as text. A record that cannot be split is an error: no ledger would show it."""
    format = detect_format(file)
    for parsed in read_as_text(file, format.names(format.records(file))):
        for reject in parsed.rejects[:1].to_pylist():
            raise DataError(
                f"{file.name}, line {reject['line']:,}: {reject['reason']}. Mend or remove that record."
            )
        yield parsed.events


def load_lookup(name: str, lookup: Lookup, files: list[File], types: Mapping[str, FieldType]) -> pa.Table:
    """Reads a lookup's files into one typed table.

    A column has its declared type, else that of the field of its name in `types`, else a guessed one.
    """
    tables = [table for file in files for table in text_tables(file)]
    if not tables:
        raise DataError(f"The lookup {name} has no rows.")
    text = pa.concat_tables(tables, promote_options="default")
    text = text.rename_columns(_as_declared(text.column_names, [*lookup.key, *lookup.fields], name))
    known = {normalized(column): kind for column, kind in (*types.items(), *lookup.fields.items())}
    columns = {column: whole(text[column]) for column in text.column_names}
    kinds = {
        column: known.get(normalized(column)) or _lookup_type(values, column in lookup.key, types)
        for column, values in columns.items()
    }
    source = SourceSpec({f"column{index}": Field(kind) for index, kind in enumerate(kinds.values())})
    conventions = conventions_of(source, dict(zip(source.fields, columns.values(), strict=True)))
    for field, (column, values) in zip(source.fields.values(), columns.items(), strict=True):
        verdicts = Verdicts(len(text))
        columns[column] = to_field(values, field, column, conventions, verdicts)
        rows, reasons = verdicts.rejected()
        if len(rows):
            raise DataError(f"The lookup {name}: {values[rows[0]].as_py()!r} in {reasons[0]}.")
    return _one_row_per_key(name, pa.table(columns), lookup) if lookup.key else pa.table(columns)


def _lookup_type(values: pa.Array, is_key: bool, types: Mapping[str, FieldType]) -> FieldType:
    """Guesses a column's type. A key of digits stays text unless there is a number to join it to."""
    kind = guess_type(values)
    return kind if not is_key or kind in types.values() else "text"


def _as_declared(columns: list[str], declared: list[str], name: str) -> list[str]:
    places = locate({column: [column] for column in declared}, columns)
    if missing := [column for column in declared if column not in places]:
        raise DataError(f"The lookup {name} has no column {listed(missing)}. It has: {listed(columns)}.")
    renamed = {index: column for column, index in places.items()}
    return [renamed.get(index, column) for index, column in enumerate(columns)]


def _one_row_per_key(name: str, table: pa.Table, lookup: Lookup) -> pa.Table:
    # The queries go by position, so that no column's name can clash with one of theirs.
    rows = table.rename_columns([f"c{index}" for index in range(table.num_columns)])
    key = ", ".join(f"c{table.column_names.index(column)}" for column in lookup.key)
    conflicts = f"""
        SELECT {key} FROM (SELECT DISTINCT * FROM rows)
        GROUP BY ALL HAVING count(*) > 1 ORDER BY ALL LIMIT 1
    """
    for conflict in evaluate(conflicts, rows=rows).to_pylist() if lookup.keep is None else ():
        shown = listed(
            f"{column} {value}" for column, value in zip(lookup.key, conflict.values(), strict=False)
        )
        raise DataError(
            f'The lookup {name} has different rows for {shown}. Remove one, or add keep = "first" to [lookups.{name}].'
        )
    numbered = rows.append_column("number", pa.array(range(len(table))))
    return table.take(evaluate(f"SELECT min(number) FROM rows GROUP BY {key} ORDER BY 1", rows=numbered)[0])
