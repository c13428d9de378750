"""One step of a translated query."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from blotter.engines.spark.translation.values import Value


@dataclass(frozen=True)
class Relation:
    sql: str
    columns: list[Value]

    @property
    def source(self) -> str:
        return f"({self.sql})"


class Selector:
    """Gives each column of a query a name of its own, so that no name is ever ambiguous."""

    def __init__(self, numbers: Iterator[int]) -> None:
        self._numbers = numbers

    def name(self) -> str:
        return f"c{next(self._numbers)}"

    def __call__(self, values: Sequence[Value], source: str = "", rest: str = "") -> Relation:
        columns = [Value(self.name(), value.type) for value in values]
        shown = ", ".join(
            f"{value.sql} AS {column.sql}" for value, column in zip(values, columns, strict=True)
        )
        return Relation(f"SELECT {shown or '1'} {'FROM ' + source if source else ''} {rest}", columns)
