"""The plan's row-by-row expressions."""

from collections.abc import Sequence

from blotter.engines.spark.translation.delegates import Delegate, delegated
from blotter.engines.spark.translation.rules import DELEGATED, find_rule, is_known, refusal
from blotter.engines.spark.translation.values import (
    INTEGERS,
    Node,
    Refused,
    Value,
    computed,
    planned_constant,
    type_name,
    typed,
)

COMPARISONS = {
    "COMPARE_EQUAL": "{} = {}",
    "COMPARE_NOTEQUAL": "{} <> {}",
    "COMPARE_LESSTHAN": "{} < {}",
    "COMPARE_GREATERTHAN": "{} > {}",
    "COMPARE_LESSTHANOREQUALTO": "{} <= {}",
    "COMPARE_GREATERTHANOREQUALTO": "{} >= {}",
    "COMPARE_NOT_DISTINCT_FROM": "{} <=> {}",
    "COMPARE_DISTINCT_FROM": "NOT ({} <=> {})",
}
CONDITIONS = COMPARISONS | {
    "OPERATOR_NOT": "NOT {}",
    "OPERATOR_IS_NULL": "{} IS NULL",
    "OPERATOR_IS_NOT_NULL": "{} IS NOT NULL",
}
SYNONYMS = {
    "ceiling": "ceil",
    "mean": "avg",
    "min_by": "arg_min",
    "max_by": "arg_max",
    "rank_dense": "dense_rank",
}


def function_name(node: Node) -> str:
    name = node["qname"]["path"][-1] if "qname" in node else node["type"].removeprefix("WINDOW_").lower()
    return SYNONYMS.get(name, name)


class Expressions:
    """Translates the expressions of one query, and notes the rules and delegates that they use."""

    def __init__(self) -> None:
        self.delegates: list[Delegate] = []
        self.rules: set[str] = set()

    def value(self, node: Node, columns: Sequence[Value]) -> Value:
        kind = node["type"]
        if kind == "BOUND_REF":
            return columns[node.get("index", 0)]
        if kind == "VALUE_CONSTANT":
            return planned_constant(node["value"])
        if kind == "CASE_EXPR":
            branches = (
                f"WHEN {self.value(check['when_expr'], columns).sql} "
                f"THEN {self.value(check['then_expr'], columns).sql}"
                for check in node["case_checks"]
            )
            otherwise = self.value(node["else_expr"], columns).sql
            return Value(f"CASE {' '.join(branches)} ELSE {otherwise} END", type_name(node["return_type"]))
        if kind == "BOUND_FUNCTION":
            return self._call(node, columns)
        arguments = self.values(node.get("children", ()), columns)
        if kind == "OPERATOR_CAST":
            return self._cast(arguments[0], type_name(node["return_type"]), node["function_data"]["try_cast"])
        spelled = [each.sql for each in arguments]
        if kind == "OPERATOR_COALESCE":
            return Value(f"coalesce({', '.join(spelled)})", type_name(node["return_type"]))
        if kind in CONDITIONS:
            return Value(f"({CONDITIONS[kind].format(*spelled)})", "BOOLEAN")
        if kind in ("CONJUNCTION_AND", "CONJUNCTION_OR"):
            return Value(f"({(' AND ' if kind.endswith('AND') else ' OR ').join(spelled)})", "BOOLEAN")
        if kind in ("COMPARE_IN", "COMPARE_NOT_IN"):
            negation = "NOT " * (kind == "COMPARE_NOT_IN")
            return Value(f"({spelled[0]} {negation}IN ({', '.join(spelled[1:])}))", "BOOLEAN")
        raise Refused(kind.partition("_")[2].replace("_", " ") or kind)

    def values(self, nodes: Sequence[Node], columns: Sequence[Value]) -> list[Value]:
        return [self.value(node, columns) for node in nodes]

    def order(self, orders: Sequence[Node], columns: Sequence[Value]) -> str:
        """Returns an ORDER BY clause, or no text if there is nothing to order by."""
        terms = (
            f"{self.value(each['expression'], columns).sql} "
            f"{'DESC' if each['type'] == 'DESCENDING' else 'ASC'} {each['null_order'].replace('_', ' ')}"
            for each in orders
        )
        return f"ORDER BY {', '.join(terms)}" if orders else ""

    def call(self, name: str, arguments: list[Value], result: str) -> Value:
        if rule := find_rule("scalars", name, arguments):
            self.rules.add(rule.signature)
            return typed(rule.fill(arguments), result)
        if name not in DELEGATED:
            raise refusal(name, arguments)
        self.rules.add(name)
        template = f'"{name}"({", ".join("{}" for _ in arguments)})'
        if name == "strptime":
            return self._strict(template, arguments, result, "does not match the format of strptime()")
        return self._delegate(template, arguments, result)

    def _call(self, node: Node, columns: Sequence[Value]) -> Value:
        name = function_name(node)
        if not is_known(name):  # before its arguments, whose types would be a poorer name for the trouble
            raise refusal(name, [])
        return self.call(name, self.values(node.get("children", ()), columns), type_name(node["return_type"]))

    def _cast(self, value: Value, target: str, is_try: bool) -> Value:
        source, template = value.type, f"{'TRY_' * is_try}CAST({{}} AS {target})"
        if source == target:
            return value
        if value.duckdb:
            return computed(template.format(value.duckdb), target)
        if _spark_agrees(source, target) and not is_try:
            return typed(value.sql, target)
        if source == "DOUBLE" and target in INTEGERS and not is_try:
            return typed(f"rint({value.sql})", target)
        if is_try:
            return self._delegate(template, [value], target)
        return self._strict(template, [value], target, f"cannot be cast to {target}")

    def _delegate(self, template: str, arguments: list[Value], result: str) -> Value:
        delegate, value = delegated(template, arguments, result)
        self.delegates.append(delegate)
        return value

    def _strict(self, template: str, arguments: list[Value], result: str, complaint: str) -> Value:
        """Translates a conversion that can fail.

        Spark calls a delegate even for rows that a CASE guards, so the failure is raised outside it.
        """
        tried = self._delegate(f"TRY({template})", arguments, result).sql
        given = " AND ".join(f"{each.sql} IS NOT NULL" for each in arguments)
        failure = f"raise_error('The value ' || CAST({arguments[0].sql} AS STRING) || ' {complaint}.')"
        return Value(f"IF({given} AND {tried} IS NULL, {failure}, {tried})", result)


def _spark_agrees(source: str, target: str) -> bool:
    is_wide = target in ("HUGEINT", "DOUBLE") or (target.startswith("DECIMAL") and target.endswith(")"))
    if source in (*INTEGERS, "HUGEINT"):
        return is_wide or target in (*INTEGERS, "VARCHAR")
    if source.startswith("DECIMAL") and source.endswith(")"):
        return is_wide
    return source == "NULL" or (source, target) in {
        *(("BOOLEAN", other) for other in (*INTEGERS, "VARCHAR")),
        ("DATE", "TIMESTAMP"),
        ("TIMESTAMP", "DATE"),
    }
