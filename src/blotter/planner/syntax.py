"""Queries as DuckDB's own parser sees them, so that what is checked and rewritten is what runs."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from blotter import sql

Node = dict[str, Any]

# Functions that make several rows of one.
UNNESTING = {"unnest", "unlist", "generate_subscripts", "regexp_split_to_table"}
SCHEMAS = {"main", "system", "pg_catalog"}
# The parts of a node that hold names, whose letter case means nothing.
NAMES = {
    *("alias", "aliases", "column_name_alias", "column_names", "using_columns", "exclude_list", "key"),
    *("table_name", "cte_name", "relation_name", "function_name", "type_name", "schema", "path"),
}


class NotProven(Exception):
    """The query's shape is not one for which a rewrite or a property is known to hold."""


def serialize(query: str) -> Node:
    """Returns the parser's whole answer: its `statements`, or its `error`."""
    text = sql.evaluate("SELECT json_serialize_sql(?)::VARCHAR", [query])[0][0].as_py()
    answer: Node = json.loads(text, object_hook=_without_location)
    return answer


def parse(query: str) -> Node:
    answer = serialize(query)
    if answer["error"] or len(answer["statements"]) != 1:
        raise NotProven
    tree: Node = answer["statements"][0]["node"]
    return tree


def parse_expression(text: str) -> Node:
    expression: Node = parse(f"SELECT {text}")["select_list"][0]
    return expression


def spell(tree: Node) -> str:
    """Prints a query, and proves that the text parses to the same tree."""
    statements = json.dumps({"error": False, "statements": [{"node": tree, "named_param_map": []}]})
    text: str = sql.evaluate("SELECT json_deserialize_sql(?::JSON)", [statements])[0][0].as_py()
    if parse(text) != tree:
        raise NotProven
    return text


def spell_expression(expression: Node) -> str:
    return spell(parse("SELECT 1") | {"select_list": [named(expression, "")]}).removeprefix("SELECT ")


def means_the_same(query: str, other: str) -> bool:
    """Whether two queries differ only in spacing, comments and the letter case of their names."""
    try:
        return query == other or in_lower_case(parse(query)) == in_lower_case(parse(other))
    except NotProven:
        return False


def in_lower_case(tree: Any, is_name: bool = False) -> Any:
    """Returns a copy with every name, and no value, in lower case."""
    if isinstance(tree, dict):
        return {part: in_lower_case(value, part in NAMES) for part, value in tree.items()}
    if isinstance(tree, list):
        return [in_lower_case(each, is_name) for each in tree]
    return tree.lower() if is_name and isinstance(tree, str) else tree


def children(node: Node) -> Iterator[Node]:
    return (child for value in node.values() for child in _nodes_in(value))


def walk(tree: object) -> Iterator[Node]:
    """Yields every node in a node or a list, parents first."""
    for node in _nodes_in(tree):
        yield node
        yield from walk(list(node.values()))


def contains(tree: object, *classes: str) -> bool:
    return any(node.get("class") in classes for node in walk(tree))


def unnests(tree: object) -> bool:
    return any(node.get("function_name", "").lower() in UNNESTING for node in walk(tree))


def rewritten(tree: Any, rewrite: Callable[[Node], Node | None]) -> Any:
    """Returns a copy in which each outermost node that `rewrite` has an answer for is replaced."""
    if isinstance(tree, list):
        return [rewritten(each, rewrite) for each in tree]
    if not isinstance(tree, dict):
        return tree
    return rewrite(tree) or {part: rewritten(value, rewrite) for part, value in tree.items()}


def column(name: str) -> Node:
    return {"class": "COLUMN_REF", "type": "COLUMN_REF", "alias": "", "column_names": [name]}


def named(expression: Node, alias: str) -> Node:
    return expression | {"alias": alias}


def column_path(node: Node) -> list[str]:
    """Returns the parts of the column that a node names, in lower case. `k.upper()` names `k`."""
    if node.get("class") == "COLUMN_REF":
        return [part.lower() for part in node["column_names"]]
    if node.get("class") in ("FUNCTION", "WINDOW"):
        return [part.lower() for part in node["qualified_name"]["path"][:-1]]
    return []


def call_of(node: Node) -> tuple[str, list[Node]]:
    """Returns the name and the arguments of a plain function call, and no name for anything else."""
    if (
        node.get("class") != "FUNCTION"
        or column_path(node)
        or any(each["name"] for each in node["arguments"])
    ):
        return "", []
    return node["function_name"].lower(), [each["expression"] for each in node["arguments"]]


def is_all(expression: Node) -> bool:
    """Whether it is the ALL of ORDER BY ALL."""
    qualifiers = ("expr", "relation_name", "exclude_list", "replace_list", "qualified_exclude_list")
    return (
        expression["class"] == "STAR" and expression["columns"] and not any(map(expression.get, qualifiers))
    )


def _nodes_in(value: object) -> Iterator[Node]:
    if isinstance(value, dict):
        yield value
    elif isinstance(value, list):
        for each in value:
            yield from _nodes_in(each)


def _without_location(node: Node) -> Node:
    return {part: value for part, value in node.items() if not part.startswith("query_location")}
