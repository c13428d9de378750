"""The plan's operators, each as a SELECT around those below it."""

from collections.abc import Callable, Mapping
from itertools import count
from typing import Any

from blotter.engines.spark.translation.aggregates import aggregate, windowed
from blotter.engines.spark.translation.expressions import Expressions, function_name
from blotter.engines.spark.translation.joins import join
from blotter.engines.spark.translation.relations import Relation, Selector
from blotter.engines.spark.translation.values import Node, Refused, Value, planned_constant, type_name, typed

# The user's words for what the plan calls otherwise.
REFUSED = {"RECURSIVE_CTE": "WITH RECURSIVE", "DELIM_JOIN": "a subquery tied to its query in this way"}
NO_INDEX = 2**64 - 1


class Plans:
    def __init__(self, expressions: Expressions, views: Mapping[str, str]) -> None:
        self._expressions = expressions
        self._views = views
        self._select = Selector(count())
        self._common: dict[int, Relation] = {}

    def relation(self, node: Node) -> Relation:
        kind = node["type"].removeprefix("LOGICAL_")
        children = node.get("children", [])
        if kind == "MATERIALIZED_CTE":
            self._common[node["table_index"]] = self.relation(children[0])
            return self.relation(children[1])
        steps: dict[str, Callable[..., Relation]] = {
            "GET": self._get,
            "CTE_REF": self._common_table,
            "DUMMY_SCAN": lambda _: self._select([Value("0", "INTEGER")]),
            "EMPTY_RESULT": self._nothing,
            "EXPRESSION_GET": self._values,
            "PROJECTION": self._project,
            "FILTER": self._filter,
            "AGGREGATE_AND_GROUP_BY": self._aggregate,
            "WINDOW": self._window,
            "UNNEST": self._unnest,
            "DISTINCT": self._distinct,
            "ORDER_BY": self._order,
            "LIMIT": self._limit,
            "CROSS_PRODUCT": self._cross,
            **dict.fromkeys(("COMPARISON_JOIN", "ANY_JOIN"), self._join),
            **dict.fromkeys(("UNION", "EXCEPT", "INTERSECT"), self._combine),
        }
        if kind not in steps:
            raise Refused(REFUSED.get(kind, kind.replace("_", " ")))
        if kind == "GET":
            children = [_by_position(child) for child in children]
        return steps[kind](node, *map(self.relation, children))

    def _get(self, node: Node, below: Relation | None = None) -> Relation:
        name = function_name(node)
        if name == "seq_scan":
            kinds = node["returned_types"]
            indexes = (each.get("index", 0) for each in node["column_indexes"])
            columns = [
                Value(f"f{index}", type_name(kinds[index])) if index < len(kinds) else Value("0", "BIGINT")
                for index in indexes
            ]
            return self._select(columns, self._views[node["function_data"]["table"].lower()])
        if name not in ("unnest", "range", "generate_series") or len(node["returned_types"]) != 1:
            raise Refused(f"{name}() as a table, in this form")
        carried = [below.columns[index] for index in node.get("projected_input", ())] if below else []
        given = (
            below.columns[: len(node["input_table_types"])]
            if below
            else [planned_constant(each) for each in node["parameters"]]
        )
        kind = f"{type_name(node['returned_types'][0])}[]"
        items = given[0] if name == "unnest" else self._expressions.call(name, given, kind)
        rows = self._explode(items, below or self._select([]))
        return self._select([rows.columns[-1], *carried], rows.source)

    def _common_table(self, node: Node) -> Relation:
        table = self._common[node["cte_index"]]
        return self._select(table.columns, table.source)

    def _nothing(self, node: Node) -> Relation:
        return self._select([typed("NULL", type_name(kind)) for kind in node["return_types"]], "range(0)")

    def _values(self, node: Node, below: Relation) -> Relation:
        rows = [self._select(self._expressions.values(row, ())) for row in node["expressions"]]
        return Relation(" UNION ALL ".join(row.sql for row in rows), rows[0].columns)

    def _project(self, node: Node, below: Relation) -> Relation:
        return self._select(self._expressions.values(node["expressions"], below.columns), below.source)

    def _filter(self, node: Node, below: Relation) -> Relation:
        conditions = self._expressions.values(node["expressions"], below.columns)
        shown = [below.columns[index] for index in node.get("projection_map") or range(len(below.columns))]
        return self._select(shown, below.source, f"WHERE {' AND '.join(each.sql for each in conditions)}")

    def _aggregate(self, node: Node, below: Relation) -> Relation:
        width = len(below.columns)
        keyed = self._select(
            [*below.columns, *self._expressions.values(node.get("groups", ()), below.columns)], below.source
        )
        keys = keyed.columns[width:]
        calls = node.get("expressions", ())
        if node["groupings_index"] == NO_INDEX:  # DuckDB's own step, which takes a subquery's only row
            calls = [
                each | {"qname": {"path": ["min"]}} if function_name(each) == "first" else each
                for each in calls
            ]
        totals = [aggregate(self._expressions, each, keyed.columns) for each in calls]
        # A query for each set, because Spark's own GROUPING SETS lose the grand total of no rows.
        parts = []
        for chosen in node.get("grouping_sets") or [range(len(keys))]:
            shown = [key if index in chosen else typed("NULL", key.type) for index, key in enumerate(keys)]
            levels = [
                typed(str(int("".join("01"[index not in chosen] for index in indexes), 2)), "BIGINT")
                for indexes in node.get("grouping_functions", ())
            ]
            listed = ", ".join(keys[index].sql for index in chosen)
            # The count makes it an aggregation even with no key and no other aggregate.
            values = [*shown, *totals, *levels, Value("count(*)", "BIGINT")]
            parts.append(self._select(values, keyed.source, listed and f"GROUP BY {listed}"))
        return self._select(parts[0].columns[:-1], f"({' UNION ALL '.join(part.sql for part in parts)})")

    def _window(self, node: Node, below: Relation) -> Relation:
        added = (windowed(self._expressions, each, below.columns) for each in node["expressions"])
        return self._select([*below.columns, *added], below.source)

    def _unnest(self, node: Node, below: Relation) -> Relation:
        if len(node["expressions"]) > 1:
            raise Refused("several unnest() side by side")
        return self._explode(self._expressions.value(node["expressions"][0]["child"], below.columns), below)

    def _explode(self, items: Value, below: Relation) -> Relation:
        item = Value(self._select.name(), items.type.removesuffix("[]"))
        sql = f"SELECT *, explode({items.sql}) AS {item.sql} FROM {below.source}"
        return Relation(sql, [*below.columns, item])

    def _distinct(self, node: Node, below: Relation) -> Relation:
        keys = self._expressions.values(node["distinct_targets"], below.columns)
        if set(keys) == set(below.columns):
            return Relation(f"SELECT DISTINCT * FROM {below.source}", below.columns)
        order = self._expressions.order(node.get("order_by", {}).get("orders", ()), below.columns)
        if not order and node["distinct_type"] == "DISTINCT_ON":
            raise Refused("DISTINCT ON without ORDER BY")
        window = f"PARTITION BY {', '.join(key.sql for key in keys)} {order or 'ORDER BY 1'}"
        ranked = self._select(
            [*below.columns, Value(f"row_number() OVER ({window})", "BIGINT")], below.source
        )
        return self._select(ranked.columns[:-1], ranked.source, f"WHERE {ranked.columns[-1].sql} = 1")

    def _order(self, node: Node, below: Relation) -> Relation:
        shown = [below.columns[index] for index in node.get("projections") or range(len(below.columns))]
        return self._select(shown, below.source, self._expressions.order(node["orders"], below.columns))

    def _limit(self, node: Node, below: Relation) -> Relation:
        clauses = []
        for word in ("limit", "offset"):
            bound = node[f"{word}_val"]
            if bound["type"] == "CONSTANT_VALUE":
                clauses.append(f"{word.upper()} {min(bound.get('constant_integer', 0), 2**30 - 1)}")
            elif bound["type"] != "UNSET":
                raise Refused(f"a {word.upper()} that is not a constant number of rows")
        return Relation(f"SELECT * FROM {below.source} {' '.join(clauses)}", below.columns)

    def _cross(self, node: Node, left: Relation, right: Relation) -> Relation:
        return self._select([*left.columns, *right.columns], f"{left.source} CROSS JOIN {right.source}")

    def _join(self, node: Node, left: Relation, right: Relation) -> Relation:
        return join(node, left, right, self._expressions, self._select)

    def _combine(self, node: Node, *parts: Relation) -> Relation:
        word = node["type"].removeprefix("LOGICAL_") + (" ALL" if node.get("setop_all", True) else "")
        return Relation(f" {word} ".join(part.source for part in parts), parts[0].columns)


def _by_position(node: Node) -> Node:
    """Below a table function, the plan refers to a column by its table and not by its place."""
    below = (node.get("children") or [{}])[0]

    def placed(part: Any) -> Any:
        if isinstance(part, list):
            return [placed(each) for each in part]
        if not isinstance(part, dict):
            return part
        if part.get("type") != "BOUND_COLUMN_REF":
            return {name: placed(each) for name, each in part.items()}
        if below.get("type") != "LOGICAL_CTE_REF" or part["binding"]["table_index"] != below["table_index"]:
            raise Refused("a subquery inside a table function")
        return {"type": "BOUND_REF", "index": part["binding"].get("column_index", 0)}

    return node | {"expressions": placed(node.get("expressions", []))}
