"""What goes to the outputs around each commit, and how often."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from blotter.result import Result
from blotter.runner.options import REJECT_KEY, Options
from blotter.sinks.files import write_json
from blotter.store.progress import Batch
from blotter.store.store import Store

Delivery = Callable[[], object]

FILE_SECONDS = 2


class Outlet(Protocol):
    """An output that follows every batch."""

    def before_commit(self, batch: Batch) -> None: ...

    def prepare(self) -> Delivery:
        """Called inside the transaction; what it returns is called after the commit."""


@dataclass
class Refresh:
    """An output made anew from the whole store. The longer that takes, the less often it is done."""

    prepare: Callable[[], Delivery]
    seconds: float  # at least this long between two
    patience: float = 10  # and at least this many times as long as the last one took
    due: float = 0
    commit: int = -1  # that it last showed


class Publisher:
    def __init__(self, store: Store, options: Options, *, follows: bool) -> None:
        """Unless it `follows`, whole results are made only at the end."""
        self._store = store
        self._options = options
        self._follows = follows
        self._rejects_written = -1
        self.outlets: list[Outlet] = []
        self.refreshes = [Refresh(self._accounts, FILE_SECONDS)]

    def settle_each_commit(self) -> None:
        """While following, replaced records then go with each commit, so that readers never count them."""
        self.refreshes.append(Refresh(lambda: lambda: None, seconds=0, patience=0))

    def before_commit(self, batch: Batch) -> None:
        rejects_to = self._options.rejects_to
        if rejects_to and rejects_to.kind == "topic" and len(batch.rejects):
            rejects_to.write("rejects", batch.rejects, REJECT_KEY)
        for outlet in self.outlets:
            outlet.before_commit(batch)

    def is_due(self) -> bool:
        return bool(self._due(is_last=False))

    def prepare(self, *, is_last: bool) -> list[Delivery]:
        deliveries = [outlet.prepare() for outlet in self.outlets]
        for refresh in self._due(is_last=is_last):
            started = time.monotonic()
            self._store.settle()
            deliver = refresh.prepare()
            deliveries.append(partial(self._deliver, refresh, deliver, time.monotonic() - started))
        return deliveries

    def result(self) -> Result:
        """With no tables yet."""
        progress = self._store.progress
        return Result({}, progress.ledger, facts={"lost": progress.losses} if progress.losses else {})

    def _due(self, *, is_last: bool) -> list[Refresh]:
        stale = [refresh for refresh in self.refreshes if refresh.commit != self._store.progress.commits]
        return [
            refresh for refresh in stale if is_last or (self._follows and refresh.due <= time.monotonic())
        ]

    def _deliver(self, refresh: Refresh, deliver: Delivery, spent: float) -> None:
        started = time.monotonic()
        deliver()
        spent += time.monotonic() - started
        refresh.due = time.monotonic() + max(refresh.seconds, refresh.patience * spent)
        refresh.commit = self._store.progress.commits

    def _accounts(self) -> Delivery:
        return self._write_accounts

    def _write_accounts(self) -> None:
        options, result = self._options, self.result()
        if options.summary:
            write_json(result.summary, options.locate(options.summary))
        if (
            options.rejects_to
            and options.rejects_to.kind != "topic"
            and result.ledger.rejected != self._rejects_written
        ):
            options.rejects_to.write("rejects", self._store.rejects())
            self._rejects_written = result.ledger.rejected
