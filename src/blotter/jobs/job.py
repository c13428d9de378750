"""The job file."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa

from blotter.arguments import JobGiven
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
class Output(Strict):
    to: str
    result: str | None = None  # by default the first, or in a folder all
    key: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Job(Strict):
    source: SourceSpec
    results: dict[str, str]
    description: str = ""
    trigger: str | None = None
    retention: str | None = None
    retention_field: str | None = None
    lookups: dict[str, Lookup] = field(default_factory=dict)
    outputs: dict[str, Output] = field(default_factory=dict)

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
        for name, output in self.outputs.items():
            if output.result is not None and output.result not in self.results:
                advice = suggest(output.result, self.results).rstrip(".")
                raise ValueError(
                    f"outputs.{name} names the result {output.result}, which the job lacks. {advice}"
                )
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
    """Returns a table of the bundled jobs, with their results and descriptions."""
    jobs = {name: read_toml(path) for name, path in bundled_jobs().items()}
    return pa.Table.from_pylist(
        [
            {"job": name, "results": ", ".join(job["results"]), "description": job["description"]}
            for name, job in jobs.items()
        ]
    )


def job_file(job: JobGiven) -> Path | None:
    """Returns the file of a bundled or named job, and None for one that is given as settings."""
    if isinstance(job, Mapping):
        return None
    name, bundled = os.fspath(job), bundled_jobs()
    path = bundled.get(name, Path(name))
    if not path.exists():
        raise UsageError(f"{name} is neither a job file nor a bundled job. {suggest(name, bundled)}")
    return path


def load_job(given: JobGiven) -> Job:
    """Reads and validates a job. Paths in a file are relative to it, and those in a dict to the current folder."""
    if isinstance(given, Mapping):
        return validate(Job, _in_full(_copied(given)), "The job")
    path = job_file(given)
    assert path
    job = validate(Job, _in_full(read_toml(path)), path)
    lookups = {
        name: replace(lookup, path=lookup.path and path.parent / lookup.path.expanduser())
        for name, lookup in job.lookups.items()
    }
    outputs = {
        name: replace(output, to=_relative_to(path, output.to)) for name, output in job.outputs.items()
    }
    return replace(job, lookups=lookups, outputs=outputs)


def _relative_to(job: Path, address: str) -> str:
    """Returns an output's address as seen from the current folder, with the slash that marks a folder."""
    if "://" in address:
        return address
    return str(job.parent / Path(address).expanduser()) + (os.sep if address.endswith(("/", os.sep)) else "")


def _copied(settings: Any) -> Any:
    """Returns a copy of settings as a TOML file would hold them."""
    if isinstance(settings, Mapping):
        return {name: _copied(value) for name, value in settings.items()}
    return os.fspath(settings) if isinstance(settings, os.PathLike) else settings


def _in_full(settings: dict[str, Any]) -> dict[str, Any]:
    """Spells out the short forms: a field given as its type, and a key of one name."""

    def section(parent: dict[str, Any], name: str) -> dict[str, Any]:
        found = parent.get(name)
        return found if isinstance(found, dict) else {}

    source = section(settings, "source")
    fields = section(source, "fields")
    fields.update({name: {"type": short} for name, short in fields.items() if isinstance(short, str)})
    for keyed in (source, *section(settings, "lookups").values(), *section(settings, "outputs").values()):
        if isinstance(keyed, dict) and isinstance(keyed.get("key"), str):
            keyed["key"] = [keyed["key"]]
    return settings
