"""The tables of a store. docs/guarantees.md lists the formats."""

FORMAT = 2

# `is_open` stays true in the file itself for as long as commits may lie only in DuckDB's log beside it.
STORE = "CREATE TABLE _store (format INTEGER, id VARCHAR, is_open BOOLEAN, definition VARCHAR);"

FILES = "CREATE TABLE _files (source VARCHAR, number BIGINT, entry VARCHAR);"

# For each output: the keys that it was told of, and the rows of a file that it has yet to be sent.
OUTPUTS = """
CREATE TABLE _told (output INTEGER, key VARCHAR, digest UBIGINT, "window" TIMESTAMP, delivery BIGINT);
CREATE TABLE _outbox (output INTEGER, delivery BIGINT, rows BLOB);
"""

TABLES = f"""
{STORE} {FILES} {OUTPUTS}
CREATE TABLE _progress (progress VARCHAR);
CREATE TABLE _rejects (
    source VARCHAR, line BIGINT, "partition" INTEGER, "offset" BIGINT, reason VARCHAR, raw BLOB
);
INSERT INTO _progress VALUES ('{{}}');
"""


def records_table(source: int) -> str:
    return f"_records_{source}"


def state_table(result: int) -> str:
    return f"_state_{result}"


def field_column(field: str) -> str:
    """Returns a field's column among the kept records. The prefix keeps it from `rowid` and our own."""
    return f"f_{field}"
