"""The store's file: making it, locking it, and knowing its format."""

import os
import re
import uuid
from pathlib import Path

import duckdb

from blotter import sql
from blotter.errors import DataError

FORMAT = 1

SCHEMA = """
CREATE TABLE _store (format INTEGER, id VARCHAR, definition VARCHAR);
CREATE TABLE _progress (progress VARCHAR);
CREATE TABLE _files (digest VARCHAR, name VARCHAR);
CREATE TABLE _rejects (
    source VARCHAR, line BIGINT, "partition" INTEGER, "offset" BIGINT, reason VARCHAR, raw BLOB
);
INSERT INTO _progress VALUES ('{}');
"""

# DuckDB's lock keeps out other processes only.
_open_here: set[Path] = set()


def is_store(given: object) -> bool:
    if not isinstance(given, str | os.PathLike) or not os.access(given, os.R_OK) or not Path(given).is_file():
        return False
    with Path(given).open("rb") as file:
        return file.read(12)[8:] == b"DUCK"


def open_database(path: Path | None) -> sql.Connection:
    """With no path, the store is temporary."""
    if path is None:
        return _with_schema(sql.connect())
    if path.resolve() in _open_here:
        raise DataError(f"The store {path} is in use by this process (PID {os.getpid()}).")
    try:
        if not path.exists():
            _create(path)
        if not is_store(path):
            raise DataError(f"{path} is not a Blotter store, or is damaged. Restore it, or name a new store.")
        database = sql.connect(path)
    except OSError as error:
        raise DataError(f"Cannot open the store {path}: {error.strerror}.") from error
    except duckdb.Error as error:
        if holder := re.search(r"lock is held in (.*?\(PID \d+\)|PID \d+)", str(error)):
            raise DataError(f"The store {path} is in use by {holder[1]}. Stop that first.") from error
        raise failure(path, error) from error
    try:
        _check_format(database, path)
    except DataError:
        database.close()
        raise
    _open_here.add(path.resolve())
    return database


def close_database(database: sql.Connection, path: Path | None) -> None:
    database.close()
    if path:
        _open_here.discard(path.resolve())


def failure(path: Path | None, error: duckdb.Error) -> DataError:
    return DataError(
        f"The store {path or '(temporary)'} is damaged or cannot be written: {sql.explain(error)}. "
        "Check the disk's free space; if that is not it, restore the store or name a new one."
    )


def _create(path: Path) -> None:
    """Under another name first, so that a kill never leaves half a store."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.new")
    draft.unlink(missing_ok=True)
    _with_schema(sql.connect(draft)).close()
    if path.exists():  # another process was quicker
        draft.unlink()
    else:
        path.with_name(f"{path.name}.wal").unlink(missing_ok=True)  # of a store that was killed, then deleted
        draft.rename(path)


def _with_schema(database: sql.Connection) -> sql.Connection:
    database.execute(
        f"BEGIN; {SCHEMA} INSERT INTO _store VALUES ({FORMAT}, '{uuid.uuid4().hex[:12]}', NULL); COMMIT"
    )
    return database


def _check_format(database: sql.Connection, path: Path) -> None:
    try:
        [(found,)] = database.execute("SELECT format FROM _store").fetchall()
    except (duckdb.CatalogException, duckdb.BinderException, ValueError):
        raise DataError(f"{path} is a DuckDB file but not a Blotter store. Name a new store.") from None
    except duckdb.Error as error:
        raise failure(path, error) from error
    if found > FORMAT:
        raise DataError(
            f"The store {path} has format {found}, and this Blotter knows up to {FORMAT}. Upgrade it."
        )
