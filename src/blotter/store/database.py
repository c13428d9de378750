"""The store's file: making it, holding it, and making sure that it is whole."""

import json
import logging
import os
import re
import uuid
from contextlib import suppress
from pathlib import Path

import duckdb

from blotter import sql
from blotter.errors import DataError
from blotter.store.lock import StoreLock, lock_path
from blotter.store.migrations import migrate
from blotter.store.schema import FORMAT, TABLES

log = logging.getLogger("blotter")

_open_here: set[Path] = set()


def is_store(given: object) -> bool:
    if not isinstance(given, str | os.PathLike) or not os.access(given, os.R_OK) or not Path(given).is_file():
        return False
    path = Path(given)
    with suppress(OSError):
        if any(map(path.samefile, list(_open_here))):  # to open and close it would drop DuckDB's lock
            return True
    try:
        with path.open("rb") as file:
            return file.read(12)[8:] == b"DUCK"
    except PermissionError:  # Windows lets nobody read a store that is in use
        return lock_path(path).exists()


def log_path(store: Path) -> Path:
    """Returns the path of DuckDB's write-ahead log."""
    store = store.resolve()
    return store.with_name(f"{store.name}.wal")


class Database:
    """An open store's DuckDB database. With no path it is temporary."""

    def __init__(self, path: Path | None, *, accept_loss: bool = False) -> None:
        self.path = path
        self._lock: StoreLock | None = None
        self._is_open = False  # as `_store` has it
        if path is None:
            self.connection = _with_tables(sql.connect())
            [(self.id,)] = self.connection.execute("SELECT id FROM _store").fetchall()
            return
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._lock = StoreLock(path)
            self._open(path, self._lock, accept_loss)
        except BaseException as error:
            self._release()
            if isinstance(error, OSError):
                raise DataError(f"Cannot open the store {path}: {error.strerror}.") from error
            if not isinstance(error, duckdb.Error):
                raise
            if holder := re.search(
                r"(?:lock is held|already open) in\s+(.*?\(PID \d+\)|PID \d+)", str(error)
            ):
                raise DataError(f"The store {path} is in use by {holder[1]}. Stop that first.") from error
            raise self.failure(error) from error

    def start_writing(self, commits: int) -> None:
        """Marks the file itself as incomplete without its log, until it is closed."""
        if self._lock:
            self._lock.note(self.id, commits, durably=True)
            self._is_open = True
            self.connection.execute("UPDATE _store SET is_open = true; CHECKPOINT")

    def note_commit(self, commits: int) -> None:
        if self._lock:
            with suppress(OSError):
                self._lock.note(self.id, commits)

    def close(self) -> None:
        with suppress(duckdb.Error):  # on a full disk the log stays, and the next start reads it
            if self._is_open:
                self.connection.execute("UPDATE _store SET is_open = false")
                self._is_open = False
        self._release()

    def failure(self, error: duckdb.Error) -> DataError:
        return DataError(
            f"The store {self.path or '(temporary)'} is damaged or cannot be written: {sql.explain(error)}. "
            "Check the disk's free space; if that is not it, restore the store or name a new one."
        )

    def _open(self, path: Path, lock: StoreLock, accept_loss: bool) -> None:
        if not path.exists():
            _create(path)
        if not is_store(path):
            raise DataError(f"{path} is not a Blotter store, or is damaged. Restore it, or name a new store.")
        had_log = log_path(path).exists()
        _open_here.add(path.resolve())
        self.connection = sql.connect(path.resolve())
        if self._format() < FORMAT:
            migrate(self.connection)
        [(self.id, self._is_open, progress)] = self.connection.execute(
            "FROM _store, _progress SELECT id, is_open, progress"
        ).fetchall()
        commits, noted = json.loads(progress).get("commits", 0), lock.commits_of(self.id)
        if self._is_open and (not had_log if noted is None else noted > commits):
            cause = f"The store {path} was not closed, and the commits in its log, {log_path(path).name}, are missing"
            if not accept_loss:
                raise DataError(
                    f"{cause}. Copy that file too, or add --accept-loss to go on from what the store itself holds."
                )
            log.warning("%s; going on without them.", cause)
        lock.note(self.id, commits)

    def _format(self) -> int:
        try:
            [(found,)] = self.connection.execute("SELECT format FROM _store").fetchall()
        except (duckdb.CatalogException, duckdb.BinderException, ValueError):
            raise DataError(
                f"{self.path} is a DuckDB file but not a Blotter store. Name a new store."
            ) from None
        if found > FORMAT:
            raise DataError(
                f"The store {self.path} has format {found}, and this Blotter knows up to {FORMAT}. Upgrade it."
            )
        return int(found)

    def _release(self) -> None:
        was_opened = hasattr(self, "connection")
        if was_opened:
            self.connection.close()
        if self.path and self._lock:
            _open_here.discard(self.path.resolve())
            self._lock.release(keep_note=self._is_open or (self._lock.has_note and not was_opened))


def _create(path: Path) -> None:
    """Makes a store under another name first, so that a kill never leaves half of one."""
    draft = path.resolve().with_name(f".{path.name}.new")
    for leftover in (
        draft,
        log_path(draft),
        log_path(path),
    ):  # the last is of a store that was killed, then deleted
        leftover.unlink(missing_ok=True)
    _with_tables(sql.connect(draft)).close()
    draft.rename(path.resolve())


def _with_tables(connection: sql.Connection) -> sql.Connection:
    store_id = uuid.uuid4().hex[:12]
    connection.execute(
        f"BEGIN; {TABLES} INSERT INTO _store VALUES ({FORMAT}, '{store_id}', false, NULL); COMMIT"
    )
    return connection
