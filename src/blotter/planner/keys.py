"""Finding the columns that identify a result's rows."""

from collections.abc import Mapping, Sequence

import duckdb

from blotter.planner.query import Query, name_of
from blotter.planner.selects import Select
from blotter.planner.syntax import Node, NotProven, column_path, unnests

TableKeys = Mapping[str, Sequence[str]]  # for each table, by its name in lower case


def row_key(query: Query, keys: TableKeys) -> list[str] | None:
    """Returns the GROUP BY columns, or the source's key, where the result shows them and has a row for each.

    The key of a result that has one row at most is empty. None means that only the whole row will do.
    """
    try:
        return _key_of(Select(query, query.root), keys)
    except (NotProven, duckdb.Error):
        return None


def _key_of(select: Select, keys: TableKeys) -> list[str]:
    if unnests(select.items):
        raise NotProven
    if select.is_grouped:
        wanted = list(map(select.canonical, select.group_keys))
        shown = {select.canonical(item): name for name, item in reversed(select.outputs({}, []).items())}
    else:
        table = _driving_table(select, select.node["from_table"], keys)
        wanted = _key_of_table(select, table, keys)
        outputs = reversed(select.outputs(table, wanted).items())
        shown = {select.column_in(table, item) or "": name for name, item in outputs}
    if not shown.keys() >= set(wanted):
        raise NotProven
    return [shown[each] for each in dict.fromkeys(wanted)]


def _key_of_table(select: Select, table: Node, keys: TableKeys) -> list[str]:
    """Returns the key of a table in a FROM, as that FROM names its columns."""
    query = select.query
    if table["type"] == "SUBQUERY":
        inner = table["subquery"]["node"]
    elif table["type"] != "BASE_TABLE":
        raise NotProven
    elif definition := query.definition_of(table):
        inner = definition["value"]["query_node"]
    elif (key := keys.get(table["table_name"].lower())) and not table["column_name_alias"]:
        return [name.lower() for name in key]
    else:
        raise NotProven
    below = Select(query, inner)
    renamed = dict(zip(below.names, select.columns_of(table), strict=True))
    return [renamed[name] for name in _key_of(below, keys)]


def _driving_table(select: Select, table: Node, keys: TableKeys) -> Node:
    """Returns the first table of a FROM, if each join finds at most one row for each of its rows."""
    if table["type"] != "JOIN":
        return table
    if table["join_type"] not in ("INNER", "LEFT", "SEMI", "ANTI"):
        raise NotProven
    if table["join_type"] in ("INNER", "LEFT") and table["ref_type"] != "ASOF":
        right = table["right"]
        key = _key_of_table(select, right, keys)
        matched = {name.lower() for name in table["using_columns"]} | _equated(table["condition"], right)
        if not matched.issuperset(key):
            raise NotProven
    return _driving_table(select, table["left"], keys)


def _equated(condition: Node | None, table: Node) -> set[str]:
    """Returns the columns of a table that a join's condition sets equal to something."""
    if condition and condition["type"] == "CONJUNCTION_AND":
        return {name for part in condition["children"] for name in _equated(part, table)}
    if not condition or condition["type"] != "COMPARE_EQUAL":
        return set()
    paths = (
        column_path(condition[side]) for side in ("left", "right") if condition[side]["class"] == "COLUMN_REF"
    )
    return {path[-1] for path in paths if path[:-1] in ([], [name_of(table)])}
