"""Joins, also those that DuckDB makes out of subqueries."""

from collections.abc import Sequence

from blotter.engines.spark.translation.expressions import COMPARISONS, Expressions
from blotter.engines.spark.translation.relations import Relation, Selector
from blotter.engines.spark.translation.values import Node, Refused, Value

KINDS = {
    "INNER": "INNER",
    "LEFT": "LEFT",
    "RIGHT": "RIGHT",
    "FULL": "FULL",
    "OUTER": "FULL",
    "SINGLE": "LEFT",
}
FILTERS = {"SEMI": "LEFT SEMI", "ANTI": "LEFT ANTI"}
EQUALITIES = {"COMPARE_EQUAL", "COMPARE_NOT_DISTINCT_FROM"}
MANY_ROWS = "raise_error('More than one row returned by a subquery used as an expression.')"


def join(node: Node, left: Relation, right: Relation, expressions: Expressions, select: Selector) -> Relation:
    kind = node["join_type"]
    conditions = node.get("conditions", ())
    compared = [each for each in conditions if each["comparison"] != "INVALID"]
    others = [each["left"] for each in conditions if each not in compared]
    others += [node["condition"]] if "condition" in node else []
    comparisons = [each["comparison"] for each in compared]
    ours = expressions.values([each["left"] for each in compared], left.columns)
    theirs = expressions.values([each["right"] for each in compared], right.columns)
    shown = _chosen(left.columns, node.get("left_projection_map"))
    if kind in ("MARK", "SINGLE") and (others or not EQUALITIES.issuperset(comparisons)):
        raise Refused("a subquery compared with ANY or ALL, or tied to its query by other than =")
    if kind == "MARK":
        return _mark(left, right, shown, ours, theirs, comparisons, select)
    if kind not in KINDS | FILTERS:
        raise Refused(f"a {kind} join")
    # Spark cannot call a delegate while it joins, so each side works out its own keys first.
    width, more = len(left.columns), []
    if kind == "SINGLE":
        more = [
            Value(f"count(*) OVER (PARTITION BY {', '.join(each.sql for each in theirs) or '1'})", "BIGINT")
        ]
    right_width = len(right.columns)
    left, right = (
        select([*left.columns, *ours], left.source),
        select([*right.columns, *theirs, *more], right.source),
    )
    both = [*left.columns[:width], *right.columns[:right_width]]
    terms = _matching(comparisons, left.columns[width:], right.columns[right_width:])
    terms += [each.sql for each in expressions.values(others, both)]
    shown = _chosen(both[:width], node.get("left_projection_map"))
    if kind in KINDS:
        shown += _chosen(both[width:], node.get("right_projection_map"))
    source = f"{left.source} {(KINDS | FILTERS)[kind]} JOIN {right.source} ON {' AND '.join(terms) or 'true'}"
    return select(shown, source, f"WHERE IF({right.columns[-1].sql} > 1, {MANY_ROWS}, true)" if more else "")


def _mark(
    left: Relation,
    right: Relation,
    shown: list[Value],
    ours: list[Value],
    theirs: list[Value],
    comparisons: list[str],
    select: Selector,
) -> Relation:
    """Adds whether each row has a match. Spark's own IN gives false where a NULL should make it unknown."""
    keys = select(theirs, right.source)
    found = select([*keys.columns, Value("true", "BOOLEAN")], f"(SELECT DISTINCT * FROM {keys.source})")
    condition = " AND ".join(_matching(comparisons, ours, found.columns)) or "true"
    source = f"{left.source} LEFT JOIN {found.source} ON {condition}"
    otherwise = "false"
    if comparisons == ["COMPARE_EQUAL"]:
        counts = [Value("count(*)", "BIGINT"), Value(f"count({keys.columns[0].sql})", "BIGINT")]
        sizes = select(counts, keys.source)
        rows, known = (column.sql for column in sizes.columns)
        source += f" CROSS JOIN {sizes.source}"
        otherwise = f"IF({rows} > 0 AND ({ours[0].sql} IS NULL OR {known} < {rows}), NULL, false)"
    elif "COMPARE_EQUAL" in comparisons:
        raise Refused("IN with a subquery that is tied to its query or has several columns (use EXISTS)")
    return select([*shown, Value(f"coalesce({found.columns[-1].sql}, {otherwise})", "BOOLEAN")], source)


def _matching(comparisons: list[str], ours: Sequence[Value], theirs: Sequence[Value]) -> list[str]:
    return [
        f"({COMPARISONS[comparison].format(one.sql, other.sql)})"
        for comparison, one, other in zip(comparisons, ours, theirs, strict=False)
    ]


def _chosen(columns: list[Value], indexes: list[int] | None) -> list[Value]:
    return [columns[index] for index in indexes] if indexes else list(columns)
