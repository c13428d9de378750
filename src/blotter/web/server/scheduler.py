"""Computing each panel once for all its viewers, at a pace that does not slow the stream."""

import logging
import threading
import time
from dataclasses import dataclass
from typing import Self

from blotter.crime.filters import Filters
from blotter.web.panels.site import Lane, Panel, Site
from blotter.web.rendering import Shown, failed, show

log = logging.getLogger("blotter")

WATCH_SECONDS = 2  # after a page last asked for a panel, it is kept up to date this long
RECENT_SECONDS = 10
TICK_SECONDS = 0.05
MOST_SLOTS = 300
# After a refresh, a lane rests this many times as long as it worked: with the stream caught up, and behind.
RESTS = {Lane.CLOCK: (0, 0), Lane.QUICK: (1, 30), Lane.SLOW: (3, 60)}


@dataclass
class Slot:
    """One panel under one choice of filters."""

    panel: Panel
    filters: Filters
    shown: Shown | None = None
    version: int = -1
    wanted: int = -1  # the version that somebody waits for
    wanted_at: float = 0
    made_at: float = 0
    seen_at: float = 0
    waiters: int = 0

    @property
    def is_pending(self) -> bool:
        return self.version < self.wanted


class Scheduler:
    def __init__(self, site: Site) -> None:
        self._feed = site.feed
        self._slots: dict[tuple[str, Filters], Slot] = {}
        self._changed = threading.Condition()
        self._is_open = True
        self._workers = [threading.Thread(target=self._work, args=[lane], daemon=True) for lane in Lane]

    def __enter__(self) -> Self:
        for worker in self._workers:
            worker.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._is_open = False
            self._changed.notify_all()
        for worker in self._workers:
            worker.join()

    @property
    def is_behind(self) -> bool:
        return bool(self._feed and self._feed.is_behind)

    def watch(self, panels: list[Panel], filters: Filters, *, fresh: bool = False) -> list[Slot]:
        """Registers interest in the panels and returns their slots, without waiting.

        `fresh` asks for the latest commit out of turn, unless the stream is behind.
        """
        now, slots = time.monotonic(), []
        with self._changed:
            for panel in panels:
                key = (panel.path, panel.heeded(filters))
                slot = self._slots.pop(key, Slot(panel, key[1]))
                self._slots[key] = slot  # at the end, as the last to be forgotten
                is_outdated = now - max(slot.made_at, slot.seen_at) > RECENT_SECONDS
                if is_outdated or slot.wanted < 0 or (fresh and not self.is_behind):
                    slot.wanted, slot.wanted_at = self._version(panel), now
                slot.seen_at = now
                slots.append(slot)
            if len(self._slots) > MOST_SLOTS:
                oldest = list(self._slots.items())[:-MOST_SLOTS]
                for key in (key for key, slot in oldest if not self._is_watched(slot)):
                    del self._slots[key]
            if any(slot.is_pending for slot in slots):
                self._changed.notify_all()
        return slots

    def wait(self, slot: Slot) -> Shown:
        """Returns the slot's panel once the version that was asked for is computed."""
        with self._changed:
            # While it waited for other panels, the caller may have seemed to lose interest in this one.
            slot = self._slots.setdefault((slot.panel.path, slot.filters), slot)
            wanted = slot.wanted
            slot.waiters += 1
            self._changed.notify_all()
            self._changed.wait_for(lambda: slot.version >= wanted or not self._is_open)
            slot.waiters -= 1
            return slot.shown or failed(slot.panel, "The dashboard is stopping.")

    def _version(self, panel: Panel) -> int:
        if self._feed is None:
            return 0
        return self._feed.version + (int(time.monotonic()) if panel.lane is Lane.CLOCK else 0)

    def _is_watched(self, slot: Slot) -> bool:
        return slot.waiters > 0 or time.monotonic() - slot.seen_at < WATCH_SECONDS

    def _work(self, lane: Lane) -> None:
        finished = spent = 0.0
        while self._is_open:
            with self._changed:
                rest = max(spent * RESTS[lane][self.is_behind], 2 * TICK_SECONDS * (lane is Lane.CLOCK))
                if not (slot := self._next(lane, is_rested=time.monotonic() >= finished + rest)):
                    if self._is_open:
                        self._changed.wait(TICK_SECONDS if self._feed else None)
                    continue
            started, version, is_refresh = time.monotonic(), self._version(slot.panel), not slot.is_pending
            try:
                shown = show(slot.panel, slot.filters)
            except Exception as error:  # one broken panel must not take the others with it
                log.warning("%s failed. %s: %s", slot.panel.title, type(error).__name__, error)
                shown = failed(slot.panel, "The cause is shown in the terminal that runs the dashboard.")
            with self._changed:
                slot.shown, slot.version, slot.made_at = shown, version, time.monotonic()
                self._changed.notify_all()
            if is_refresh:
                finished, spent = slot.made_at, slot.made_at - started

    def _next(self, lane: Lane, *, is_rested: bool) -> Slot | None:
        """The slot to compute next: the latest request, or else, once rested, the stalest."""
        watched = list(filter(self._is_watched, self._slots.values()))
        if lane is Lane.SLOW and any(slot.is_pending and slot.panel.lane is Lane.QUICK for slot in watched):
            return None
        stale = [
            slot for slot in watched if slot.panel.lane is lane and slot.version < self._version(slot.panel)
        ]
        if pending := [slot for slot in stale if slot.is_pending]:
            return max(pending, key=lambda slot: slot.wanted_at)
        if self.is_behind:  # drawing costs too, where the browser shares this machine
            stale = [slot for slot in stale if time.monotonic() - slot.made_at >= slot.panel.least_seconds]
        return min(stale, key=lambda slot: slot.made_at) if stale and is_rested else None
