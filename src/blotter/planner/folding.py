"""Splitting an aggregation into a query for each batch and one that finishes the merged totals."""

import re

from blotter.planner.plans import Fold
from blotter.planner.query import Query
from blotter.planner.selects import Select
from blotter.planner.syntax import (
    Node,
    NotProven,
    call_of,
    column,
    column_path,
    contains,
    is_all,
    named,
    parse,
    parse_expression,
    rewritten,
    spell,
    unnests,
)

# How the partial values of each aggregate merge. An average is carried as a sum and a count.
MERGES = {
    **dict.fromkeys(("count_star", "count", "count_if", "countif", "sum"), "sum"),
    **{name: name for name in ("min", "max", "bool_and", "bool_or")},
}
AVERAGES = ("avg", "mean")

# Partial rows travel as Arrow, which holds these exactly. It has no room for every 128-bit integer.
PORTABLE = re.compile(
    r"(BOOLEAN|U?(TINYINT|SMALLINT|INTEGER|BIGINT)|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)|VARCHAR|JSON|BLOB"
    r"|DATE|TIME|TIMESTAMP( WITH TIME ZONE)?)(\[\])*"
)
OWN_NAMES = re.compile(r"_(key|part)\d+|_merged")


def plan_fold(select: Select, sources: list[Node]) -> Fold:
    """Plans a query around its first aggregation. `sources` are the SELECTs that feed that one."""
    query, keys = select.query, select.group_keys
    collates = any(node.get("collation") or node.get("alias") == "collation" for node in query.nodes)
    if collates or any(map(OWN_NAMES.fullmatch, query.mentions())) or len(select.items) != len(select.names):
        raise NotProven
    finisher = _Finisher(select)
    finished = finisher.rewrite()
    key_names = [f"_key{index}" for index in range(len(keys))]
    items = [*map(named, keys, key_names), *map(named, finisher.partials.values(), finisher.partials)]
    batch_sql = query.rows_of(select.node, items, group_by=len(keys))
    types = dict(query.binder.columns(batch_sql))
    merges = {name: MERGES[call_of(partial)[0]] for name, partial in finisher.partials.items()}
    _require_portable(select, [types[name] for name in types if merges.get(name) != "sum"], finisher.summed)

    plan = Fold(
        batch_sql,
        spell(_in_place(query, select.node, finished, sources)),
        key_names,
        merges,
        per_group=select.node is query.root and _is_per_group(finished),
        time_key=next((name for name in key_names if types[name] in ("TIMESTAMP", "DATE")), None),
    )
    if query.binder.columns(plan.result_sql(f"({batch_sql})")) != query.binder.columns(query.text):
        raise NotProven
    # An aggregate that is not ours, or hides in a macro, would now run over the groups. A star exposes it.
    starred = query.alone(
        select.node, **_clauses(finished, select_list=[*finished["select_list"], parse_expression("*")])
    )
    query.binder.columns(Fold(batch_sql, starred, key_names, merges).result_sql(f"({batch_sql})"))
    return plan


class _Finisher:
    """Rewrites what a SELECT does after grouping, to read the merged keys and partial values."""

    def __init__(self, select: Select) -> None:
        self.partials: dict[str, Node] = {}
        self.summed: list[Node] = []  # the arguments of the sums among them
        self._select = select
        self._keys = {
            select.canonical(key): f"_key{index}"
            for index, key in enumerate(select.group_keys)
            if select.reads_input(key)
        }
        # Where a name is both a column and another expression's alias, DuckDB's choice depends on the clause.
        self._shadowed = {
            name.lower()
            for name, item in zip(select.names, select.items, strict=True)
            if select.is_input(name.lower()) and select.canonical(item) != select.canonical(column(name))
        }

    def rewrite(self) -> Node:
        select = self._select
        items = [rewritten(item, self._merged) for item in select.items]
        return select.node | {
            "select_list": list(map(named, items, select.names)),
            "from_table": parse("FROM _merged")["from_table"],
            "where_clause": rewritten(select.node["having"], self._merged_unless_shadowed),
            "qualify": rewritten(select.node["qualify"], self._merged_unless_shadowed),
            "modifiers": list(map(self._modifier, select.node["modifiers"])),
            "group_expressions": [],
            "group_sets": [],
            "aggregate_handling": "STANDARD_HANDLING",
            "having": None,
        }

    def _modifier(self, modifier: Node) -> Node:
        if modifier["type"] == "ORDER_MODIFIER":
            orders = [
                order | {"expression": self._sort_key(order["expression"])} for order in modifier["orders"]
            ]
            return modifier | {"orders": orders}
        if modifier["type"] == "DISTINCT_MODIFIER":
            return modifier | {
                "distinct_on_targets": list(map(self._sort_key, modifier["distinct_on_targets"]))
            }
        return modifier

    def _sort_key(self, key: Node) -> Node:
        """Rewrites a sort key. On its own in an ORDER BY, an alias comes before a column of its name."""
        path = column_path(key) if key["class"] == "COLUMN_REF" else []
        if is_all(key) or (len(path) == 1 and path[0] in self._select.aliases):
            return key
        result: Node = rewritten(key, self._merged_unless_shadowed)
        return result

    def _merged_unless_shadowed(self, node: Node) -> Node | None:
        if "class" in node and not _is_foldable(node) and self._select.canonical(node) in self._keys:
            rewritten(node, self._refuse_shadowed)
        return self._merged(node)

    def _refuse_shadowed(self, node: Node) -> None:
        if not self._shadowed.isdisjoint(column_path(node)[:1]):
            raise NotProven

    def _merged(self, node: Node) -> Node | None:
        if "class" not in node:
            return None
        if _is_foldable(node):
            return named(self._aggregate(node), node["alias"])
        if key := self._keys.get(self._select.canonical(node)):
            return named(column(key), node["alias"])
        is_opaque = node["class"] in ("SUBQUERY", "LAMBDA", "STAR", "POSITIONAL_REFERENCE")
        if is_opaque or any(map(self._select.is_input, column_path(node)[:1])):
            raise NotProven
        return None

    def _aggregate(self, call: Node) -> Node:
        name, arguments = call_of(call)
        if call["distinct"] or call["order_bys"]["orders"] or call["export_state"] or len(arguments) > 1:
            raise NotProven
        if contains(call, "STAR", "POSITIONAL_REFERENCE"):
            raise NotProven
        if name in AVERAGES:
            return parse_expression(f"{self._carry(call, 'sum')} / {self._carry(call, 'count')}")
        carried = self._carry(call, name)
        return parse_expression(
            f"coalesce({carried}, 0)::BIGINT" if name in ("count", "count_star") else carried
        )

    def _carry(self, call: Node, function: str) -> str:
        """Adds a partial value to the batch's query, and returns its column."""
        partial = call | {"alias": "", "function_name": function, "qualified_name": {"path": [function]}}
        if function == "sum":
            self.summed += call_of(call)[1]
        name = next(
            (name for name in self.partials if self.partials[name] == partial), f"_part{len(self.partials)}"
        )
        self.partials[name] = partial
        return name


def _is_foldable(node: Node) -> bool:
    return call_of(node)[0] in (*MERGES, *AVERAGES)


def _require_portable(select: Select, types: list[str], summed: list[Node]) -> None:
    if summed:
        query = select.query
        types = [*types, *(kind for _, kind in query.binder.columns(query.rows_of(select.node, summed)))]
    if not all(map(PORTABLE.fullmatch, types)):
        raise NotProven


def _is_per_group(finished: Node) -> bool:
    only_sorts = all(modifier["type"] == "ORDER_MODIFIER" for modifier in finished["modifiers"])
    items = finished["select_list"]
    return only_sorts and not (
        finished["where_clause"] or finished["qualify"] or contains(items, "WINDOW") or unnests(items)
    )


def _in_place(query: Query, select: Node, finished: Node, sources: list[Node]) -> Node:
    """Returns the query with `finished` in place of `select`, and no definitions that read the source."""

    def rewrite(node: Node) -> Node | None:
        if node is select:
            return {part: rewritten(value, rewrite) for part, value in finished.items()}
        if "map" in node:
            kept = (
                each for each in node["map"] if not any(each["value"]["query_node"] is one for one in sources)
            )
            return {"map": rewritten(list(kept), rewrite)}
        return None

    result: Node = rewritten(query.root, rewrite)
    return result


def _clauses(select: Node, **changes: object) -> Node:
    return {part: value for part, value in select.items() if part != "cte_map"} | changes
