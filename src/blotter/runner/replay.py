"""Reading records again for a row-by-row result's output that is new, or was left out of some runs."""

import logging
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace

from blotter.engines.interface import Engine
from blotter.errors import BlotterError, DataError
from blotter.formats.file import File
from blotter.kafka.client import Topic
from blotter.runner.options import Options
from blotter.sources.fingerprints import as_it_was, beginnings, fingerprint
from blotter.sources.interface import Pace, Reader
from blotter.store.batch import Batch
from blotter.store.progress import Bookmark, FileEntry, Position
from blotter.store.store import Store

log = logging.getLogger("blotter")


class Unavailable(DataError):
    """Records that an output lacks cannot be read again."""


@dataclass(frozen=True)
class Replay:
    store: Store
    engine: Engine
    files: list[File]  # that this run was given
    topics: list[Topic]
    options: Options

    def batches(self, reader: Reader, result: str, since: Position) -> Iterator[Batch]:
        """Yields again what the store has read since a position. Nothing is read unless all can be."""
        files, topics = [], []
        for number, entry in list(enumerate(self.store.files()))[since.files :]:
            if file := self._find(entry):
                files.append((number, replace(file, start=entry.start), entry.fingerprint))
            else:
                self._lack(result, f"{entry.name} has changed or is gone", "Give that file again")
        for name, reached in self.store.progress.position().bookmarks.items():
            told = since.bookmarks.get(name)
            topic = next((topic for topic in self.topics if topic.name == name), None)
            if (told.offsets if told else reached.starts) == reached.offsets:
                continue
            if topic:
                topics.append((topic, told, reached))
            else:
                self._lack(result, f"the topic {name} is not among the inputs", "Give that topic too")
        if files or topics:
            log.info("Reading earlier records again, for an output of %s that lacks their rows.", result)
        for number, file, read in files:
            has_grown = fingerprint(file).digest != read.digest
            with as_it_was(file, read.stem_bytes) if has_grown else nullcontext(file) as original:
                yield from reader.read_file(original, number, 0, None)
        for topic, told, reached in topics:
            yield from self._messages(reader, result, topic, told, reached)

    def _messages(
        self, reader: Reader, result: str, topic: Topic, told: Bookmark | None, reached: Bookmark
    ) -> Iterator[Batch]:
        from blotter.sources.watch import OffsetsDeleted, TopicWatch

        first = replace(reached, offsets=reached.starts | (told.offsets if told else {}))
        watch = TopicWatch(topic, self.options.properties, first, self.options.accept_loss)
        try:
            pace = Pace(until_end=True, max_batch=self.options.max_batch, ends=reached.offsets)
            yield from reader.read_topic(watch, pace)
        except OffsetsDeleted:
            self._lack(result, f"the topic {topic.name} no longer holds them all", "Name a new store")

    def _find(self, entry: FileEntry) -> File | None:
        """Returns a file that has the entry's content, or starts with it."""
        candidates = sorted(self.files, key=lambda file: file.name != entry.name)
        with suppress(BlotterError):
            candidates = [*(self.engine.expand([entry.path]) if entry.path else ()), *candidates]
        for file in candidates:
            wanted = entry.fingerprint
            if (
                wanted in beginnings(file, [wanted])
                if wanted.stem
                else fingerprint(file).digest == wanted.digest
            ):
                return file
        return None

    def _lack(self, result: str, cause: str, advice: str) -> None:
        missing = f"An output of {result} lacks rows that the store does not hold, and {cause}"
        if not self.options.accept_loss:
            raise Unavailable(f"{missing}. {advice}, or add --accept-loss to go on without those rows.")
        log.warning("%s; going on without them.", missing)
