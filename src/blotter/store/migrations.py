"""Bringing the stores of earlier releases up to the present format."""

import json
from dataclasses import asdict, replace
from typing import Any

from blotter import sql
from blotter.jobs.source import EVENTS
from blotter.ledger import Ledger
from blotter.planner.plans import Fold, Keep, Pass, Plan
from blotter.store import schema
from blotter.store.definition import Definition, Retention, StoredResult, StoredSource
from blotter.store.progress import Bookmark, FileEntry, Fingerprint, OutputProgress, Position, Progress


def migrate(connection: sql.Connection) -> None:
    """Migrates a store of format 1 in one transaction, so that a kill leaves it in one format or the other."""
    connection.begin()
    [(store_id, stored, reached)] = connection.execute(
        "FROM _store, _progress SELECT id, definition, progress"
    ).fetchall()
    old = json.loads(stored or '{"identity": {}, "plans": []}')
    definition, progress = _definition(old), _progress(json.loads(reached), old)
    files = connection.execute("SELECT digest, name FROM _files ORDER BY rowid").fetchall()

    connection.execute(
        f"DROP TABLE _store; DROP TABLE _files; {schema.STORE} {schema.FILES} {schema.OUTPUTS}"
    )
    connection.execute("INSERT INTO _store VALUES (?, ?, false, ?)", [2, store_id, definition.to_json()])
    connection.execute("UPDATE _progress SET progress = ?", [progress.to_json()])
    entries = [json.dumps(asdict(FileEntry(name, Fingerprint(digest)))) for digest, name in files]
    connection.execute(
        "INSERT INTO _files SELECT $1, unnest(range(len($2::VARCHAR[]))), unnest($2::VARCHAR[])",
        [EVENTS, entries],
    )
    for result in definition.results.values():
        if isinstance(result.plan, Fold):
            connection.execute(
                f"ALTER TABLE {schema.state_table(result.number)} ADD _commit BIGINT DEFAULT 0"
            )
    if old.get("kept") is not None:
        _rename_records(connection, old["kept"])
    connection.commit()


def _definition(old: dict[str, Any]) -> Definition:
    identity = old["identity"]
    results = {
        plan["name"]: StoredResult(number, plan["sql"], _plan(plan))
        for number, plan in enumerate(old["plans"])
    }
    for name, result in results.items():
        if isinstance(result.plan, Fold):
            results[name] = replace(result, sql=identity[f"the result {name}"], is_on_one_line=True)
    lookups = {
        part.removeprefix("the lookup "): identity[part]
        for part in identity
        if part.startswith("the lookup ")
    }
    own = {
        part: identity[part]
        for part in identity
        if not part.startswith(("the result ", "the lookup ", "the retention"))
    }
    source = StoredSource(0, own, old.get("kept"), old.get("key", []), old.get("city"))
    retention = Retention(old["retention"], old["clock_field"]) if old.get("retention") else None
    return Definition({EVENTS: source}, results, lookups, retention)


def _plan(old: dict[str, Any]) -> Plan:
    if old["kind"] == "fold":
        return Fold(old["batch_sql"], old["sql"], old["keys"], old["merges"], old["per_group"], old["window"])
    return Pass(old["batch_sql"]) if old["kind"] == "pass" else Keep()


def _progress(old: dict[str, Any], definition: dict[str, Any]) -> Progress:
    bookmarks = {topic: Bookmark.from_json(mark) for topic, mark in old.get("bookmarks", {}).items()}
    position, commits, newest = (
        Position(bookmarks, old.get("files", 0)),
        old.get("commits", 0),
        old.get("newest"),
    )
    forgotten = {}
    if newest is not None:  # format 1 dropped every window that started before the horizon
        horizon = Retention(definition["retention"], "").horizon(newest)
        forgotten = {plan["name"]: horizon.isoformat(" ") for plan in definition["plans"]}
    return Progress(
        commits=commits,
        ledger=Ledger(**old.get("ledger", {})),
        sources={EVENTS: position},
        file_time=old.get("file_time", 0),
        newest=newest,
        horizon_set_by=newest,
        forgotten=forgotten,
        deduplicated=old.get("settled", 0),
        compacted=old.get("compacted", {}),
        unnamed_outputs=OutputProgress(commit=commits, position=position),
    )


def _rename_records(connection: sql.Connection, fields: list[str]) -> None:
    table = schema.records_table(0)
    connection.execute(f"ALTER TABLE _kept RENAME TO {table}")
    for field in sorted(fields, key=len, reverse=True):  # f_x makes way before x takes its name
        old, new = sql.identifier(field), sql.identifier(schema.field_column(field))
        connection.execute(f"ALTER TABLE {table} RENAME COLUMN {old} TO {new}")
    last = sql.identifier(connection.table(table).columns[-1])  # DuckDB renamed it where a field had its name
    if last != '"_commit"':
        connection.execute(f"ALTER TABLE {table} RENAME COLUMN {last} TO _commit")
