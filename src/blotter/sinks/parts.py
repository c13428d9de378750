"""A row-by-row result as a folder of Parquet parts, each of which appears exactly once.

A part is staged under a hidden name before the store commits, and renamed after. Its name holds the
store's id and the commit's number, so the next start can tell which staged parts were committed. Spark's
executors know neither, so they write drafts, which the driver stages by renaming them.
"""

import os
import re
import uuid
from pathlib import Path, PosixPath

import pyarrow as pa

from blotter.errors import DataError
from blotter.sinks.files import write_table
from blotter.sinks.interface import Changes, Sink

PART = re.compile(r"\.?part-(?P<store>[0-9a-f]{12})-(?P<commit>\d+)-\d+\.parquet(?P<staged>\.staged)?")


def write_draft(rows: pa.Table, folder: Path) -> str:
    """Writes rows under a hidden name, and returns that name."""
    path = folder / f".draft-{uuid.uuid4().hex}"
    with path.open("wb") as file:
        write_table(rows, file, "parquet")
        file.flush()
        os.fsync(file.fileno())
    return path.name


class PartsSink(Sink):
    shows_staged_rows = False
    trigger = 1  # without one, a trickle of messages would make a file each

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.address = str(folder.resolve())
        self.drafts_folder = self._folder = folder
        self._store_id = ""
        self._parts: list[Path] = []

    def last_commit(self, store_id: str) -> int:
        return max((commit for _, commit, is_staged in self._found(store_id) if not is_staged), default=-1)

    def recover(self, store_id: str, commit: int) -> None:
        self._store_id, found = store_id, self._found(store_id)
        for path, number, is_staged in found:
            if number > commit and not is_staged:
                raise DataError(
                    f"{path} is newer than the store, which must be an old copy. Restore the newer one."
                )
        for path, number, is_staged in found:
            if is_staged and number > commit:
                path.unlink()
            elif is_staged:
                self._parts.append(path)
        for draft in self._folder.glob(".draft-*"):
            draft.unlink()
        self.commit()

    def stage(self, changes: Changes, commit: int) -> None:
        own = [write_draft(changes.rows, self._folder)] if len(changes.rows) else []
        for draft in (*changes.drafts, *own):
            path = self._folder / f".part-{self._store_id}-{commit:010}-{len(self._parts):05}.parquet.staged"
            (self._folder / draft).replace(path)
            self._parts.append(path)
        if isinstance(self._folder, PosixPath):  # the names must outlast a power cut too
            folder = os.open(self._folder, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)

    def commit(self) -> None:
        for path in self._parts:
            path.replace(path.with_name(path.stem[1:]))
        self._parts.clear()

    def _found(self, store_id: str) -> list[tuple[Path, int, bool]]:
        """Returns each part in the folder, with its commit and whether it is only staged."""
        self._folder.mkdir(parents=True, exist_ok=True)
        found = []
        for path in sorted(self._folder.glob("*part-*.parquet*")):
            part = PART.fullmatch(path.name)
            if not part or part["store"] != store_id:
                raise DataError(
                    f"{self._folder} holds parts from another store or run, such as {path.name}, and rows would "
                    "be counted twice. Give the store that wrote them, or name an empty folder."
                )
            found.append((path, int(part["commit"]), bool(part["staged"])))
        return found
