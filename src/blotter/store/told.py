"""What an output has been told, noted before it is sent so that no kill can leave it unknown.

Each note has the number of its delivery. Until that delivery is confirmed, the note counts as doubtful, and
its row is sent again.
"""

from collections.abc import Iterator
from datetime import datetime

import pyarrow as pa

from blotter import sql
from blotter.store.progress import OutputProgress

# A digest of NULL stands for a key that was deleted.
DIFFERENCE = """
SELECT _now.place, coalesce(_now.key, told.key) AS key, _now.digest,
       coalesce(_now."window", told."window") AS "window"
FROM _now FULL JOIN (FROM _told WHERE output = $output) AS told ON _now.key = told.key
WHERE _now.digest IS DISTINCT FROM told.digest OR told.delivery > $confirmed
ORDER BY place
"""
DONE_WITH = """
DELETE FROM _told
WHERE output = $output AND ((digest IS NULL AND delivery <= $confirmed) OR "window" < $first_window::TIMESTAMP)
"""


def note_difference(
    connection: sql.Connection, output: OutputProgress, now: pa.Table, first_window: datetime | None
) -> tuple[pa.Array, pa.Array]:
    """Notes a result as about to be sent. Returns the places of the rows to send, and the keys to delete.

    `now` has the `place`, `key`, `digest` and `window` of each row. Forgotten windows are not deleted.
    """
    given = {"output": output.number, "confirmed": output.deliveries}
    connection.execute(DONE_WITH, given | {"first_window": first_window})
    connection.register("_now", now)
    changed = connection.sql(DIFFERENCE, params=given).to_arrow_table().combine_chunks()
    connection.unregister("_now")
    if len(changed):
        connection.register("_changed", changed)
        connection.execute(f"""
            DELETE FROM _told WHERE output = {output.number} AND key IN (SELECT key FROM _changed);
            INSERT INTO _told SELECT {output.number}, key, digest, "window", {output.deliveries + 1} FROM _changed
        """)
        connection.unregister("_changed")
    places = changed["place"].combine_chunks()
    return places.drop_null(), changed["key"].combine_chunks().filter(places.is_null())


def hold_rows(connection: sql.Connection, output: OutputProgress, rows: pa.Table) -> None:
    """Keeps rows that must not be sent before their commit, until their delivery is confirmed."""
    packed = pa.BufferOutputStream()
    with pa.ipc.new_stream(packed, rows.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write_table(rows)
    held = [output.number, output.deliveries + 1, packed.getvalue().to_pybytes()]
    connection.execute("INSERT INTO _outbox VALUES (?, ?, ?)", held)


def held_rows(connection: sql.Connection, output: OutputProgress) -> Iterator[pa.Table]:
    unsent = "SELECT rowid FROM _outbox WHERE output = ? AND delivery > ? ORDER BY rowid"
    for (row,) in connection.execute(unsent, [output.number, output.deliveries]).fetchall():
        [(packed,)] = connection.execute(f"SELECT rows FROM _outbox WHERE rowid = {row}").fetchall()
        yield pa.ipc.open_stream(packed).read_all()


def drop_sent_rows(connection: sql.Connection, output: OutputProgress) -> None:
    connection.execute(
        "DELETE FROM _outbox WHERE output = ? AND delivery <= ?", [output.number, output.deliveries]
    )
