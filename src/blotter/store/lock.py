"""The file beside a store that keeps other runs out, and that remembers how far a killed run had come.

DuckDB locks the store too, but on POSIX a process loses that lock by closing any other handle to the file.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

from blotter.errors import DataError

WIDTH = 64  # each note covers the one before, so the file is never empty in between

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        os.lseek(descriptor, WIDTH, os.SEEK_SET)  # past the note, which others must be able to read
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def lock_path(store: Path) -> Path:
    store = store.resolve()
    return store.with_name(f"{store.name}.lock")


class StoreLock:
    def __init__(self, store: Path) -> None:
        self._path = lock_path(store)
        while not self._acquire(store):
            self._file.close()
        _, self._store_id, self._commits = self._read()
        self.note(self._store_id, self._commits)

    @property
    def has_note(self) -> bool:
        return self._store_id != "-"

    def commits_of(self, store_id: str) -> int | None:
        """Returns how many commits the last run noted, if it wrote to this store and never let go of it."""
        return self._commits if store_id == self._store_id else None

    def note(self, store_id: str, commits: int, *, durably: bool = False) -> None:
        self._file.seek(0)
        self._file.write(f"{os.getpid()} {store_id} {commits}".ljust(WIDTH).encode())
        if durably:
            os.fsync(self._file.fileno())

    def release(self, *, keep_note: bool) -> None:
        if sys.platform == "win32":  # it removes no open file
            self._file.close()
        if not keep_note:
            with suppress(OSError):
                self._path.unlink()
        self._file.close()

    def _acquire(self, store: Path) -> bool:
        """Returns False if the last holder removed the file just as it was opened."""
        self._file = os.fdopen(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666), "r+b", buffering=0)
        try:
            _lock(self._file.fileno())
        except (BlockingIOError, PermissionError):
            with self._file:
                holder = self._read()[0]
            who = "this process" if holder == os.getpid() else "another process"
            raise DataError(
                f"The store {store} is in use by {who} (PID {holder}). Stop that first."
            ) from None
        return self._path.exists() and os.path.samestat(self._path.stat(), os.fstat(self._file.fileno()))

    def _read(self) -> tuple[int, str, int]:
        self._file.seek(0)
        try:
            process, store_id, commits = self._file.read(WIDTH).decode().split()
            return int(process), store_id, int(commits)
        except ValueError:
            return 0, "-", 0
