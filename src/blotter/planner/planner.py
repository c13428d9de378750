"""Choosing a stream plan for each result.

Keeping the records is always right. Folding and passing are rewrites, taken only where the query has
a shape known to allow them and DuckDB confirms that the rewritten query gives the same columns.
"""

from collections.abc import Collection
from dataclasses import replace

import duckdb
import pyarrow as pa
import sqlglot
from sqlglot import exp

from blotter.jobs.job import Job
from blotter.jobs.source import POSITION
from blotter.planner.checks import Binder, columns_used
from blotter.planner.folding import NoRewrite, fold, group_columns, own_aggregates, to_sql
from blotter.planner.plans import Plan
from blotter.sql import identifier

ROW_WISE_CLAUSES = {"expressions", "from_", "joins", "where", "laterals"}


def plan_results(job: Job, binder: Binder, kept: Collection[str] = ()) -> list[Plan]:
    """`kept` names the results whose rows must stay in the store, even if they could pass."""
    plans = []
    for name, query in job.results.items():
        plan = Plan(name, "keep", query, columns=columns_used(query, "events", job.source.schema.names))
        try:
            tree = sqlglot.parse_one(query, dialect="duckdb")
            plan = replace(
                plan, group=group_columns(tree, [column for column, _ in binder.columns(query)], binder)
            )
            if not job.source.key:
                rewritten = _rewrite(plan, _inline_common_tables(tree), binder, job.clock_field)
                plan = plan if rewritten.kind == "pass" and name in kept else rewritten
        except (NoRewrite, sqlglot.errors.SqlglotError, duckdb.Error):
            pass
        plans.append(plan)
    return plans


def _rewrite(plan: Plan, tree: exp.Expr, binder: Binder, clock_field: str | None) -> Plan:
    """Climbs from `events` through row-by-row steps, to the first aggregation or to the top."""
    readers = [table for table in tree.find_all(exp.Table) if table.name.lower() == "events"]
    if len(readers) != 1:
        raise NoRewrite
    steps: list[exp.Select] = []
    relation: exp.Expr = readers[0]
    while True:
        select = _select_driven_by(relation)
        if select.args.get("group") or own_aggregates(select):
            return fold(plan, tree, select, binder, clock_field)
        if not _is_row_wise(select, binder):
            raise NoRewrite
        steps.append(select)
        if select is tree:
            return _pass(plan, steps, binder)
        if not isinstance(select.parent, exp.Subquery):
            raise NoRewrite
        relation = select.parent


def _select_driven_by(relation: exp.Expr) -> exp.Select:
    """The SELECT around a relation, if it treats each of the relation's rows on its own."""
    clause = relation.parent
    inner_join = isinstance(clause, exp.Join) and not clause.side and clause.kind in ("", "INNER", "CROSS")
    if relation.arg_key != "this" or relation.args.get("pivots") or relation.args.get("joins"):
        raise NoRewrite
    if not (isinstance(clause, exp.From) or (inner_join and clause and not clause.args.get("method"))):
        raise NoRewrite
    select = clause.parent if clause else None
    if not isinstance(select, exp.Select):
        raise NoRewrite
    for join in select.args.get("joins") or ():
        if join.side in ("RIGHT", "FULL") or join.method == "POSITIONAL" or join.args.get("pivots"):
            raise NoRewrite
    return select


def _is_row_wise(select: exp.Select, binder: Binder) -> bool:
    if {clause for clause, value in select.args.items() if value} - ROW_WISE_CLAUSES:
        return False
    # A star binds only where nothing aggregates, which exposes aggregates that SQLGlot does not know.
    return not select.find(exp.Window) and binder.binds(to_sql(select.select("*")))


def _pass(plan: Plan, steps: list[exp.Select], binder: Binder) -> Plan:
    """Carries each record's position up through the query, to order the rows and key them."""
    expected = binder.columns(plan.sql)
    positioned = Binder({**binder.schemas, "events": pa.unify_schemas([binder.schemas["events"], POSITION])})
    for select in steps:
        present = {name for name, _ in positioned.columns(to_sql(select))}
        select.select(*(name for name in POSITION.names if name not in present), copy=False)
    found = [column for column in positioned.columns(to_sql(steps[-1])) if column[0] not in POSITION.names]
    if [kind for _, kind in found] != [kind for _, kind in expected]:
        raise NoRewrite
    renamed = (
        f"{identifier(ours)} AS {identifier(theirs)}"
        for (ours, _), (theirs, _) in zip(found, expected, strict=True)
    )
    batch_sql = f"SELECT {', '.join(renamed)}, _partition, _offset FROM ({to_sql(steps[-1])})"
    positioned.columns(batch_sql)
    return replace(plan, kind="pass", batch_sql=batch_sql, columns=[])


def _inline_common_tables(tree: exp.Expr) -> exp.Expr:
    """Turns WITH into subqueries, so that the way from `events` to the result is one chain."""
    clause = tree.args.get("with_")
    if len(list(tree.find_all(exp.With))) > bool(clause) or (clause and clause.args.get("recursive")):
        raise NoRewrite
    while clause and clause.expressions:
        definition = clause.expressions[0].pop()
        for table in list(tree.find_all(exp.Table)):
            if table.name.lower() == definition.alias.lower():
                if table.args.get("pivots") or table.args.get("joins") or table.alias_column_names:
                    raise NoRewrite
                alias = definition.args["alias"].copy()
                alias.set("this", exp.to_identifier(table.alias_or_name))
                table.replace(exp.Subquery(this=definition.this.copy(), alias=alias))
    tree.set("with_", None)
    return tree
