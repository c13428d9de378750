"""The job file."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa

from blotter.errors import UsageError
from blotter.jobs.source import FieldType, SourceSpec, Strict
from blotter.jobs.toml import read_toml, validate
from blotter.wording import suggest

BUNDLED = Path(__file__).parent / "bundled"
SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


@dataclass(frozen=True)
class Lookup(Strict):
    path: Path | None = None
    key: tuple[str, ...] = ()
    keep: Literal["first"] | None = None
    fields: dict[str, FieldType] = field(default_factory=dict)


@dataclass(frozen=True)
class Job(Strict):
    source: SourceSpec
    results: dict[str, str]
    description: str = ""
    trigger: str | None = None
    retention: str | None = None
    retention_field: str | None = None
    lookups: dict[str, Lookup] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.results:
            raise ValueError("[results] needs at least one query")
        # The names become tables, files and folders.
        for names, reserved in ((self.results, "rejects"), (self.lookups, "events")):
            for name in names:
                if not re.fullmatch(r"[^\W\d_][\w-]*", name) or name.lower() == reserved:
                    raise ValueError(
                        f"{name!r} cannot be a name; use letters, digits and _, not {reserved!r}"
                    )
            if len({name.lower() for name in names}) < len(names):
                raise ValueError("two names differ only in letter case")
        for duration in (self.trigger, self.retention):
            if duration is not None:
                seconds(duration)
        if self.retention and self.clock_field is None:
            raise ValueError("a retention needs a timestamp field; retention_field says which")

    @property
    def clock_field(self) -> str | None:
        """The field that the retention goes by."""
        times = (name for name, declared in self.source.fields.items() if declared.type == "timestamp")
        return next((name for name in times if self.retention_field in (None, name)), None)


def seconds(duration: str | float) -> float:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d)?", str(duration).strip())
    if not found:
        raise UsageError(f"{duration!r} is not a duration; write it like 500ms, 2s, 5m, 12h or 30d.")
    return float(found[1]) * SECONDS[found[2] or "s"]


def bundled_jobs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUNDLED.glob("*.toml"))}


def list_jobs() -> pa.Table:
    """The bundled jobs. The function is not called `jobs`, as that is this package's name."""
    jobs = {name: read_toml(path) for name, path in bundled_jobs().items()}
    return pa.Table.from_pylist(
        [
            {"job": name, "results": ", ".join(job["results"]), "description": job["description"]}
            for name, job in jobs.items()
        ]
    )


def load_job(name_or_path: str | os.PathLike[str]) -> Job:
    name, bundled = os.fspath(name_or_path), bundled_jobs()
    path = bundled.get(name, Path(name))
    if not path.exists():
        raise UsageError(f"{name} is neither a job file nor a bundled job. {suggest(name, bundled)}")
    job = validate(Job, _in_full(read_toml(path)), path)
    lookups = {
        name: replace(lookup, path=lookup.path and path.parent / lookup.path)
        for name, lookup in job.lookups.items()
    }
    return replace(job, lookups=lookups)


def _in_full(settings: dict[str, Any]) -> dict[str, Any]:
    """Spells out the short forms: a field given as its type, and a key of one name."""

    def section(parent: dict[str, Any], name: str) -> dict[str, Any]:
        found = parent.get(name)
        return found if isinstance(found, dict) else {}

    source = section(settings, "source")
    fields = section(source, "fields")
    fields.update({name: {"type": short} for name, short in fields.items() if isinstance(short, str)})
    for keyed in (source, *section(settings, "lookups").values()):
        if isinstance(keyed, dict) and isinstance(keyed.get("key"), str):
            keyed["key"] = [keyed["key"]]
    return settings
