"""Taking files and topics into a store. The order of a commit lives here."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace

from blotter.engines.interface import BatchSpec, Engine
from blotter.errors import DataError, QueryError
from blotter.formats.file import File
from blotter.jobs.job import seconds
from blotter.kafka.client import Topic
from blotter.ledger import PAST_RETENTION, Ledger
from blotter.runner.monitor import Monitor
from blotter.runner.options import StreamOptions
from blotter.runner.publisher import Publisher
from blotter.sources.reader import OnBytes
from blotter.store.progress import Batch
from blotter.store.store import Store

log = logging.getLogger("blotter")


class Intake:
    def __init__(
        self, store: Store, work: BatchSpec, engine: Engine, publisher: Publisher, options: StreamOptions
    ) -> None:
        self._store = store
        self._work = work
        self._engine = engine
        self._publisher = publisher
        self._options = options

    def commit(self, batches: Iterable[Batch], *, counts: bool = True, is_last: bool = False) -> None:
        """Killed at any line, the next start neither loses a record nor counts one twice.

        What cannot be made again from the store goes out before the commit: as hidden parts, or as rows
        that may repeat. What can, or must not be seen early, goes out after it.
        """
        try:
            with self._store.transaction(counts=counts):
                for batch in batches:
                    self._publisher.before_commit(batch)
                    self._store.add(batch)
                deliveries = self._publisher.prepare(is_last=is_last)
            for deliver in deliveries:
                deliver()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise DataError(
                f"Cannot write {error.filename or 'an output'}: {error.strerror or error}."
            ) from error

    def take_files(self, files: list[File]) -> None:
        """Each file is one commit, and is known by its content."""
        on_bytes = self._options.byte_counter(files)
        for file in files:
            if self._store.has_file(digest := file.digest()):
                log.info("%s is in the store already.", file.name)
            else:
                self.commit(self._batches_of(file, digest, on_bytes, may_be_empty=len(files) > 1))

    def take_together(self, files: list[File], then: Callable[[], None]) -> None:
        """In one commit, which `then` completes. Files that came in singly before are read again."""
        on_bytes, digests = self._options.byte_counter(files), [file.digest() for file in files]
        together = "together:" + ",".join(digests)

        def batches() -> Iterator[Batch]:
            for digest, file in dict(zip(digests, files, strict=True)).items():
                yield from self._batches_of(file, digest, on_bytes, may_be_empty=False)
            self._store.add_file(together, files[0].name)
            then()

        if self._store.has_file(together):
            log.info("%s is in the store already.", files[0].name)
        else:
            self.commit(batches())

    def take_topic(self, topic: Topic, default_trigger: str | float | None = None) -> None:
        from blotter.sources.topic import Pace
        from blotter.sources.watch import TopicWatch

        options, store = self._options, self._store
        watch = TopicWatch(
            topic, options.properties, store.progress.bookmarks.get(topic.name), options.accept_loss
        )
        trigger = seconds(default_trigger or 0 if options.trigger is None else options.trigger)

        def commit(batch: Batch) -> None:
            started, before = time.perf_counter(), store.progress.bookmarks.get(topic.name)
            try:
                if batch.bookmark and batch.bookmark != before:
                    self.commit([batch], is_last=batch.is_last)
                elif self._publisher.is_due():
                    self.commit([], counts=False)
            except QueryError as error:
                mark = batch.bookmark or before
                reached = ", ".join(
                    f"partition {p} at offset {o}" for p, o in (mark.offsets if mark else {}).items()
                )
                raise QueryError(
                    error.result, error.cause, f" on {topic.name}, read up to {reached}"
                ) from error
            monitor.record(batch, store.progress, time.perf_counter() - started)

        with closing(Monitor(options)) as monitor:
            self._engine.stream(
                watch, Pace(options.until_end, trigger, options.max_batch, options.stop), self._work, commit
            )

    def finish(self) -> None:
        self.commit([], counts=False, is_last=True)

    def _batches_of(
        self, file: File, digest: str, on_bytes: OnBytes, *, may_be_empty: bool
    ) -> Iterator[Batch]:
        self._store.add_file(digest, file.name)
        progress, ledger = self._store.progress, Ledger()
        for batch in self._engine.reduce_file(
            file, progress.files - 1, progress.file_time, self._work, on_bytes
        ):
            ledger += batch.ledger
            yield batch
        if ledger.read or not may_be_empty:
            usable = replace(ledger, used=ledger.used + ledger.skip_reasons.get(PAST_RETENTION, 0))
            self._options.judge(usable, lambda: self._store.rejects()[progress.ledger.rejected :], file.name)
