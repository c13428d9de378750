"""The ways in which a stream keeps a result up to date.

A store records each result's plan with its state, so that the state stays readable when the planner changes.
"""

from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

import pyarrow as pa

from blotter import sql
from blotter.jobs.source import EVENTS, POSITION
from blotter.sql import Connection

ROW_POSITION = ["_partition", "_offset"]  # the last columns of a pass plan's rows, to order and key them


@dataclass(frozen=True)
class Plan:
    kind: ClassVar[str]
    meaning: ClassVar[str]
    keeps_records: ClassVar[bool] = False
    has_whole: ClassVar[bool] = True  # whether the store can give the whole result

    def reduce(self, connection: Connection, events: pa.Table) -> pa.Table | None:
        """Returns what this result needs of a batch. The connection has the lookups."""
        return None

    def is_per_group(self) -> bool:
        """Whether a batch changes only the rows of its own groups, and never removes one."""
        return False

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind} | asdict(self)

    @staticmethod
    def from_json(stored: dict[str, Any]) -> "Plan":
        kinds = {each.kind: each for each in (Pass, Fold, Keep)}
        return kinds[stored["kind"]](**{name: value for name, value in stored.items() if name != "kind"})


@dataclass(frozen=True)
class Pass(Plan):
    kind = "pass"
    meaning = "rows go straight to the output"
    has_whole = False

    batch_sql: str

    def reduce(self, connection: Connection, events: pa.Table) -> pa.Table:
        connection.register(EVENTS, events.drop_columns("_time"))
        return sql.fetch(connection, self.batch_sql)

    @staticmethod
    def in_order(reduced: pa.Table, names: list[str]) -> tuple[pa.Table, pa.Table]:
        """Returns the result's rows in the order of their records, and the position of each."""
        width = len(names)
        ordered = reduced.rename_columns([*map(str, range(width)), *ROW_POSITION])
        ordered = ordered.sort_by([(name, "ascending") for name in ROW_POSITION])
        rows = ordered.select(range(width)).rename_columns(names)
        return sql.with_whole_numbers(rows), ordered.select(ROW_POSITION)


@dataclass(frozen=True)
class Fold(Plan):
    kind = "fold"
    meaning = "each batch is merged into running totals"

    batch_sql: str  # gives partial rows
    sql: str  # gives the result, from the table `_merged`
    keys: list[str] = field(default_factory=list)  # the columns of a partial row that name its group
    merges: dict[str, str] = field(default_factory=dict)  # how each other column merges
    per_group: bool = False  # whether each group has one row in the result, which depends on no other
    time_key: str | None = None  # a key by which a feed in time order leaves old groups alone

    def reduce(self, connection: Connection, events: pa.Table) -> pa.Table:
        connection.register(EVENTS, events.drop_columns(POSITION.names))
        return sql.fetch(connection, self.batch_sql)

    def is_per_group(self) -> bool:
        return self.per_group

    def merge_sql(self, partials: str, *more: str) -> str:
        """Returns SQL for one row for each group, from any number of partial rows."""
        merged = [f"{function}({column}) AS {column}" for column, function in self.merges.items()]
        groups = ", ".join(self.keys) or "()"
        return f"SELECT {', '.join([*self.keys, *merged, *more])} FROM {partials} GROUP BY {groups}"

    def result_sql(self, partials: str) -> str:
        rest = f", {self.sql.removeprefix('WITH ')}" if self.sql.startswith("WITH ") else f" {self.sql}"
        return f"WITH _merged AS ({self.merge_sql(partials)}){rest}"


@dataclass(frozen=True)
class Keep(Plan):
    kind = "keep"
    meaning = "records are stored and the query reruns, so the store grows"
    keeps_records = True
