"""One SELECT of a query: what its names mean, whether it groups, and by what."""

import json
from collections import Counter
from functools import cached_property

from blotter.planner.query import Query, name_of, tables_in
from blotter.planner.syntax import (
    Node,
    NotProven,
    column,
    column_path,
    contains,
    in_lower_case,
    named,
    parse,
    parse_expression,
    rewritten,
    walk,
)


class Select:
    def __init__(self, query: Query, node: Node) -> None:
        if node["type"] != "SELECT_NODE":
            raise NotProven
        self.query = query
        self.node = node
        self.items: list[Node] = node["select_list"]
        self.tables = list(tables_in(node["from_table"]))
        self.aliases = {item["alias"].lower(): item for item in self.items if item["alias"]}

    @cached_property
    def names(self) -> list[str]:
        """The names of the columns that it gives."""
        return [name for name, _ in self.query.columns(self.node)]

    @cached_property
    def is_grouped(self) -> bool:
        """Whether it aggregates. DuckDB knows best: a star binds only where nothing does."""
        node = self.node
        if node["group_sets"] or node["having"] or node["aggregate_handling"] != "STANDARD_HANDLING":
            return True
        starred = [*self.items, parse_expression("*")]
        return not self.query.binder.binds(self.query.alone(node, select_list=starred))

    @property
    def is_row_wise(self) -> bool:
        """Whether each of its rows follows from one row of its FROM, in no stated order."""
        node = self.node
        return not (node["modifiers"] or node["qualify"] or contains(self.items, "WINDOW") or self.is_grouped)

    @cached_property
    def group_keys(self) -> list[Node]:
        """The expressions that it groups by, with ALL, positions and aliases spelled out."""
        node = self.node
        if contains(self.items, "STAR", "POSITIONAL_REFERENCE") or len(node["group_sets"]) > 1:
            raise NotProven
        if node["aggregate_handling"] == "STANDARD_HANDLING":
            return [self._group_key(each) for each in node["group_expressions"]]
        binder, query = self.query.binder, self.query
        keys = [
            item
            for item in self.items
            if self.reads_input(item) and binder.binds(query.rows_of(node, [named(item, "")], group_by=1))
        ]
        # Inside a subquery or a lambda, a name need not be the input's column.
        if keys and all(contains(key, "SUBQUERY", "LAMBDA") for key in keys):
            raise NotProven
        # GROUP BY ALL also takes in any loose column of a HAVING. With the keys spelled out, that would not bind.
        positions = ", ".join(str(place) for place, item in enumerate(self.items, 1) if item in keys)
        explicit = parse(f"SELECT 1 GROUP BY {positions or '()'}")
        clauses = {part: explicit[part] for part in ("group_expressions", "group_sets", "aggregate_handling")}
        if (node["having"] or node["qualify"] or node["modifiers"]) and not binder.binds(
            query.alone(node, **clauses)
        ):
            raise NotProven
        return keys

    def is_input(self, name: str) -> bool:
        """Whether a name in lower case is that of a column or a table in its FROM."""
        return name in self._inputs or name in map(name_of, self.tables)

    def reads_input(self, expression: object) -> bool:
        return any(self.is_input(name) for node in walk(expression) for name in column_path(node)[:1])

    def canonical(self, expression: Node) -> str:
        """Returns text that is equal for two expressions only if they compute the same from the input."""

        def unqualified(node: Node) -> Node | None:
            path = column_path(node) if node.get("class") == "COLUMN_REF" else []
            is_redundant = len(path) == 2 and path[0] not in self._inputs and path[1] in self._unambiguous
            return node | {"column_names": path[1:]} if is_redundant and self.is_input(path[0]) else None

        plain = named(expression, "")
        if not contains(plain, "SUBQUERY", "LAMBDA"):
            plain = rewritten(plain, unqualified)
        return json.dumps(in_lower_case(plain), sort_keys=True)

    def column_in(self, table: Node, expression: Node) -> str | None:
        """Returns the name of the column of `table` that an expression is, if it is one."""
        path = column_path(expression) if expression["class"] == "COLUMN_REF" else []
        return path[-1] if path and path[:-1] in ([], [name_of(table)]) else None

    def outputs(self, table: Node, inputs: list[str]) -> dict[str, Node]:
        """Returns the expression behind each column that can be told. Stars give the `inputs` of `table`."""
        if not contains(self.items, "STAR") and len(self.items) == len(self.names):
            found = dict(zip(map(str.lower, self.names), self.items, strict=True))
        else:
            found = {name: column(name) for item in self.items for name in _starred(item, table, inputs)}
            for item in self.items:
                if item["class"] == "COLUMN_REF" or (item["alias"] and not contains(item, "STAR")):
                    found[item["alias"].lower() or column_path(item)[-1]] = item
        counts = Counter(map(str.lower, self.names))
        return {
            name: found[name.lower()]
            for name in self.names
            if counts[name.lower()] == 1 and name.lower() in found
        }

    def _group_key(self, key: Node) -> Node:
        path = column_path(key) if key["class"] == "COLUMN_REF" else []
        if key["class"] == "CONSTANT" and key["literal"]["kind"] == "INTEGER":
            return self.items[int(key["literal"]["text"]) - 1]
        if len(path) == 1 and path[0] not in self._inputs:
            matches = [item for item in self.items if item["alias"].lower() == path[0]]
            if len(matches) != 1 or self.is_input(path[0]):
                raise NotProven
            return matches[0]
        if contains(key, "STAR", "POSITIONAL_REFERENCE"):
            raise NotProven
        return key

    @cached_property
    def _inputs(self) -> Counter[str]:
        return Counter(self.columns_of(self.node["from_table"]))

    @cached_property
    def _unambiguous(self) -> set[str]:
        """The columns that mean the same with and without their table's name."""
        if any(table.get("ref_type") == "NATURAL" for table in self.tables):
            return set()
        merged = {name.lower() for table in self.tables for name in table.get("using_columns", ())}
        return {name for name, count in self._inputs.items() if count == 1} - merged

    def columns_of(self, table: Node) -> list[str]:
        """Returns the names, in lower case, of the columns of a table in its FROM."""
        star = parse("SELECT * FROM t") | {"from_table": table}
        changes = {part: value for part, value in star.items() if part != "cte_map"}
        return [name.lower() for name, _ in self.query.columns(self.node, **changes)]


def _starred(item: Node, table: Node, inputs: list[str]) -> list[str]:
    """Returns those of a table's columns that a star hands on unchanged."""
    if item["class"] != "STAR" or item["columns"] or item["rename_list"] or item["qualified_exclude_list"]:
        return []
    if item["relation_name"].lower() not in ("", name_of(table)):
        return []
    changed = {
        name.lower() for name in (*item["exclude_list"], *(each["key"] for each in item["replace_list"]))
    }
    return [name for name in inputs if name not in changed]
