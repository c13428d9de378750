"""What the library's functions return."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from blotter.ledger import Ledger


@dataclass(frozen=True)
class Result:
    """Arrow tables by name, with the ledger. Data frame libraries take it as its first table."""

    tables: dict[str, pa.Table]
    ledger: Ledger
    notes: list[str] = field(default_factory=list)  # what a reader of the tables should know
    facts: dict[str, Any] = field(default_factory=dict)  # figures for the summary, beside the ledger

    @property
    def table(self) -> pa.Table:
        return next(iter(self.tables.values()))

    @property
    def summary(self) -> dict[str, Any]:
        return self.ledger.as_dict() | self.facts

    def __getitem__(self, name: str) -> pa.Table:
        return self.tables[name]

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__(requested_schema)
