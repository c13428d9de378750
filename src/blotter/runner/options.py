"""The options that commands and library functions share, under the same names."""

import os
import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from blotter.arguments import Names, OnRead, Place, Places
from blotter.errors import UsageError
from blotter.kafka.client import read_properties
from blotter.runner.report import BatchReport


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of a run, which docs/api.md explains."""

    output: Places = ()
    result: Names = ()
    summary: Place | None = None
    rejects: Place | None = None
    max_rejects: str | int = "5%"
    accept_loss: bool = False
    engine: str = "duckdb"
    master: str | None = None
    conf: Mapping[str, str] = field(default_factory=dict)
    kafka_config: Place | None = None
    store: Place | None = None
    until_end: bool = True
    trigger: str | float | None = None
    max_batch: int | None = None
    progress: Place | None = None
    metrics: int | str | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    on_read: OnRead | None = None
    on_batch: Callable[[BatchReport], object] | None = None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        """Picks the options out of a public function's arguments. None stands for the default."""
        return cls(
            **{
                each.name: arguments[each.name]
                for each in fields(cls)
                if arguments.get(each.name) is not None
            }
        )

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\d+|\d+(\.\d+)?%", str(self.max_rejects)):
            raise UsageError(
                f"--max-rejects is {self.max_rejects}; give a count such as 100, or a share such as 20%."
            )
        if self.max_batch is not None and self.max_batch < 1:
            raise UsageError(f"--max-batch is {self.max_batch}; it must be 1 or more.")

    @property
    def outputs(self) -> list[str]:
        return as_texts(self.output)

    @property
    def results(self) -> list[str]:
        return as_texts(self.result)

    @cached_property
    def properties(self) -> dict[str, str]:
        return read_properties(Path(self.kafka_config) if self.kafka_config else None)


def as_texts(given: Places | None) -> list[str]:
    """Returns an option that may be given once or several times as a list."""
    return [os.fspath(each) for each in ([given] if isinstance(given, str | os.PathLike) else given or ())]
