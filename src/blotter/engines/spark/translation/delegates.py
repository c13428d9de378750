"""Functions that DuckDB itself computes on the executors, because Spark's namesakes differ at the edges."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from blotter import sql
from blotter.engines.spark.translation.values import Refused, Value
from blotter.values.batch import whole


@dataclass(frozen=True)
class Delegate:
    expression: str  # over the columns a0, a1 and so on
    type: pa.DataType

    @property
    def name(self) -> str:
        return f"duckdb_{hashlib.sha256(self.expression.encode()).hexdigest()[:16]}"

    def evaluate(self, columns: Sequence[pa.Array]) -> pa.Array:
        given = pa.table(list(columns), names=[f"a{index}" for index in range(len(columns))])
        return whole(sql.evaluate(f"SELECT {self.expression} FROM given", given=given)[0]).cast(self.type)


def delegated(template: str, arguments: Sequence[Value], result: str) -> tuple[Delegate, Value]:
    """Has DuckDB compute a value on the executors.

    `template` is DuckDB's SQL, with a {} for each argument. Constants go into it, and are not sent.
    """
    sent = [each for each in arguments if each.duckdb is None]
    if "INTERVAL" in (result, *(each.type for each in sent)):
        name = template.partition("(")[0].strip('"')
        raise Refused(f"{name}() with an interval that is not a constant")
    spelled = (each.duckdb or f"CAST(a{sent.index(each)} AS {each.type})" for each in arguments)
    kind = "INTEGER" if result == "NULL" else result
    delegate = Delegate(
        f"CAST({template.format(*spelled)} AS {kind})", sql.evaluate(f"SELECT NULL::{kind}").schema.types[0]
    )
    return delegate, Value(f"{delegate.name}({', '.join(each.sql for each in sent) or '0'})", result)
