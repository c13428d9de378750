"""What an engine brings to the store."""

from dataclasses import dataclass, field

import pyarrow as pa

from blotter.jobs.source import EVENTS
from blotter.ledger import REJECTS, Ledger
from blotter.store.progress import Bookmark, FileEntry


@dataclass(frozen=True)
class Batch:
    """Records as an engine has reduced them. One with none only reports on its source."""

    ledger: Ledger = field(default_factory=Ledger)
    reduced: dict[str, pa.Table] = field(default_factory=dict)  # by result: partial or passing rows
    kept: pa.Table | None = None
    rejects: pa.Table = field(default_factory=REJECTS.empty_table)
    newest: int | None = None  # the latest time among the records, in microseconds, under a retention
    drafts: dict[str, list[str]] = field(default_factory=dict)  # by result: parts that executors wrote
    source: str = EVENTS
    bookmark: Bookmark | None = None  # where it leaves a topic
    file: FileEntry | None = None  # the file that it ends
    file_time: int = 0
    lag: dict[int, int] = field(default_factory=dict)
    connected: bool = True
    is_last: bool = False  # of its input
    seconds: float = 0  # spent parsing and reducing
