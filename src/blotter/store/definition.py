"""What a store was made for, so that it refuses to go on with something else."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa

from blotter.jobs.source import Field, SourceSpec
from blotter.planner.plans import Plan
from blotter.planner.syntax import means_the_same

EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class Retention:
    seconds: float
    field: str

    def horizon(self, newest: int) -> datetime:
        """Returns the time before which records are skipped. `newest` is in microseconds since 1970."""
        since_1970 = timedelta(microseconds=newest) - timedelta(seconds=self.seconds)
        return EPOCH + max(since_1970, datetime.min - EPOCH)


@dataclass(frozen=True)
class StoredSource:
    number: int
    identity: dict[str, Any]  # each entry must stay the same; its name is used in the message if not
    kept: list[str] | None = None  # the columns of the records that the store keeps, if it keeps any
    key: list[str] = field(default_factory=list)
    city: dict[str, Any] | None = None  # a city's layout and offense codes


@dataclass(frozen=True)
class StoredResult:
    number: int
    sql: str  # as the user wrote it
    plan: Plan
    is_on_one_line: bool = False  # format 1 kept no line ends, so where a comment stops is not known

    def is_computed_by(self, query: str) -> bool:
        if self.is_on_one_line and "--" in self.sql:
            return self.sql.split() == query.split()
        return means_the_same(self.sql, query)


@dataclass(frozen=True)
class Definition:
    sources: dict[str, StoredSource] = field(default_factory=dict)
    results: dict[str, StoredResult] = field(default_factory=dict)
    lookups: dict[str, str] = field(default_factory=dict)  # a digest of each one's rows
    retention: Retention | None = None

    def to_json(self) -> str:
        results = {name: vars(each) | {"plan": each.plan.to_json()} for name, each in self.results.items()}
        return json.dumps(asdict(self) | {"results": results})

    @classmethod
    def from_json(cls, text: str) -> "Definition":
        stored = json.loads(text)
        return cls(
            {name: StoredSource(**each) for name, each in stored["sources"].items()},
            {
                name: StoredResult(**each | {"plan": Plan.from_json(each["plan"])})
                for name, each in stored["results"].items()
            },
            stored["lookups"],
            stored["retention"] and Retention(**stored["retention"]),
        )


def differences(stored: Mapping[str, Any], given: Mapping[str, Any]) -> list[str]:
    """Returns the names of the entries that differ, comparing them as JSON holds them."""
    given = json.loads(json.dumps(given))
    return [name for name in {**stored, **given} if stored.get(name) != given.get(name)]


def source_identity(source: SourceSpec) -> dict[str, Any]:
    """Returns the settings that were given, so that a release that adds a setting changes no identity."""
    fields = [[name, _given(declared, Field())] for name, declared in source.fields.items()]
    return {"the source": _given(source, SourceSpec({"": Field()})) | {"fields": fields}}


def lookup_digest(table: pa.Table) -> str:
    rows = sorted(json.dumps(row, default=str, sort_keys=True) for row in table.to_pylist())
    return hashlib.sha256("\n".join(rows).encode()).hexdigest()


def _given(settings: SourceSpec | Field, defaults: SourceSpec | Field) -> dict[str, Any]:
    return {name: value for name, value in vars(settings).items() if value != getattr(defaults, name)}
