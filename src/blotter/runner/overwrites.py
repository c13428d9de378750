"""Refusing, before any work is done, an output that would replace something that a run needs or writes."""

import os
from collections.abc import Mapping
from pathlib import Path

from blotter.errors import DataError, UsageError
from blotter.kafka.client import Topic
from blotter.store.database import is_store


class Claims:
    """The files and topics that a run reads or writes, and what each is to it."""

    def __init__(self, properties: Mapping[str, str]) -> None:
        self._properties = properties
        self._files: dict[object, str] = {}
        self._paths: dict[Path, str] = {}
        self._input_folders: list[Path] = []
        self._topics: list[tuple[Topic, str]] = []

    def read(self, place: Path | Topic, role: str) -> None:
        if isinstance(place, Topic):
            self._topics.append((place, role))
        elif (place := _local(place)).is_dir():
            self._input_folders.append(place.resolve())
        else:
            self._files[_identity(place)] = self._paths[place.resolve()] = role

    def write(self, place: Path | Topic, option: str) -> None:
        """Claims a file, a folder of parts or a topic for one option."""
        if isinstance(place, Topic):
            for topic, role in self._topics:
                if self._is_same(topic, place):
                    raise UsageError(
                        f"{place.url} is {role}, so {option} cannot write to it. Name another topic."
                    )
            self._topics.append((place, f"written by {option}"))
            return
        place = _local(place)
        if place.exists() and not (place.is_file() or place.is_dir()):  # a device or a pipe loses nothing
            return
        role = self._files.get(_identity(place), "a store" if is_store(place) else "")
        if role:
            raise UsageError(f"{place} is {role}, and {option} would replace it. Name another file.")
        if isinstance(place, Path):
            self._check_surroundings(place, option)
        self._files[_identity(place)] = self._paths[place.resolve()] = f"written by {option}"

    def _check_surroundings(self, place: Path, option: str) -> None:
        full = place.resolve()
        for folder in (folder for folder in self._input_folders if full.is_relative_to(folder)):
            if not any(part.startswith((".", "_")) for part in full.relative_to(folder).parts):
                raise UsageError(
                    f"{place} lies in the input folder {folder}, where the next run would read it as records. "
                    f"Point {option} outside that folder."
                )
        for other, role in self._paths.items():
            if isinstance(other, Path) and other.is_relative_to(full):
                raise UsageError(
                    f"{place} holds {other.name}, which is {role}. Point {option} at another folder."
                )
        nearest = full if full.is_dir() else next(each for each in full.parents if each.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise DataError(
                f"Cannot write {place}: {nearest} is {'read-only' if nearest.is_dir() else 'not a folder'}."
            )

    def _is_same(self, topic: Topic, other: Topic) -> bool:
        if topic.name != other.name or topic.servers == other.servers:
            return topic == other
        from blotter.kafka.admin import Admin

        return len({Admin(each, self._properties).cluster_id() for each in (topic, other)}) == 1


def _local(place: Path) -> Path:
    """Returns the plain path for a file:// address of Hadoop's, and any other place as it is."""
    return place if isinstance(place, Path) or not str(place).startswith("file:///") else Path(str(place)[7:])


def _identity(place: Path) -> object:
    """Returns something that is equal for two names of one file: through a link, or in another letter case."""
    if not isinstance(place, Path):
        return str(place)
    if place.exists() and (status := place.stat()).st_ino:
        return status.st_dev, status.st_ino
    return os.path.normcase(place.resolve())
