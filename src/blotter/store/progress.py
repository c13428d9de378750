"""What a batch brings to the store, and what the store remembers of all batches so far."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import pyarrow as pa

from blotter.ledger import REJECTS, Ledger


@dataclass(frozen=True)
class Bookmark:
    """How far a topic has been read."""

    topic: str
    topic_id: str
    offsets: dict[int, int]  # the next to read, for each partition
    losses: list[list[int]] = field(default_factory=list)  # accepted gaps: partition, first and last offset


@dataclass(frozen=True)
class Batch:
    """Records as an engine has reduced them. One with none only reports on the feed."""

    ledger: Ledger = field(default_factory=Ledger)
    reduced: dict[str, pa.Table] = field(default_factory=dict)  # by result: partial or passing rows
    kept: pa.Table | None = None
    rejects: pa.Table = field(default_factory=REJECTS.empty_table)
    newest: int | None = None  # the latest time among the records, in microseconds, under a retention
    bookmark: Bookmark | None = None
    lag: dict[int, int] = field(default_factory=dict)
    connected: bool = True
    is_last: bool = False
    seconds: float = 0  # spent parsing and reducing
    drafts: dict[str, list[str]] = field(default_factory=dict)  # by result: parts that executors wrote


@dataclass(frozen=True)
class Progress:
    commits: int = 0
    ledger: Ledger = field(default_factory=Ledger)
    bookmarks: dict[str, Bookmark] = field(default_factory=dict)
    files: int = 0
    file_time: int = 0  # stands for a message's timestamp in the last file's records
    newest: int | None = None
    settled: int = 0  # the commit up to which no kept record has a later version
    # For a fold whose changes were being sent: where to, as of which commit, and its partial rows.
    sending: dict[str, list[Any]] = field(default_factory=dict)
    compacted: dict[str, int] = field(default_factory=dict)  # each fold's rows when last merged

    def after(self, batch: Batch) -> "Progress":
        times = [time for time in (self.newest, batch.newest) if time is not None]
        bookmarks = self.bookmarks | ({batch.bookmark.topic: batch.bookmark} if batch.bookmark else {})
        return replace(
            self, ledger=self.ledger + batch.ledger, bookmarks=bookmarks, newest=max(times, default=None)
        )

    @property
    def losses(self) -> list[dict[str, Any]]:
        return [
            {"topic": topic, "partition": partition, "first_offset": first, "last_offset": last}
            for topic, bookmark in self.bookmarks.items()
            for partition, first, last in bookmark.losses
        ]

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Progress":
        stored = json.loads(text)
        bookmarks = {
            topic: Bookmark(
                **mark | {"offsets": {int(number): offset for number, offset in mark["offsets"].items()}}
            )
            for topic, mark in stored.get("bookmarks", {}).items()
        }
        return cls(**stored | {"ledger": Ledger(**stored.get("ledger", {})), "bookmarks": bookmarks})
