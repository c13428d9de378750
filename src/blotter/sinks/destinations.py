"""Where `-o` and `--rejects` point: a file, a folder or a topic."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import pyarrow as pa

from blotter.errors import UsageError
from blotter.kafka.client import Topic, is_topic
from blotter.sinks.files import FORMATS, write_file

if TYPE_CHECKING:
    from blotter.sinks.topic import TopicOutput

Place = str | os.PathLike[str]


def local_path(name: str) -> Path:
    if "://" in name:
        advice = "add --engine spark" if name.startswith("hdfs://") else "name a file, a folder or a topic"
        raise UsageError(f"Cannot write to {name.partition('://')[0]}:// addresses here; {advice}.")
    return Path(name).expanduser()


class PartsFolder(Protocol):
    folder: Path

    def recover(self, commits: int) -> None: ...
    def adopt(self, draft: str, commit: int) -> None: ...
    def stage(self, rows: pa.Table, commit: int) -> None: ...
    def reveal(self) -> None: ...


class Destination:
    def __init__(
        self, given: Place, properties: Mapping[str, str], locate: Callable[[str], Path] = local_path
    ) -> None:
        self.name = os.fspath(given)
        self._properties = properties
        self._path = Path() if is_topic(self.name) else locate(self.name)
        self.kind = "topic" if is_topic(self.name) else self._file_or_folder()

    @cached_property
    def topic(self) -> "TopicOutput":
        from blotter.sinks.topic import TopicOutput

        return TopicOutput(Topic.parse(self.name), self._properties)

    def write(self, name: str, table: pa.Table, key: Sequence[str] = ()) -> None:
        """A whole table. In a topic its rows are keyed by the `key` columns, or else by all."""
        if self.kind == "topic":
            self.topic.send(table, table.select(key or table.column_names))
        else:
            write_file(table, self.file_for(name))

    def file_for(self, name: str) -> Path:
        return self._path / f"{name}.parquet" if self.kind == "folder" else self._path

    def parts(self, name: str, store_id: str) -> PartsFolder:
        from blotter.sinks.parts import Parts

        return Parts(self._path / name, store_id)

    def _file_or_folder(self) -> str:
        if self._path.is_dir() or self.name.endswith(("/", os.sep)) or not self._path.suffix:
            return "folder"
        if self._path.suffix[1:].lower() not in FORMATS:
            raise UsageError(
                f"Cannot tell the format of {self.name}. End it in .{', .'.join(FORMATS)}, or in / for a folder."
            )
        return "file"
