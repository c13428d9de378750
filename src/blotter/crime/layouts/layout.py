"""A layout: where one city's export keeps what the offenses table needs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

import pyarrow as pa

from blotter.errors import UsageError
from blotter.formats.names import normalized
from blotter.jobs.source import DateOrder, DecimalMark, Field, FieldType, SourceSpec, Strict
from blotter.jobs.toml import read_toml, validate
from blotter.wording import suggest

CITIES = Path(__file__).parent / "cities"

Role = Literal[
    "id", "incident", "date", "time", "district", "offense_type", "description", "code",
    "lat", "lng", "point", "status", "reported", "shift",
]  # fmt: skip
TYPES: dict[str, FieldType] = {"date": "timestamp", "lat": "double", "lng": "double"}
BLANKS = ("NA", "N/A", "n/a", "#N/A", "NULL", "null", "(null)", "None", "NaN", "nan", "REDACTED", "-")


@dataclass(frozen=True)
class Layout(Strict):
    """The settings of a layout file, which docs/cities.md explains."""

    title: str
    columns: dict[Role, str | list[str]]
    name: str = ""
    unit: str = "reported offenses"
    timezone: str | None = None  # without one, times stay as they are written
    bounds: tuple[float, float, float, float] | None = None  # south, north, west, east
    key: list[Role] | None = None
    recognized_by: list[list[str]] = field(default_factory=list)
    date_format: str | None = None
    date_order: DateOrder | None = None
    usual_date_order: DateOrder | None = None  # unlike date_order, it gives way to what a file shows
    decimal: DecimalMark | None = None
    ignore_offset: bool = False
    shifts: dict[str, list[int]] = field(default_factory=dict)
    month_only: bool = False
    skip: dict[str, list[str]] = field(default_factory=dict)
    cleanup: dict[Literal["district", "offense_type", "description"], str] = field(default_factory=dict)
    system_changes: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if "date" not in self.columns:
            raise ValueError("columns.date is missing")
        if unknown := [role for role in self.key or () if role not in self.columns]:
            raise ValueError(f"the key names {unknown[0]}, which is not under [columns]")
        self.source()

    @property
    def key_roles(self) -> list[Role]:
        return self.key if self.key is not None else ["id"] if "id" in self.columns else []

    def names_of(self, role: Role) -> list[str]:
        names = self.columns.get(role, [])
        return [names] if isinstance(names, str) else names

    def source(self) -> SourceSpec:
        fields = {
            str(role): Field(
                TYPES.get(role, "text"),
                self.date_format if role == "date" else None,
                tuple(self.names_of(role)),
                optional=role != "date",
                missing=BLANKS if role in TYPES else (),
                ignore_offset=self.ignore_offset or self.timezone is None,
            )
            for role in self.columns
        }
        return SourceSpec(
            fields, timezone=self.timezone or "UTC", date_order=self.date_order, decimal=self.decimal
        )


@cache
def bundled_layouts() -> dict[str, Layout]:
    """Loads the layouts that come with Blotter. Only tests validate them, as Pydantic is slow to import."""
    return {path.stem: Layout(**read_toml(path), name=path.stem) for path in sorted(CITIES.glob("*.toml"))}


def cities() -> pa.Table:
    """The layouts that are recognized from a header."""
    return pa.Table.from_pylist(
        [
            {
                "name": name,
                "title": layout.title,
                "unit": layout.unit,
                "recognized_by": ", ".join(layout.recognized_by[0]),
            }
            for name, layout in bundled_layouts().items()
        ]
    )


def find_layout(city: str | os.PathLike[str]) -> Layout:
    name, known = os.fspath(city), bundled_layouts()
    if (short := name.lower().replace(" ", "-")) in known:
        return known[short]
    path = Path(name)
    if not path.is_file():
        raise UsageError(f"{name} is neither a layout file nor a known city. {suggest(name, known)}")
    return validate(Layout, {"title": path.stem} | read_toml(path) | {"name": path.stem}, path)


def recognize(names: Sequence[str]) -> Layout | None:
    present = set(map(normalized, names))
    for layout in bundled_layouts().values():
        if any(present.issuperset(map(normalized, telltales)) for telltales in layout.recognized_by):
            return layout
    return None
