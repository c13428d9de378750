"""What a store was made for, so that it refuses to go on with something else."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import pyarrow as pa

from blotter.jobs.job import Job
from blotter.jobs.source import Field, SourceSpec
from blotter.planner.plans import Plan


@dataclass(frozen=True)
class Definition:
    identity: dict[str, Any]  # each entry must stay the same; its name is used in the message if not
    plans: list[Plan] = field(default_factory=list)
    kept: list[str] | None = None  # the columns of the records that the store keeps, if it keeps any
    key: list[str] = field(default_factory=list)
    clock_field: str | None = None
    retention: float | None = None  # seconds
    city: dict[str, Any] | None = None  # a city's store: its layout and offense codes

    def differences(self, identity: Mapping[str, Any]) -> list[str]:
        ours, theirs = self.identity, json.loads(json.dumps(identity))
        return [part for part in ours | theirs if ours.get(part) != theirs.get(part)]

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Definition":
        stored = json.loads(text)
        return cls(**stored | {"plans": [Plan(**plan) for plan in stored["plans"]]})


def job_identity(job: Job, lookups: Mapping[str, pa.Table]) -> dict[str, Any]:
    """Only settings that were given count, so a release that adds a setting changes no identity."""
    source = _given(job.source, SourceSpec({"": Field()})) | {
        "fields": [[name, _given(declared, Field())] for name, declared in job.source.fields.items()]
    }
    return {
        "the source": source,
        **{f"the result {name}": _without_layout(query) for name, query in job.results.items()},
        **{f"the lookup {name}": _digest(table) for name, table in lookups.items()},
        **({"the retention": [job.retention, job.clock_field]} if job.retention else {}),
    }


def _given(settings: SourceSpec | Field, defaults: SourceSpec | Field) -> dict[str, Any]:
    return {name: value for name, value in vars(settings).items() if value != getattr(defaults, name)}


def _without_layout(query: str) -> str:
    """White space counts only inside quotes."""
    return "'".join(
        part if index % 2 else " ".join(part.split()) for index, part in enumerate(query.split("'"))
    )


def _digest(table: pa.Table) -> str:
    rows = sorted(json.dumps(row, default=str, sort_keys=True) for row in table.to_pylist())
    return hashlib.sha256("\n".join(rows).encode()).hexdigest()
