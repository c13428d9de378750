"""Splitting an aggregation into a part for each batch and a part that finishes the merged totals."""

from dataclasses import replace

from sqlglot import ErrorLevel, exp

from blotter.planner.checks import Binder
from blotter.planner.plans import Plan
from blotter.sql import identifier

# How the partial values of each aggregate merge. An average is carried as a sum and a count.
MERGES: dict[type[exp.Expr], str] = {
    exp.Count: "sum",
    exp.CountIf: "sum",
    exp.Sum: "sum",
    exp.Min: "min",
    exp.Max: "max",
    exp.LogicalAnd: "bool_and",
    exp.LogicalOr: "bool_or",
}
BATCH_CLAUSES = ("from_", "joins", "where", "laterals")


class NoRewrite(Exception):
    """The query's shape is not one that is known to fold or pass."""


def to_sql(tree: exp.Expr) -> str:
    return tree.sql(dialect="duckdb", unsupported_level=ErrorLevel.RAISE, comments=False)


def fold(plan: Plan, tree: exp.Expr, select: exp.Select, binder: Binder, clock_field: str | None) -> Plan:
    """Rewrites `select`, the aggregation inside `tree`, to read `_merged`."""
    if select.args.get("sample") or any(
        part.find(exp.Select, exp.Columns) for part in _after_grouping(select)
    ):
        raise NoRewrite
    expected, own_columns = binder.columns(plan.sql), binder.columns(to_sql(select))
    if len(own_columns) != len(select.expressions):
        raise NoRewrite
    keys = {f"_key{index}": key.copy() for index, key in enumerate(_group_keys(select, binder))}
    batch = _rows_of(select)
    for shown, (name, _) in zip(list(select.expressions), own_columns, strict=True):
        shown.replace(exp.alias_(shown.unalias().copy(), name, quoted=True))

    partials: dict[str, tuple[exp.Expr, str]] = {}
    for aggregate in own_aggregates(select):
        whole = aggregate.parent if isinstance(aggregate.parent, exp.Filter) else aggregate
        whole.replace(_finisher(whole, partials))
    batch.select(*(exp.alias_(key, name) for name, key in keys.items()), copy=False)
    batch.select(*(exp.alias_(partial, name) for name, (partial, _) in partials.items()), copy=False)
    if keys:
        batch.group_by(*(exp.Literal.number(index + 1) for index in range(len(keys))), copy=False)
    _read_merged_groups(select, keys)

    state = dict(binder.columns(to_sql(batch)))
    times = [name for name in keys if state[name] in ("TIMESTAMP", "DATE")]
    clocked = [n for n in times if clock_field and clock_field.lower() in to_sql(keys[n]).lower()]
    whole_result = any(
        select.args.get(clause) for clause in ("limit", "offset", "distinct", "qualify", "where")
    )
    folded = replace(
        plan,
        kind="fold",
        sql=to_sql(tree),
        batch_sql=to_sql(batch),
        keys=list(keys),
        merges={name: merge for name, (_, merge) in partials.items()},
        per_group=select is tree and not whole_result and not select.find(exp.Window),
        window=next(iter(clocked or times), None),
        columns=[],
    )
    merged = f"WITH _merged AS ({folded.merge_sql(f'({folded.batch_sql})')}) "
    if binder.columns(merged + folded.sql) != expected:
        raise NoRewrite
    # A star binds only where nothing aggregates, which exposes aggregates that SQLGlot does not know.
    binder.columns(merged + to_sql(select.select("*").order_by("1", append=False)))
    return folded


def own_aggregates(select: exp.Select) -> list[exp.Expr]:
    """The aggregates over this SELECT's groups, without window functions and those of subqueries."""
    return [
        aggregate
        for part in _after_grouping(select)
        for aggregate in part.find_all(exp.AggFunc)
        if aggregate.parent_select is select and not _is_window_function(aggregate)
    ]


def group_columns(tree: exp.Expr, names: list[str], binder: Binder) -> list[str]:
    """The result's columns that identify a row, where it shows every key that it groups by."""
    if not isinstance(tree, exp.Select) or tree.args.get("with_") or len(names) != len(tree.expressions):
        return []
    shown = [_normal(column.unalias()) for column in tree.expressions]
    keys = [_normal(key) for key in _group_keys(tree, binder)]
    return [names[shown.index(key)] for key in keys] if all(key in shown for key in keys) else []


def _group_keys(select: exp.Select, binder: Binder) -> list[exp.Expr]:
    """What the SELECT groups by, with ALL, positions and aliases spelled out."""
    group = select.args.get("group")
    if not group:
        return []
    if group.find(exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple):
        raise NoRewrite
    shown = [column.unalias() for column in select.expressions]
    if group.args.get("all"):
        keys = [column for column in shown if column.find(exp.Column) and not column.find(exp.AggFunc)]
    else:
        inputs = {
            name.lower() for name, _ in binder.columns(to_sql(_rows_of(select, where=False).select("*")))
        }
        aliases = {column.alias.lower(): column.unalias() for column in select.expressions if column.alias}
        keys = []
        for key in group.expressions:
            if key.is_int:
                key = shown[int(key.name) - 1]
            elif isinstance(key, exp.Column) and not key.table and key.name.lower() not in inputs:
                key = aliases.get(key.name.lower(), key)
            keys.append(key)
    if any(key.find(exp.Explode, exp.Unnest, exp.Window, exp.Star) for key in keys):
        raise NoRewrite
    return keys


def _finisher(whole: exp.Expr, partials: dict[str, tuple[exp.Expr, str]]) -> exp.Expr:
    """Adds the partial values that an aggregate needs, and returns what stands for it once merged."""
    aggregate = whole.this if isinstance(whole, exp.Filter) else whole
    if aggregate.find(exp.Distinct, exp.Order) or len(list(aggregate.iter_expressions())) > 1:
        raise NoRewrite

    def carry(function: exp.Expr) -> exp.Column:
        if type(function) not in MERGES:
            raise NoRewrite
        name = f"_part{len(partials)}"
        filtered = whole is not aggregate
        partial = exp.Filter(this=function, expression=whole.expression.copy()) if filtered else function
        partials[name] = (partial, MERGES[type(function)])
        return exp.column(name)

    if isinstance(aggregate, exp.Avg):
        total, count = (
            carry(exp.Sum(this=aggregate.this.copy())),
            carry(exp.Count(this=aggregate.this.copy())),
        )
        return exp.paren(exp.Div(this=total, expression=count))
    if isinstance(aggregate, exp.Count):
        return exp.cast(exp.func("coalesce", carry(aggregate.copy()), "0"), "bigint")
    return carry(aggregate.copy())


def _read_merged_groups(select: exp.Select, keys: dict[str, exp.Expr]) -> None:
    """Keys that are plain columns keep their names, so DuckDB chooses between them and aliases as before."""
    by_expression = {_normal(key): name for name, key in keys.items()}

    def is_key(node: exp.Expr) -> bool:
        return not isinstance(node, exp.Ordered) and _normal(node) in by_expression

    for node in [node for part in _after_grouping(select) for node in part.walk(prune=is_key)]:
        is_bare = isinstance(node, exp.Column) and not node.table
        if is_key(node) and node.find(exp.Column) and not is_bare:
            node.replace(exp.column(by_expression[_normal(node)]))
    names = "".join(
        f", {name} AS {identifier(key.name)}" for name, key in keys.items() if isinstance(key, exp.Column)
    )
    having = select.args.get("having")
    for clause in (*BATCH_CLAUSES, "group", "having"):
        select.set(clause, None)
    select.from_(f"(SELECT *{names} FROM _merged) AS _groups", dialect="duckdb", copy=False)
    if having:
        select.where(having.this, copy=False)


def _rows_of(select: exp.Select, *, where: bool = True) -> exp.Select:
    """The rows that the SELECT groups, with no columns chosen yet."""
    whole = select.copy()
    return exp.Select(
        **{clause: whole.args.get(clause) for clause in BATCH_CLAUSES if where or clause != "where"}
    )


def _after_grouping(select: exp.Select) -> list[exp.Expr]:
    clauses = (select.args.get(clause) for clause in ("having", "qualify", "order", "distinct"))
    return [*select.expressions, *(select.args.get("windows") or ()), *filter(None, clauses)]


def _is_window_function(aggregate: exp.Expr) -> bool:
    node = aggregate
    while node.arg_key == "this" and isinstance(node.parent, exp.Filter | exp.IgnoreNulls | exp.RespectNulls):
        node = node.parent
    return node.arg_key == "this" and isinstance(node.parent, exp.Window)


def _normal(node: exp.Expr) -> str:
    return node.sql(dialect="duckdb", normalize=True, comments=False)
