"""Aggregates, and functions over windows."""

from collections.abc import Sequence
from dataclasses import replace

from blotter.engines.spark.translation.expressions import Expressions, function_name
from blotter.engines.spark.translation.rules import find_rule, refusal
from blotter.engines.spark.translation.values import Node, Refused, Value, constant, type_name, typed


def aggregate(expressions: Expressions, node: Node, columns: Sequence[Value], over: str = "") -> Value:
    name, arguments = function_name(node), expressions.values(node.get("children", ()), columns)
    if name == "count_star" or (name == "count" and not arguments):
        name, arguments = "count", [constant(1, "INTEGER")]
    rule = find_rule("aggregates", name, arguments)
    if rule is None:
        raise refusal(name, arguments)
    if condition := node.get("filter") or node.get("filters"):
        chosen = f"IF({expressions.value(condition, columns).sql}, {arguments[0].sql}, NULL)"
        arguments[0] = Value(chosen, arguments[0].type)
    orders = node.get("order_bys", {}).get("orders", ())
    is_distinct = node.get("aggregate_type") == "DISTINCT" or node.get("distinct")
    if "{in_order}" in rule.template and (over or not orders):
        raise Refused(f"{name}() over a window" if over else f"{name}() without ORDER BY")
    if is_distinct and over:
        raise Refused(f"{name}(DISTINCT …) over a window")
    if name.startswith("quantile") and (node["function_data"].get("desc") or arguments[1].constant < 0):
        raise Refused(f"{name}() in descending order")
    expressions.rules.add(rule.signature)
    distinct = "DISTINCT " if is_distinct else ""
    keys = expressions.values([each["expression"] for each in orders], columns)
    in_order = _sorted_list(distinct, arguments[0], keys, orders)
    spelled = rule.fill(arguments, distinct=distinct, over=over, in_order=in_order)
    return typed(spelled, type_name(node["return_type"]))


def windowed(expressions: Expressions, node: Node, columns: Sequence[Value]) -> Value:
    name = function_name(node)
    if node["exclude_clause"] != "NO_OTHER":
        raise Refused("EXCLUDE in a window")
    if node.get("arg_orders"):
        raise Refused(f"{name}(… ORDER BY …) over a window")
    partitions = ", ".join(each.sql for each in expressions.values(node.get("partitions", ()), columns))
    order = expressions.order(node.get("orders", ()), columns)
    window = f"{'PARTITION BY ' + partitions if partitions else ''} {order}"
    if node["type"] == "WINDOW_AGGREGATE":
        return aggregate(expressions, node, columns, _framed(expressions, node, columns, window))
    arguments = expressions.values(node.get("children", ()), columns)
    rule = find_rule("windows", name, arguments)
    if rule is None:
        raise refusal(name, arguments)
    if not order:
        raise Refused(f"{name}() without ORDER BY in its window")
    if name in ("lag", "lead") and len(arguments) > 1:
        arguments[1] = replace(arguments[1], spark=str(_whole(arguments[1], f"the offset of {name}()")))
    if name == "ntile":
        _whole(arguments[0], "the argument of ntile()")
    expressions.rules.add(rule.signature)
    frame = _framed(expressions, node, columns, window) if "{frame}" in rule.template else ""
    nulls = " IGNORE NULLS" if node.get("ignore_nulls") else ""
    spelled = rule.fill(arguments, over=f" OVER ({window})", frame=frame, nulls=nulls)
    return typed(spelled, type_name(node["return_type"]))


def _sorted_list(distinct: str, item: Value, keys: list[Value], orders: Sequence[Node]) -> str:
    """Builds a sorted list. Spark's own listagg breaks its optimizer beside two DISTINCT aggregates (4.3)."""
    fields = "".join(f", {key.sql} AS k{index}" for index, key in enumerate(keys))
    branches = ""
    for index, order in enumerate(orders):
        a, b = f"a.k{index}", f"b.k{index}"
        null, less = (
            (1 if "LAST" in order["null_order"] else -1),
            (1 if order["type"] == "DESCENDING" else -1),
        )
        branches += f" WHEN {a} IS NULL AND {b} IS NOT NULL THEN {null} WHEN {a} < {b} THEN {less}"
        branches += f" WHEN {b} IS NULL AND {a} IS NOT NULL THEN {-null} WHEN {b} < {a} THEN {-less}"
    rows = f"collect_list({distinct}struct({item.sql} AS item{fields}))"
    return f"array_sort({rows}, (a, b) -> CASE{branches} ELSE 0 END).item"


def _framed(expressions: Expressions, node: Node, columns: Sequence[Value], window: str) -> str:
    units = {node[side].rpartition("_")[2] for side in ("start", "end")}
    if "GROUPS" in units:
        raise Refused("GROUPS in a window")
    unit = "ROWS" if "ROWS" in units else "RANGE"
    if not node.get("orders"):
        if unit == "ROWS":
            raise Refused("ROWS in a window without ORDER BY")
        return f" OVER ({window})"
    bounds = []
    for side in ("start", "end"):
        if not node[side].startswith("EXPR"):
            bounds.append(" ".join(node[side].split("_")[:2]))
            continue
        offset = node[f"{side}_expr"]
        if unit == "RANGE":  # the plan has the ordering term plus or minus the distance
            while offset["type"] == "OPERATOR_CAST":
                offset = offset["children"][0]
            offset = offset["children"][1]
        bounds.append(f"{_distance(expressions.value(offset, columns), node)} {node[side].split('_')[1]}")
    return f" OVER ({window} {unit} BETWEEN {bounds[0]} AND {bounds[1]})"


def _distance(distance: Value, node: Node) -> str:
    if not distance.is_a("width"):
        return str(_whole(distance, "the bound of a window"))
    if node["orders"][0]["expression"]["return_type"]["id"] != "TIMESTAMP":
        raise Refused("RANGE with an interval over a DATE (cast it to TIMESTAMP)")
    return f"INTERVAL {distance.constant.days} DAYS {distance.constant.nanoseconds // 1000} MICROSECONDS"


def _whole(value: Value, title: str) -> int:
    if value.type == "INTERVAL" or value.constant is None or value.constant % 1 or value.constant < 0:
        raise Refused(f"something other than a constant whole number as {title}")
    return int(value.constant)
