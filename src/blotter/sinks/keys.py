"""The keys of a result's rows, spelled as JSON objects. Two rows of a result never share one."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from blotter import sql
from blotter.errors import DataError
from blotter.sinks.text import json_rows

NO_KEYS = pa.array([], pa.string())
POSITION_KEY = pa.schema(
    {"source": pa.string(), "partition": pa.int32(), "offset": pa.int64(), "row": pa.int64()}
)

# The first of several equal keys stays as it is, so that a row's key does not change when an equal one comes.
NUMBERED = """
SELECT if(copy = 1, key, key[:-2] || ',' || ? || ':' || copy || '}')
FROM (SELECT key, place, row_number() OVER (PARTITION BY key ORDER BY rank, place) AS copy
      FROM (SELECT *, row_number() OVER () AS place FROM keys))
ORDER BY place
"""


@dataclass(frozen=True)
class RowKey:
    result: str
    columns: list[str] | None  # None for the whole row; none at all where there is one row at most
    is_declared: bool = False  # by the user, who must then hear if it is not unique
    is_position: bool = False  # of the row's record, which the row does not show
    window: str | None = None  # under a retention, the column that is added to a blank key

    @classmethod
    def by_position(cls, result: str) -> Self:
        return cls(result, POSITION_KEY.names, is_position=True)

    def widened(self) -> Self:
        """Returns the key of the rows whose own is blank."""
        return replace(self, columns=[*self.columns, self.window]) if self.columns and self.window else self

    def spell(self, rows: pa.Table, ranks: pa.Array | None = None) -> pa.Array:
        """Returns each row's key. Equal ones are numbered, in the order of `ranks` and then of the rows."""
        if not len(rows):
            return NO_KEYS
        key = rows if self.columns is None else rows.select(self.columns)
        if not key.num_columns:
            key = pa.table({"result": pa.repeat(self.result, len(rows))})
        keys = json_rows(key, as_keys=True)
        if self.is_position or len(keys.unique()) == len(keys):
            return keys
        if self.is_declared:
            repeated, count = pc.value_counts(keys).sort("descending", by="counts")[0].as_py().values()
            raise DataError(
                f"The key of the result {self.result} is not unique: {count:,} rows have {repeated}. "
                "Add a column to the output's key, or remove the key."
            )
        numbering = pa.table(
            {"key": keys, "rank": pa.nulls(len(keys), pa.int8()) if ranks is None else ranks}
        )
        return sql.evaluate(NUMBERED, [json.dumps(copy_column(key.column_names))], keys=numbering)[
            0
        ].combine_chunks()

    def parse(self, keys: pa.Array, rows: pa.Schema) -> tuple[pa.Table, pa.Array]:
        """Returns the columns of some keys, typed as in `rows`, and the number of each among its equals."""
        schema = POSITION_KEY if self.is_position else rows
        schema = schema if self.columns is None else pa.schema(map(schema.field, self.columns))
        picks = [
            f"cast_to_type(key {'->' if pa.types.is_nested(field.type) else '->>'} {_pointer(field.name)}, c{index})"
            for index, field in enumerate(schema)
        ]
        copy = f"coalesce((key ->> {_pointer(copy_column(schema.names))})::BIGINT, 1)"
        types = pa.table(
            {"none": [0]} | {f"c{index}": pa.nulls(1, field.type) for index, field in enumerate(schema)}
        )
        found = sql.evaluate(
            f"SELECT {', '.join([*picks, copy])} FROM keys POSITIONAL JOIN types",
            keys=pa.table({"key": keys}),
            types=types,
        )[: len(keys)]
        columns = found.select(range(len(schema)))
        return columns.rename_columns(schema.names).cast(schema) if len(schema) else columns, found.columns[
            -1
        ].combine_chunks()


def position_keys(source: str, positions: pa.Table) -> pa.Table:
    """Returns the key columns of a row-by-row result, whose rows are in the order of their records."""
    numbered = """
        SELECT ? AS source, _partition AS partition, _offset AS offset,
               row_number() OVER (PARTITION BY _partition, _offset) - 1 AS row
        FROM positions ORDER BY ALL
    """
    return sql.evaluate(numbered, [source], positions=positions)


def digests(rows: pa.Table) -> pa.Array:
    """Returns a number for each row that changes when the row does."""
    spelled = pa.table({"row": json_rows(rows, as_keys=True)})
    return sql.evaluate("SELECT hash(row) FROM spelled", spelled=spelled)[0].combine_chunks()


def copy_column(taken: Sequence[str]) -> str:
    """Returns the name of the member that numbers equal keys."""
    return unused("_copy", taken)


def unused(name: str, taken: Sequence[str]) -> str:
    return unused(f"_{name}", taken) if name in map(str.lower, taken) else name


def _pointer(name: str) -> str:
    return sql.literal("/" + name.replace("~", "~0").replace("/", "~1"))
