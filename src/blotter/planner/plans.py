"""How one result is kept up to date on a stream."""

from dataclasses import dataclass, field
from typing import Literal

PASS_ORDER = ["_partition", "_offset"]  # the columns that a pass plan adds, to order and key its rows

MEANINGS = {
    "fold": "each batch is merged into running totals",
    "pass": "rows go straight to the output",
    "keep": "records are stored and the query reruns, so the store grows",
}


@dataclass(frozen=True)
class Plan:
    """A store records its plans, so that its state stays readable when the planner changes."""

    name: str
    kind: Literal["fold", "pass", "keep"]
    sql: str  # over `events`; for a fold, over `_merged`
    batch_sql: str = ""  # fold and pass: what an engine runs on each batch
    keys: list[str] = field(default_factory=list)  # fold: the state's group columns
    merges: dict[str, str] = field(default_factory=dict)  # fold: how each other state column merges
    per_group: bool = False  # fold: whether a row of the result depends on one group alone
    window: str | None = None  # fold: the key that holds the start of a time window
    group: list[str] = field(default_factory=list)  # the result's columns that identify a row
    columns: list[str] = field(default_factory=list)  # keep: the fields that the query reads

    def merge_sql(self, state: str) -> str:
        """One row per group, from any number of partial rows."""
        merged = [f"{function}({column}) AS {column}" for column, function in self.merges.items()]
        return (
            f"SELECT {', '.join([*self.keys, *merged])} FROM {state} GROUP BY {', '.join(self.keys) or '()'}"
        )
