"""Whole files with no declared fields: lookups, and records to send as JSON."""

from collections.abc import Iterator, Mapping

import pyarrow as pa

from blotter.errors import DataError
from blotter.formats.detection import find_form
from blotter.formats.file import File
from blotter.formats.json_objects import keys_in
from blotter.formats.names import locate, normalized
from blotter.formats.records import raw_records
from blotter.jobs.job import Lookup
from blotter.jobs.source import Field, FieldType, SourceSpec
from blotter.sources.reader import column_names
from blotter.sources.samples import guess_type, read_as_text
from blotter.sql import evaluate, identifier
from blotter.values.batch import Verdicts, whole
from blotter.values.fields import to_field, with_conventions
from blotter.values.text import decode, encoding_of
from blotter.wording import listed


def text_tables(file: File) -> Iterator[pa.Table]:
    """Every named column as text. A record that cannot be split is an error, since no ledger would show it."""
    for parsed in read_as_text(file, _all_names(file)):
        for reject in parsed.rejects[:1].to_pylist():
            raise DataError(
                f"{file.name}, line {reject['line']:,}: {reject['reason']}. Mend or remove that record."
            )
        yield parsed.events


def load_lookup(name: str, lookup: Lookup, files: list[File], types: Mapping[str, FieldType]) -> pa.Table:
    """A column has its declared type, else that of the field of its name in `types`, else a guessed one."""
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
    source = with_conventions(source, dict(zip(source.fields, columns.values(), strict=True)), None)
    for field, (column, values) in zip(source.fields, columns.items(), strict=True):
        verdicts = Verdicts(len(text))
        columns[column] = to_field(values, field, source, verdicts)
        rows, reasons = verdicts.rejected()
        if len(rows):
            raise DataError(
                f"The lookup {name}: {values[rows[0]].as_py()!r} in {reasons[0].as_py().replace(field, column)}."
            )
    return _one_row_per_key(name, pa.table(columns), lookup) if lookup.key else pa.table(columns)


def _lookup_type(values: pa.Array, is_key: bool, types: Mapping[str, FieldType]) -> FieldType:
    """A key of digits stays text unless there is a number to join it to: text would fail to cast."""
    kind = guess_type(values)
    return kind if not is_key or kind in types.values() else "text"


def _as_declared(columns: list[str], declared: list[str], name: str) -> list[str]:
    places = locate({column: [column] for column in declared}, columns)
    if missing := [column for column in declared if column not in places]:
        raise DataError(f"The lookup {name} has no column {listed(missing)}. It has: {listed(columns)}.")
    renamed = {index: column for column, index in places.items()}
    return [renamed.get(index, column) for index, column in enumerate(columns)]


def _one_row_per_key(name: str, table: pa.Table, lookup: Lookup) -> pa.Table:
    key = ", ".join(map(identifier, lookup.key))
    conflicts = f"SELECT {key} FROM (SELECT DISTINCT * FROM rows) GROUP BY ALL HAVING count(*) > 1 ORDER BY ALL LIMIT 1"
    for conflict in evaluate(conflicts, rows=table).to_pylist() if lookup.keep is None else ():
        raise DataError(
            f"The lookup {name} has different rows for {listed(f'{column} {value}' for column, value in conflict.items())}. "
            f'Remove one, or add keep = "first" to [lookups.{name}].'
        )
    numbered = table.append_column("_row", pa.array(range(len(table))))
    firsts = evaluate(f"SELECT min(_row) FROM rows GROUP BY {key} ORDER BY 1", rows=numbered)
    return table.take(firsts[0])


def _all_names(file: File) -> list[str]:
    form = find_form(file)
    if not form.kind.startswith("json"):
        return column_names(file)
    batches = (records.values for records in raw_records(file, form))  # any record may bring a new key
    return [key for values in batches for key in keys_in(decode(values, encoding_of(values)))]
