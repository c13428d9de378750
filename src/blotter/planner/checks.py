"""What a user's SQL may do: one SELECT over the given tables, with the same answer every time."""

import duckdb

from blotter import sql
from blotter.errors import UsageError
from blotter.planner.binder import Binder
from blotter.planner.query import Query
from blotter.planner.syntax import SCHEMAS, Node, column_path, is_all, serialize
from blotter.wording import listed, suggest

TABLE_FUNCTIONS = {"unnest", "range", "generate_series", "json_each", "json_tree"}

# These depend on the clock, on chance or on the database, as does every current_* and pg_*.
UNREPEATABLE = {
    *("now", "today", "ago", "localtime", "localtimestamp", "transaction_timestamp"),
    *("get_current_time", "get_current_timestamp", "random", "setseed", "vector_type", "in_search_path"),
    *("uuid", "uuidv4", "uuidv7", "gen_random_uuid", "nextval", "currval", "setval", "txid_current"),
    *("getenv", "getvariable", "sleep_ms", "stats", "write_log", "get_block_size", "json_serialize_plan"),
}
UNREPEATABLE_WORDS = {
    *("current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"),
    *("current_catalog", "current_schema"),
}


def check_query(title: str, text: str, binder: Binder) -> Query:
    """Parses a query, and refuses one that breaks the rules. `title` starts the message: "The result by_type"."""
    query = _parsed(title, text, binder)
    known = {name.lower() for name in binder.schemas}
    for table in query.tables():
        name = table["table_name"]
        if len(table["qualified_name"]["path"]) > 1 or name.lower() not in known:
            raise UsageError(f"{title} reads {name}, which is not its table. {suggest(name, binder.schemas)}")
    fields = {name.lower() for schema in binder.schemas.values() for name in schema.names}
    for node in query.nodes:
        if refused := _refused(node, fields):
            raise UsageError(
                f"{title} uses {refused}. Its answer may depend only on {listed(binder.schemas)}."
            )
    try:
        names = [name.lower() for name, _ in binder.columns(text)]
    except duckdb.Error as error:
        raise UsageError(f"{title} cannot run. {sql.explain(error)}") from error
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise UsageError(f"{title} has two columns called {repeated}; rename one with AS.")
    return query


def columns_used(query: Query, table: str) -> list[str]:
    """Returns those of a table's columns that the query may read; all of them where that is unclear."""
    names: list[str] = query.binder.schemas[table].names
    orders = (order["expression"] for node in query.nodes for order in node.get("orders", ()))
    harmless = {id(expression) for expression in orders if is_all(expression)}
    has_star = any(node.get("class") == "STAR" and id(node) not in harmless for node in query.nodes)
    if has_star or query.reads_whole_rows() or any(each["column_name_alias"] for each in query.tables()):
        return names
    mentioned = query.mentions()
    return [name for name in names if name.lower() in mentioned]


def _parsed(title: str, text: str, binder: Binder) -> Query:
    try:
        answer = serialize(text)
        if answer["error"] and answer["error_type"] == "parser":
            raise UsageError(f"{title} is not valid SQL: {answer['error_message']}.")
        if answer["error"] or len(answer["statements"]) != 1:
            raise UsageError(f"{title} must be one SELECT (and a PIVOT must list its values with IN).")
        return Query(text, binder)
    except RecursionError:
        raise UsageError(f"{title} is nested too deeply.") from None


def _refused(node: Node, fields: set[str]) -> str | None:
    if node.get("type") == "TABLE_FUNCTION" and node["function"]["function_name"] not in TABLE_FUNCTIONS:
        return f"{node['function']['function_name']}()"
    if node.get("type") == "SHOW_REF":
        return "DESCRIBE, SHOW or SUMMARIZE"
    if node.get("sample"):
        return "a random sample"
    path = column_path(node)
    if node.get("class") == "FUNCTION":
        name = node["function_name"].lower()
        arguments = len(node["arguments"]) + (not SCHEMAS.issuperset(path))  # ts.age() is age(ts)
        if (name, arguments) == ("age", 1) or name in UNREPEATABLE or name.startswith(("current_", "pg_")):
            return f"{name}()"
    return next((name for name in path if name in UNREPEATABLE_WORDS - fields), None)
