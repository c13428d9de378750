"""How a feed's records are spelled, and the fields to take from them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pyarrow as pa


class AnyCase:
    """Has Pydantic take a keyword in any letter case, without importing it where nothing is validated."""

    def __get_pydantic_core_schema__(self, kind: object, schema_of: Callable[[object], Any]) -> object:
        from pydantic_core import core_schema

        return core_schema.no_info_before_validator_function(
            lambda word: word.lower() if isinstance(word, str) else word, schema_of(kind)
        )


FieldType = Annotated[Literal["text", "integer", "double", "boolean", "date", "timestamp"], AnyCase()]
DateOrder = Annotated[Literal["month_first", "day_first"], AnyCase()]
FormatName = Annotated[Literal["json", "delimited", "text"], AnyCase()]
DecimalMark = Literal[".", ","]

ARROW_TYPES = {
    "text": pa.string(),
    "integer": pa.int64(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
}

EVENTS = "events"  # the name of the source that `[source]` declares

# Where each record came from. In this order, they say which of two records is the later.
POSITION = pa.schema({"_time": pa.int64(), "_partition": pa.int32(), "_offset": pa.int64()})


class Strict:
    """Has Pydantic refuse unknown settings, without importing it where nothing is validated."""

    __pydantic_config__: ClassVar = {"extra": "forbid"}


@dataclass(frozen=True)
class Field(Strict):
    type: FieldType = "text"
    format: str | None = None
    columns: tuple[str, ...] = ()  # its names in the data, where they differ from the field's own
    optional: bool = False  # whether a file may lack the column
    missing: tuple[str, ...] = ()  # spellings of "no value"
    ignore_offset: bool = False  # for publishers who stamp local times as UTC

    def __post_init__(self) -> None:
        if self.format is not None and self.type not in ("date", "timestamp"):
            raise ValueError("only a date or a timestamp takes a format")


@dataclass(frozen=True)
class SourceSpec(Strict):
    fields: dict[str, Field]
    format: FormatName = "json"
    delimiter: str = ","
    timezone: str = "UTC"
    key: tuple[str, ...] = field(default=())
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None

    def __post_init__(self) -> None:
        if not self.fields:
            raise ValueError("declare at least one field")
        if len({name.strip().lower() for name in self.fields}) < len(self.fields):
            raise ValueError("two fields have the same name, letter case aside")
        if reserved := [name for name in self.fields if name.lower() in POSITION.names]:
            raise ValueError(
                f'the name {reserved[0]} is reserved; use another, with columns = ["{reserved[0]}"]'
            )
        if self.format == "text" and len(self.fields) > 1:
            raise ValueError('with format = "text" there is one field: the whole line')
        if len(self.delimiter.encode()) != 1 or self.delimiter in '"\r\n':
            raise ValueError("the delimiter is one ASCII character, other than a quote or a line end")
        if unknown := [name for name in self.key if name not in self.fields]:
            raise ValueError(f"the key names {unknown[0]}, which is not a field")
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"{self.timezone} is not a time zone; write one like America/Chicago") from None

    @property
    def schema(self) -> pa.Schema:
        return pa.schema({name: ARROW_TYPES[declared.type] for name, declared in self.fields.items()})

    @property
    def names(self) -> dict[str, tuple[str, ...]]:
        """Each field, with the names that it may have in the data."""
        return {name: self.names_of(name) for name in self.fields}

    def names_of(self, name: str) -> tuple[str, ...]:
        return self.fields[name].columns or (name,)
