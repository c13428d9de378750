"""Finding the records that a later one with the same key replaces."""

from collections.abc import Sequence

from blotter.sql import identifier


def superseded(
    table: str, key: Sequence[str], row: str, order: Sequence[str], fresh: str | None = None
) -> str:
    """A query for their `row`. `fresh` is a condition that one version of every repeated key meets.

    Repeats are rare, so hashes find the candidates and only those are compared. Blank keys never match.
    """
    columns = ", ".join(map(identifier, key))
    complete = " AND ".join(f"{identifier(name)} IS NOT NULL" for name in key)
    touched = f"AND hash({columns}) IN (SELECT hash({columns}) FROM {table} WHERE {fresh})" if fresh else ""
    return f"""
        SELECT {row} FROM {table}
        WHERE {complete} AND hash({columns}) IN (
            SELECT hash({columns}) FROM {table} WHERE {complete} {touched} GROUP BY ALL HAVING count(*) > 1
        )
        QUALIFY row_number() OVER (PARTITION BY {columns} ORDER BY {", ".join(f"{name} DESC" for name in order)}) > 1
    """
