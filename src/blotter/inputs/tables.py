"""Whole files with no declared fields: lookups, samples, and records to send as JSON."""

from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from blotter.errors import DataError
from blotter.inputs.batch import Verdicts, whole
from blotter.inputs.encoding import decode, encoding_of
from blotter.inputs.fields import to_field, with_conventions
from blotter.inputs.files import File
from blotter.inputs.forms import find_form
from blotter.inputs.json_objects import keys_in
from blotter.inputs.names import fold, locate
from blotter.inputs.parser import Reading
from blotter.inputs.reader import column_names, read_files
from blotter.inputs.records import raw_records
from blotter.jobs.job import Lookup
from blotter.jobs.source import POSITION, Field, FieldType, Source
from blotter.sql import evaluate, identifier
from blotter.wording import listed

GUESSES: tuple[FieldType, ...] = ("integer", "double", "date", "timestamp", "boolean")


def text_tables(file: File) -> Iterator[pa.Table]:
    """Every named column as text. A record that cannot be split is an error, since no ledger would show it."""
    names = _all_names(file)
    if not names:
        return
    fields = {f"column{index}": Field(columns=(name,)) for index, name in enumerate(names)}
    for parsed in read_files([file], Reading(Source(fields))):
        for reject in parsed.rejects[:1].to_pylist():
            raise DataError(
                f"{file.name}, line {reject['line']:,}: {reject['reason']}. Mend or remove that record."
            )
        yield parsed.events.drop_columns(POSITION.names).rename_columns([name.strip() for name in names])


def guess_type(text: pa.Array, *, tolerance: float = 0) -> FieldType:
    """The first type that the values fit. Numbers with leading zeros are codes, and stay text."""
    text = text.drop_null()
    is_code = pc.match_substring_regex(text, r"^\s*(0\d+|\d{19,})\s*$").true_count
    for kind in GUESSES if len(text) and not is_code else ():
        verdicts = Verdicts(len(text))
        source = Source({"value": Field(kind)}, date_order="month_first")
        to_field(text, "value", with_conventions(source, {"value": text}, None), verdicts)
        spelled_as_double = kind == "integer" and pc.match_substring_regex(text, r"\.\d*\s*$").true_count
        if verdicts.ledger().rejected <= tolerance * len(text) and not spelled_as_double:
            return kind
    return "text"


def load_lookup(name: str, lookup: Lookup, files: list[File], types: Mapping[str, FieldType]) -> pa.Table:
    """A column has its declared type, else that of the field of its name in `types`, else a guessed one."""
    tables = [table for file in files for table in text_tables(file)]
    if not tables:
        raise DataError(f"The lookup {name} has no rows.")
    text = pa.concat_tables(tables, promote_options="default")
    text = text.rename_columns(_as_declared(text.column_names, [*lookup.key, *lookup.fields], name))
    known = {fold(column): kind for column, kind in (*types.items(), *lookup.fields.items())}
    columns = {column: whole(text[column]) for column in text.column_names}
    kinds = {
        column: known.get(fold(column)) or _lookup_type(values, column in lookup.key, types)
        for column, values in columns.items()
    }
    source = Source({f"column{index}": Field(kind) for index, kind in enumerate(kinds.values())})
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
    if form.kind.startswith("json"):  # any record may bring a new key
        batches = (records.values for records in raw_records(file, form))
        names = [key for values in batches for key in keys_in(decode(values, encoding_of(values)))]
    else:
        names = column_names(file)
    first_spellings = {fold(name): name for name in reversed(names)}
    return [first_spellings[name] for name in dict.fromkeys(map(fold, names)) if name]
