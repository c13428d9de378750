"""Finding the records that a later one with the same key replaces."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from blotter import sql


def superseded(
    connection: sql.Connection,
    table: str,
    key: Sequence[str],
    row: str,
    order: Sequence[str],
    fresh: str | None = None,
) -> pa.Table:
    """Their `row`. `fresh` is a condition that one version of every repeated key meets. Blank keys never match.

    Repeats are rare, so sorted hashes find the candidates, several times faster than a GROUP BY would.
    Only the candidates' keys are then compared.
    """
    columns = ", ".join(map(sql.identifier, key))
    complete = " AND ".join(f"{sql.identifier(name)} IS NOT NULL" for name in key)
    touched = f"AND hash({columns}) IN (SELECT hash({columns}) FROM {table} WHERE {fresh})" if fresh else ""
    hashed = sql.fetch(connection, f"SELECT hash({columns}) FROM {table} WHERE {complete} {touched}")
    hashes = np.sort(hashed[0].to_numpy())
    repeated = hashes[1:][hashes[1:] == hashes[:-1]]
    if not len(repeated):
        return pa.table({row: pa.array([], pa.int64())})
    connection.register("_repeated", pa.table({"hash": repeated}))
    latest_first = ", ".join(f"{name} DESC" for name in order)
    return sql.fetch(
        connection,
        f"""
        SELECT {row} FROM {table} WHERE hash({columns}) IN (FROM _repeated) AND {complete}
        QUALIFY row_number() OVER (PARTITION BY {columns} ORDER BY {latest_first}) > 1
        """,
    )
