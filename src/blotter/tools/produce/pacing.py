"""Handing messages to the sender at a steady rate, from any number of threads."""

import logging
import math
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from blotter.errors import DataError
from blotter.kafka.sender import Sender

log = logging.getLogger("blotter")

Messages = tuple[list[bytes], Sequence[bytes | None] | None]  # values and keys

STEP_SECONDS = 0.005
CATCH_UP_SECONDS = 0.5


class Numbered(NamedTuple):
    first: int  # its first message's place in the whole run, from 0
    values: list[bytes]
    keys: Sequence[bytes | None] | None = None  # a message with none is keyed by its number, from 1


def numbered(parts: Iterable[Messages]) -> Iterator[Numbered]:
    first = 0
    for values, keys in parts:
        yield Numbered(first, values, keys)
        first += len(values)


class Pacer:
    """Sends messages no faster than the rate, and counts them."""

    def __init__(self, sender: Sender, rate: float | None, stop: threading.Event, endless: bool) -> None:
        self.sent = 0
        self.cut_short = self.undelivered = False
        self._sender, self._rate, self._stop, self._endless = sender, rate, stop, endless
        self._origin = time.monotonic()
        self._lock = threading.Lock()
        self._failed = False

    @property
    def start_time(self) -> float:
        """The time of day at which message 0 was due."""
        return time.time() - (time.monotonic() - self._origin)

    def send(self, batches: Iterable[Numbered]) -> None:
        for batch in batches:
            if not self._send(batch):
                self.cut_short = True
                return

    def send_in_threads(self, shares: Sequence[Iterable[Numbered]]) -> None:
        def work(share: Iterable[Numbered]) -> None:
            try:
                self.send(share)
            except BaseException:
                self._failed = True
                raise

        with ThreadPoolExecutor(len(shares), thread_name_prefix="producer") as pool:
            try:
                list(pool.map(work, shares))
            except BaseException:  # Ctrl-C, in a program that has no handler for it
                self._failed = True
                raise

    def _send(self, batch: Numbered) -> bool:
        first, values, given = batch
        numbers = range(first + 1, first + 1 + len(values))
        if given is None:
            keys = [b"%d" % number for number in numbers]
        else:
            keys = [key or b"%d" % number for key, number in zip(given, numbers, strict=True)]
        if not self._rate or not values:
            return self._hand_over(keys, values)
        step = math.ceil(self._rate * STEP_SECONDS)
        for start in range(0, len(values), step):
            self._wait_for((first + start) / self._rate)
            if not self._hand_over(keys[start : start + step], values[start : start + step]):
                return False
        return True

    def _wait_for(self, due: float) -> None:
        # After a quiet spell the schedule moves on, or the backlog would go out in one burst.
        self._origin = max(self._origin, time.monotonic() - due - CATCH_UP_SECONDS)
        while (early := self._origin + due - time.monotonic()) > 0 and not self._failed:
            if self._stop.wait(min(early, 0.2)):
                return

    def _hand_over(self, keys: list[bytes], values: list[bytes]) -> bool:
        with self._lock:
            if self._failed or self._stop.is_set():
                return False
            too_large = self._sender.too_large
            try:
                self._sender.send(keys, values)
            except DataError:
                # Under the lock, so that no other thread sends after the failures are counted.
                self._failed = self.undelivered = True
                raise
            self.sent += len(values)
            if self._endless and self._sender.too_large > too_large:
                log.warning(
                    "A message was left out because it is too large (%d so far).", self._sender.too_large
                )
            return True
