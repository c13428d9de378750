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

PART = re.compile(r"\.?part-(?P<store>[0-9a-f]{12})-(?P<commit>\d+)-\d+\.parquet(?P<staged>\.staged)?")


def write_draft(rows: pa.Table, folder: Path) -> str:
    """Returns its name."""
    path = folder / f".draft-{uuid.uuid4().hex}"
    with path.open("wb") as file:
        write_table(rows, file, "parquet")
        file.flush()
        os.fsync(file.fileno())
    return path.name


class Parts:
    def __init__(self, folder: Path, store_id: str) -> None:
        self.folder = folder
        self._store_id = store_id
        self._staged: list[Path] = []

    def recover(self, commits: int) -> None:
        """Finishes what the store committed before it was killed, and removes what it did not."""
        self.folder.mkdir(parents=True, exist_ok=True)
        found = [(path, PART.fullmatch(path.name)) for path in sorted(self.folder.glob("*part-*.parquet*"))]
        for path, part in found:
            if not part or part["store"] != self._store_id:
                raise DataError(
                    f"{self.folder} holds parts from another store or run, such as {path.name}, and rows would "
                    "be counted twice. Give the store that wrote them, or name an empty folder."
                )
            if int(part["commit"]) > commits and not part["staged"]:
                raise DataError(
                    f"{path} is newer than the store, which must be an old copy. Restore the newer one."
                )
        for path, part in found:
            if part and part["staged"] and int(part["commit"]) > commits:
                path.unlink()
            elif part and part["staged"]:
                self._staged.append(path)
        for draft in self.folder.glob(".draft-*"):
            draft.unlink()
        self.reveal()

    def stage(self, rows: pa.Table, commit: int) -> None:
        self.adopt(write_draft(rows, self.folder), commit)

    def adopt(self, draft: str, commit: int) -> None:
        path = self.folder / f".part-{self._store_id}-{commit:010}-{len(self._staged):05}.parquet.staged"
        (self.folder / draft).replace(path)
        self._staged.append(path)
        if isinstance(self.folder, PosixPath):  # the name must outlast a power cut too
            folder = os.open(self.folder, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)

    def reveal(self) -> None:
        for path in self._staged:
            path.replace(path.with_name(path.stem[1:]))
        self._staged.clear()
