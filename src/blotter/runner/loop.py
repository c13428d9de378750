"""The loop that takes sources into a store. The order of a commit lives here."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

from blotter.errors import BlotterError, DataError, QueryError, TooManyRejects
from blotter.runner.horizon import Horizon
from blotter.runner.monitor import Monitor
from blotter.runner.outputs.output import Output
from blotter.runner.outputs.passing import PassingOutput
from blotter.sinks.interface import Busy
from blotter.sources.interface import Commit, Reader, Source
from blotter.store.batch import Batch
from blotter.store.store import Store

log = logging.getLogger("blotter")

FORGET_SECONDS = 2


class Loop:
    def __init__(self, store: Store, monitor: Monitor, *, follows: bool) -> None:
        """Starts with no outputs. Unless it `follows`, whole results are delivered only at the end."""
        self.outputs: list[Output] = []
        self.replaces_at_once = (
            False  # whether each commit removes replaced records, for those who read meanwhile
        )
        self._store = store
        self._monitor = monitor
        self._follows = follows
        self._horizon = Horizon(store)
        self._forgotten_up_to = store.horizon
        self._forgetting_due = 0.0
        self._busy: set[Output] = set()

    def read(self, sources: Sequence[Source], reader: Reader) -> None:
        try:
            for source in sources:
                with closing(source.commits(reader, self._store)) as commits:
                    for commit in commits:
                        self._commit(commit, is_last_source=source is sources[-1])
        except TooManyRejects:
            raise
        except BlotterError:
            with suppress(BlotterError), self._store.transaction(counts=False):
                self._store.remove_replaced()
                self._deliver_accounts()
            raise

    def finish(self, *, has_read_all: bool) -> None:
        """Brings every output up to date, and saves what they have received."""
        with self._store.transaction(counts=False):
            if has_read_all:
                self._horizon.catch_up()
                for output in self.passing_outputs():
                    output.keep_up()
            staged = self._stage(is_last=True)
        self._deliver(staged, is_last=True)
        with self._store.transaction(counts=False):
            for output in self.passing_outputs():
                output.stage()
            if has_read_all:
                self._store.forget()

    def catch_up(self, output: PassingOutput, batches: Iterable[Batch]) -> None:
        """Gives one output the rows of records that the store has already."""
        with naming_os_errors():
            with self._store.transaction():
                for batch in batches:
                    output.add(batch)
                output.keep_up()
            output.commit()

    def passing_outputs(self) -> list[PassingOutput]:
        return [output for output in self.outputs if isinstance(output, PassingOutput)]

    def _commit(self, commit: Commit, *, is_last_source: bool) -> None:
        """Commits batches. Killed at any line, the next start neither loses a record nor counts one twice.

        What cannot be made again from the store is staged or sent before the commit. What can, or must not be
        seen early, is delivered after it. A window is forgotten only once it has been delivered.
        """
        store, started, before = self._store, time.perf_counter(), self._store.progress
        total, forgets = Batch(), self._is_forgetting_due()
        if not (commit.counts or forgets or self._due(is_last=False)):
            total = next(iter(commit.batches))
        else:
            with naming_os_errors(), store.transaction(counts=commit.counts):
                total = self._add(commit.batches)
                is_last = is_last_source and total.is_last
                if is_last:
                    self._horizon.catch_up()
                elif is_last_source and self._follows:
                    self._horizon.follow(total)
                for output in self.passing_outputs():
                    output.keep_up()
                try:
                    staged = self._stage(is_last=is_last, forgets=forgets)
                except QueryError as error:
                    if not total.bookmark:
                        raise
                    earlier = before.position().bookmarks.get(total.bookmark.topic)
                    first = total.bookmark.starts | (earlier.offsets if earlier else {})
                    raise error.on_offsets(first, total.bookmark.offsets) from error
            self._deliver(staged, is_last=is_last)
            if forgets:
                self._forget(started)
        self._monitor.record(
            total, store.progress.commits, store.progress.ledger, time.perf_counter() - started
        )

    def _add(self, batches: Iterable[Batch]) -> Batch:
        """Takes batches into the transaction, and returns the last with the ledger of them all."""
        total = Batch()
        try:
            for batch in batches:
                for output in self.outputs:
                    output.add(batch)
                self._store.add(batch)
                total = replace(batch, ledger=total.ledger + batch.ledger)
        except TooManyRejects:
            self._deliver_accounts()  # now, since the file's rejects go with the transaction
            raise
        return total

    def _due(self, *, is_last: bool, forgets: bool = False) -> list[Output]:
        now = time.monotonic()
        return [
            output
            for output in self.outputs
            if output.delivered != output.version()
            and (
                is_last
                or output.is_in_every_commit
                or (forgets and output.precedes_forgetting)
                or (self._follows and output.due <= now)
            )
        ]

    def _stage(self, *, is_last: bool, forgets: bool = False) -> dict[Output, float]:
        """Stages the outputs that are due, and returns the time that each took."""
        staged = {}
        if is_last or self.replaces_at_once:
            self._store.remove_replaced()
        for output in self._due(is_last=is_last, forgets=forgets):
            started = time.monotonic()
            self._store.remove_replaced()
            output.stage()
            staged[output] = time.monotonic() - started
        return staged

    def _deliver(self, staged: dict[Output, float], *, is_last: bool) -> None:
        busy = None
        for output, spent in staged.items():
            started = time.monotonic()
            try:
                with naming_os_errors():
                    output.commit()
            except Busy as error:
                if not is_last and output not in self._busy:
                    log.warning("%s It will be brought up to date once it is closed.", error)
                busy = error
                self._busy.add(output)
            else:
                output.delivered = output.version()
                self._busy.discard(output)
            now = time.monotonic()
            output.due = now + max(output.seconds, output.patience * (spent + now - started))
        if busy and is_last:
            raise busy

    def _deliver_accounts(self) -> None:
        for output in self.outputs:
            if output.outlasts_failure:
                output.commit()

    def _is_forgetting_due(self) -> bool:
        has_moved = self._store.horizon != self._forgotten_up_to
        return self._follows and has_moved and time.perf_counter() >= self._forgetting_due

    def _forget(self, started: float) -> None:
        with self._store.transaction(counts=False):
            self._store.forget()
        now, self._forgotten_up_to = time.perf_counter(), self._store.horizon
        self._forgetting_due = now + max(FORGET_SECONDS, Output.patience * (now - started))


@contextmanager
def naming_os_errors() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(
            f"Cannot write {error.filename or 'an output'}: {error.strerror or error}."
        ) from error
