"""Rewriting a row-by-row query so that each row says which record it came from, unseen by the query."""

import pyarrow as pa

from blotter.jobs.source import EVENTS, POSITION
from blotter.planner.binder import Binder
from blotter.planner.plans import ROW_POSITION, Pass
from blotter.planner.query import Query
from blotter.planner.syntax import NotProven, column, spell
from blotter.sql import identifier


def plan_pass(query: Query) -> Pass:
    """Plans a query whose every step is row-wise."""
    schemas = query.binder.schemas
    positioned = Binder(
        {**schemas, EVENTS: pa.schema([*schemas[EVENTS], *map(POSITION.field, ROW_POSITION)])}
    )
    batch_sql = (
        _for_each_record(query) if _could_see_positions(query) else _carrying_positions(query, positioned)
    )
    types = [kind for _, kind in positioned.columns(batch_sql)]
    if types[: -len(ROW_POSITION)] != [kind for _, kind in query.binder.columns(query.text)]:
        raise NotProven
    return Pass(batch_sql)


def _could_see_positions(query: Query) -> bool:
    """Whether the query reaches columns without naming them, other than by a star that only hands them on."""
    steps = list(query.steps(EVENTS))
    handing_on = {id(item) for step in steps for item in step.select["select_list"]}
    definitions = (query.definition_of(step.table) for step in steps if "table_name" in step.table)
    return (
        query.reads_whole_rows()
        or not query.mentions().isdisjoint(ROW_POSITION)
        or any(step.table["column_name_alias"] for step in steps)
        or any(definition["value"]["aliases"] for definition in definitions if definition)
        or any(
            node["columns"]
            or node["rename_list"]
            or (node["relation_name"] and id(node) not in handing_on)
            or not any(node is item for each in query.nodes for item in each.get("select_list", ()))
            for node in query.nodes
            if node.get("class") == "STAR"
        )
    )


def _carrying_positions(query: Query, positioned: Binder) -> str:
    """Adds the position to each SELECT on the way up."""
    carrying = Query(query.text, positioned)
    for select, _ in list(carrying.steps(EVENTS)):
        present = [name for name, _ in carrying.columns(select)]
        select["select_list"] += [column(name) for name in ROW_POSITION if name not in present]
    text = spell(carrying.root)
    shown = (
        f"#{place}" for place, (name, _) in enumerate(positioned.columns(text), 1) if name not in ROW_POSITION
    )
    return f"SELECT {', '.join([*shown, *ROW_POSITION])} FROM ({text})"


def _for_each_record(query: Query) -> str:
    """Runs the query unchanged over each record alone, which is slower."""
    fields = ", ".join(
        f"_record.{name} AS {name}" for name in map(identifier, query.binder.schemas[EVENTS].names)
    )
    return f"""
        SELECT _rows.*, {", ".join(f"_record.{name}" for name in ROW_POSITION)}
        FROM {EVENTS} AS _record, LATERAL (WITH {EVENTS} AS (SELECT {fields}) FROM ({spell(query.root)})) AS _rows
    """
