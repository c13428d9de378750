"""A parsed query: which table each name means, and the way from a source's records to the result."""

from collections.abc import Iterator
from typing import NamedTuple

from blotter.planner.binder import Binder
from blotter.planner.syntax import Node, NotProven, children, column_path, parse, spell, walk


class Step(NamedTuple):
    """A SELECT, and the table in its FROM that brings the source's records."""

    select: Node
    table: Node


class Query:
    def __init__(self, text: str, binder: Binder) -> None:
        self.text = text
        self.binder = binder
        self.root = parse(text)
        self.nodes = list(walk(self.root))
        self._parents = {id(child): node for node in self.nodes for child in children(node)}

    def tables(self) -> list[Node]:
        """Returns the references to real tables, without those to common table expressions."""
        return [table for table in self._references() if self.definition_of(table) is None]

    def definition_of(self, table: Node) -> Node | None:
        """Returns the common table expression that a reference means, if it means one."""
        if len(table["qualified_name"]["path"]) > 1:
            return None
        visible = reversed(self._definitions_at(table))
        return next((each for each in visible if each["key"].lower() == table["table_name"].lower()), None)

    def mentions(self) -> set[str]:
        """Returns every name that the query gives or uses, in lower case."""
        names = {part for node in self.nodes for part in column_path(node)}
        for node in self.nodes:
            given = [node.get(part) for part in ("alias", "table_name", "key")]
            listed = (node.get(part, ()) for part in ("using_columns", "column_name_alias", "aliases"))
            given += [name for part in listed for name in part]
            names.update(name.lower() for name in given if isinstance(name, str))
        return names

    def reads_whole_rows(self) -> bool:
        """Whether a table's columns may be read by their position or all at once, other than by a star."""
        tables = {name_of(node) for node in self.nodes if "sample" in node and "alias" in node}
        return any(
            node.get("class") == "POSITIONAL_REFERENCE"
            or node.get("type") == "PIVOT"
            or node.get("ref_type") == "NATURAL"
            or not tables.isdisjoint(column_path(node)[-1:])
            for node in self.nodes
        )

    def alone(self, select: Node, **changes: object) -> str:
        """Prints one of the query's SELECTs, changed, with the common table expressions that it can see."""
        return spell(select | {"cte_map": {"map": self._definitions_at(select)}} | changes)

    def columns(self, select: Node, **changes: object) -> list[tuple[str, str]]:
        return self.binder.columns(self.alone(select, **changes))

    def rows_of(self, select: Node, items: list[Node], *, group_by: int = 0) -> str:
        """Prints a query for `items` over the rows of a SELECT, grouped by the first so many of them."""
        positions = ", ".join(str(number + 1) for number in range(group_by))
        bare = parse(f"SELECT 1 GROUP BY {positions}" if group_by else "SELECT 1")
        kept = {part: select[part] for part in ("from_table", "where_clause")}
        return spell(bare | kept | {"select_list": items, "cte_map": {"map": self._definitions_at(select)}})

    def steps(self, source: str) -> Iterator[Step]:
        """Climbs from the one reading of a source, for as long as joins take its rows one at a time."""
        table = _only([each for each in self.tables() if each["table_name"].lower() == source])
        while True:
            select = self._select_around(table)
            yield Step(select, table)
            if select is self.root:
                return
            holder = self._parents.get(id(self._parents[id(select)]), {})
            if holder.get("type") == "SUBQUERY" and "class" not in holder:
                table = holder
            elif "key" in holder and holder["value"]["query_node"] is select:
                table = _only([each for each in self._references() if self.definition_of(each) is holder])
            else:
                raise NotProven

    def _select_around(self, table: Node) -> Node:
        parent = self._parents[id(table)]
        if parent.get("type") == "SELECT_NODE":
            return parent
        if parent.get("type") != "JOIN":
            raise NotProven
        on_the_left = parent["left"] is table
        kinds = ("INNER", "LEFT", "SEMI", "ANTI") if on_the_left else ("INNER",)
        methods = ("REGULAR", "NATURAL", "CROSS", *(["ASOF"] if on_the_left else []))
        if parent["join_type"] not in kinds or parent["ref_type"] not in methods:
            raise NotProven
        return self._select_around(parent)

    def _references(self) -> list[Node]:
        return [node for node in self.nodes if node.get("type") == "BASE_TABLE"]

    def _definitions_at(self, node: Node) -> list[Node]:
        """Lists the common table expressions in scope, outermost first. Each sees only those before it."""
        path = [node]
        while id(path[-1]) in self._parents:
            path.append(self._parents[id(path[-1])])
        on_path = set(map(id, path))
        is_recursing = {
            id(each)
            for each in path
            if each.get("type") == "RECURSIVE_CTE_NODE" and id(each["right"]) in on_path
        }
        visible = []
        for ancestor in reversed(path):
            for definition in ancestor.get("cte_map", {}).get("map", ()):
                if id(definition) not in on_path or id(definition["value"]["query_node"]) in is_recursing:
                    visible.append(definition)
                if id(definition) in on_path:
                    break
        return visible


def name_of(table: Node) -> str:
    """Returns the name that qualifies the columns of a table in a FROM, in lower case."""
    unnamed = table.get("table_name") or table.get("function", {}).get("function_name") or "unnamed_subquery"
    return str(table["alias"] or unnamed).lower()


def tables_in(table: Node) -> Iterator[Node]:
    """Yields the tables of a FROM, and the joins between them."""
    yield table
    if table["type"] == "JOIN":
        yield from tables_in(table["left"])
        yield from tables_in(table["right"])


def _only(tables: list[Node]) -> Node:
    if len(tables) != 1:
        raise NotProven
    return tables[0]
