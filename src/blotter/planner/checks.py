"""What a user's SQL may do: one SELECT over the given tables, with the same answer every time."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import duckdb
import pyarrow as pa

from blotter import sql
from blotter.errors import UsageError
from blotter.wording import listed, suggest

TABLE_FUNCTIONS = {"unnest", "range", "generate_series", "json_each", "json_tree"}

# These depend on the clock, on chance or on the database, as does every current_* and pg_*.
UNREPEATABLE = {
    *("now", "today", "ago", "localtime", "localtimestamp", "transaction_timestamp"),
    *("get_current_time", "get_current_timestamp", "random", "setseed"),
    *("uuid", "uuidv4", "uuidv7", "gen_random_uuid", "nextval", "currval", "setval", "txid_current"),
    *("getenv", "getvariable", "sleep_ms", "stats", "write_log", "get_block_size", "json_serialize_plan"),
}


class Binder:
    """Asks DuckDB what a query would return, over empty tables of the given shapes."""

    def __init__(self, schemas: Mapping[str, pa.Schema]) -> None:
        self.schemas = schemas
        self._connection = sql.session(sql.scratch_database())
        for name, schema in schemas.items():
            self._connection.register(name, schema.empty_table())

    def columns(self, query: str) -> list[tuple[str, str]]:
        """Names and SQL types."""
        relation = self._connection.sql(query)
        return list(zip(relation.columns, map(str, relation.types), strict=True))

    def schema(self, query: str) -> pa.Schema:
        return self._connection.sql(query).limit(0).to_arrow_table().schema

    def binds(self, query: str) -> bool:
        try:
            self.columns(query)
        except duckdb.Error:
            return False
        return True

    def knows_format(self, pattern: str) -> bool:
        return self.binds(f"SELECT try_strptime('', {sql.literal(pattern)})")


def check_query(title: str, query: str, binder: Binder) -> None:
    """`title` starts the message, as in "The result by_type"."""
    nodes = _syntax(title, query)
    known = {name.lower() for name in binder.schemas}
    known |= {entry["key"].lower() for node in nodes for entry in node.get("cte_map", {}).get("map", ())}
    fields = {name.lower() for schema in binder.schemas.values() for name in schema.names}
    for node in nodes:
        if node.get("type") == "BASE_TABLE" and (
            node["schema_name"] or node["table_name"].lower() not in known
        ):
            table = node["table_name"]
            raise UsageError(
                f"{title} reads {table}, which is not its table. {suggest(table, binder.schemas)}"
            )
        if refused := _refused(node, fields):
            raise UsageError(
                f"{title} uses {refused}. Its answer may depend only on {listed(binder.schemas)}."
            )
    try:
        names = [name.lower() for name, _ in binder.columns(query)]
    except duckdb.Error as error:
        raise UsageError(f"{title} cannot run. {sql.explain(error)}") from error
    if repeated := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"{title} has two columns called {repeated[0]}; rename one with AS.")


def columns_used(query: str, table: str, names: list[str]) -> list[str]:
    """Those of a table's columns that the query may read; all of them where that is unclear."""
    nodes = _syntax("The query", query)
    tables = [
        node for node in nodes if node.get("type") == "BASE_TABLE" and node["table_name"].lower() == table
    ]
    whole_rows = {table, *(node["alias"].lower() for node in tables)}
    mentioned = {name.lower() for node in nodes for name in node.get("using_columns", ())}
    for node in nodes:
        if node.get("class") == "COLUMN_REF":
            mentioned.update(part.lower() for part in node["column_names"])
            if node["column_names"][-1].lower() in whole_rows:
                return names
        implicit = node.get("class") in ("STAR", "POSITIONAL_REFERENCE") or node.get("type") == "PIVOT"
        if implicit or node.get("ref_type") == "NATURAL":
            return names
    if any(node["column_name_alias"] for node in tables):
        return names
    return [name for name in names if name.lower() in mentioned]


def _refused(node: dict[str, Any], fields: set[str]) -> str | None:
    if node.get("type") == "TABLE_FUNCTION" and node["function"]["function_name"] not in TABLE_FUNCTIONS:
        return f"{node['function']['function_name']}()"
    if node.get("type") == "SHOW_REF":
        return "DESCRIBE, SHOW or SUMMARIZE"
    if node.get("sample"):
        return "a random sample"
    if node.get("class") == "FUNCTION":
        name = node["function_name"].lower()
        since_today = name == "age" and len(node.get("arguments") or node.get("children") or ()) == 1
        if since_today or name in UNREPEATABLE or name.startswith(("current_", "pg_")):
            return f"{name}()"
    if node.get("class") == "COLUMN_REF" and (name := node["column_names"][0].lower()) not in fields:
        return (
            name
            if name in ("current_date", "current_time", "current_timestamp", "localtime", "localtimestamp")
            else None
        )
    return None


def _syntax(title: str, query: str) -> list[dict[str, Any]]:
    """Every node of DuckDB's own parse: what is checked is then exactly what runs."""
    try:
        tree = json.loads(sql.evaluate("SELECT json_serialize_sql(?)::VARCHAR", [query])[0][0].as_py())
        nodes = list(_walk(tree))
    except RecursionError:
        raise UsageError(f"{title} is nested too deeply.") from None
    if tree["error"] and tree["error_type"] == "parser":
        raise UsageError(f"{title} is not valid SQL: {tree['error_message']}.")
    if tree["error"] or len(tree["statements"]) != 1:
        raise UsageError(f"{title} must be one SELECT (and a PIVOT must list its values with IN).")
    return nodes


def _walk(tree: object) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _walk(child)
