"""DuckDB as every part of Blotter uses it: cut off from files, the network and the machine's zone."""

import atexit
import re
import shutil
import tempfile
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import duckdb
import pyarrow as pa

Connection = duckdb.DuckDBPyConnection

_SANDBOX = """
SET GLOBAL TimeZone = 'UTC';
SET GLOBAL Calendar = 'gregorian';
SET GLOBAL python_enable_replacements = false;
SET GLOBAL enable_external_access = false;
"""

# The starts of the windows that hold a moment, latest first.
_SLIDING_WINDOWS = """
CREATE TEMP MACRO sliding_windows(moment, width, every) AS
    range(time_bucket(every, moment), moment - width, -every)
"""

_NOT_IN_ARROW = re.compile(
    r"\b(UHUGEINT|BIT|BIGNUM|UNION)\b(?!\"| [A-Z])"
)  # as a type, not as a member's name

SMALL_BYTES = 1 << 16

_per_thread = threading.local()
_first_use = threading.Lock()


def connect(path: Path | None = None) -> Connection:
    """Opens a database, in memory by default. What outgrows memory spills to a private folder."""
    settings: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "temp_directory": tempfile.mkdtemp(dir=temporary_folder()),
    }
    database = duckdb.connect(path or ":memory:", config=settings)
    database.execute(_SANDBOX)
    return database


def session(database: Connection) -> Connection:
    """A connection for one thread, with its own views and with Blotter's SQL functions."""
    connection = database.cursor()
    connection.execute("SET enable_progress_bar = false;" + _SLIDING_WINDOWS)
    return connection


def fetch(connection: Connection, sql: str, parameters: Sequence[object] = ()) -> pa.Table:
    return for_arrow(connection.sql(sql, params=list(parameters) or None)).to_arrow_table()


def for_arrow(relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """Spells as text the columns whose values Arrow would garble or hide."""
    garbled = [bool(_NOT_IN_ARROW.search(str(kind))) for kind in relation.types]
    if not any(garbled):
        return relation
    columns = enumerate(zip(relation.columns, garbled, strict=True), 1)
    return relation.project(
        ", ".join(
            f"#{place}{'::VARCHAR' * as_text} AS {identifier(name)}" for place, (name, as_text) in columns
        )
    )


def evaluate(sql: str, parameters: Sequence[object] = (), /, **tables: pa.Table) -> pa.Table:
    """Runs a query over Arrow tables, named by keyword. Any thread may call it."""
    if not hasattr(_per_thread, "connection"):
        with _first_use:
            _per_thread.connection = session(scratch_database())
    connection: Connection = _per_thread.connection
    try:
        for name, table in tables.items():
            connection.register(name, table)
        return fetch(connection, sql, parameters)
    finally:
        for name, table in tables.items():
            if table.nbytes > SMALL_BYTES:  # letting go of a small one costs more than holding it
                connection.unregister(name)


@cache
def scratch_database() -> Connection:
    """Returns the process's one in-memory database. Opening another costs more than most small queries."""
    return connect()


@cache
def temporary_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="blotter-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def with_whole_numbers(table: pa.Table) -> pa.Table:
    """Turns DuckDB's 128-bit sums, which Arrow calls decimals, into integers where they fit."""
    for index, column in enumerate(table.columns):
        if column.type == pa.decimal128(38, 0):
            try:
                table = table.set_column(index, table.column_names[index], column.cast(pa.int64()))
            except pa.ArrowInvalid:
                continue
    return table


def explain(error: duckdb.Error) -> str:
    """Returns DuckDB's message without its excerpt of the SQL, which may be ours and not the user's."""
    return " ".join(str(error).split("\n\nLINE ")[0].split())
