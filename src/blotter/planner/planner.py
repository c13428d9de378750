"""Choosing a stream's plan for a result.

Keeping the records is always right. Folding and passing are rewrites, taken only where they are proven.
"""

import duckdb

from blotter.jobs.source import EVENTS
from blotter.planner.folding import plan_fold
from blotter.planner.passing import plan_pass
from blotter.planner.plans import Keep, Plan
from blotter.planner.query import Query
from blotter.planner.selects import Select
from blotter.planner.syntax import Node, NotProven


def plan_query(query: Query) -> Plan:
    """Returns the cheapest plan for a source whose records are only ever added."""
    try:
        return _rewrite(query)
    except (NotProven, duckdb.Error, RecursionError):
        return Keep()


def _rewrite(query: Query) -> Plan:
    """Climbs from the source through row-by-row steps, to the first aggregation or to the top."""
    if any(node.get("type") == "RECURSIVE_CTE_NODE" for node in query.nodes):
        raise NotProven
    below: list[Node] = []
    for step in query.steps(EVENTS):
        select = Select(query, step.select)
        if select.is_grouped:
            return plan_fold(select, below)
        if not select.is_row_wise:
            raise NotProven
        below.append(step.select)
    return plan_pass(query)
