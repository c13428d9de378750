"""Proving that a result is windowed by a field, so that old windows can be forgotten and change no other row.

Each column is traced back to the field through functions that keep times in order. A column is the result's
window if every step that compares rows (a GROUP BY, a PARTITION BY, a DISTINCT) keeps its windows apart.
"""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import duckdb

from blotter import sql
from blotter.jobs.source import EVENTS
from blotter.planner.query import Query, Step
from blotter.planner.selects import Select
from blotter.planner.syntax import (
    Node,
    NotProven,
    call_of,
    column,
    column_path,
    contains,
    rewritten,
    spell_expression,
    walk,
)

MOMENT = "_moment"  # stands for a time in the SQL of a window
ROUNDINGS = ("time_bucket", "date_trunc", "datetrunc")
FIXED_LENGTH = re.compile(  # adding months does not keep the order: 30 and 31 January both give 28 February
    r"to_(week|day|hour|minute|second)s\(.*\)|CAST\('(\d+ ?(week|day|hour|minute|second)s? ?)+' AS INTERVAL\)",
    re.IGNORECASE,
)


class _Function(NamedTuple):
    """SQL for the least and the greatest value that it gives for a time. They differ for sliding windows."""

    earliest: str
    latest: str
    call: int = 0  # two calls that unnest give different columns, however alike they are


Lineage = tuple[_Function, ...]  # the functions that lead from the field to a column


@dataclass(frozen=True)
class Window:
    column: str | None  # of the result; None for a row-by-row result that does not show the field
    lineage: Lineage = ()
    group: tuple[int, int] | None = None  # the first GROUP BY's key that holds it, and its functions so far

    def first_open(self, time: datetime) -> datetime:
        """Returns the start of the first window that a record of this time, or a later one, can change."""
        moment = f"TIMESTAMP '{time}'"
        for function in self.lineage:
            moment = function.earliest.replace(MOMENT, f"({moment})")
        query = f"SELECT greatest(({moment})::TIMESTAMP, TIMESTAMP '{datetime.min}')"
        start: datetime = sql.evaluate(query)[0][0].as_py() if self.lineage else time
        return start

    def latest(self, moment: str, applied: int = 0) -> str:
        """Returns SQL for the last window that holds a time to which so many functions were applied already."""
        for function in self.lineage[applied:]:
            moment = function.latest.replace(MOMENT, f"({moment})")
        return moment


def find_window(query: Query, field: str) -> Window | None:
    """Returns None unless it is proven that each row depends on the records of one window alone."""
    try:
        return _trace(query, field.lower())
    except (NotProven, duckdb.Error):
        return None


def _trace(query: Query, field: str) -> Window:
    names: list[str] = query.binder.schemas[EVENTS].names
    traced: dict[str, Lineage] = {name: () for name in names if name.lower() == field}
    partitions: list[list[Lineage | None]] = []
    first_group: list[Lineage | None] | None = None
    for step in query.steps(EVENTS):
        tracer = _Tracer(query, step, names, traced)
        names, traced = tracer.select.names, tracer.outputs()
        if first_group is None and tracer.select.is_grouped:
            first_group = list(map(tracer.lineage, tracer.select.group_keys))
        partitions += tracer.partitions()
    types = dict(query.binder.columns(query.text))
    for name, lineage in traced.items():
        if types[name] in ("TIMESTAMP", "DATE") and all(_holder(keys, lineage) for keys in partitions):
            return Window(name, lineage, _holder(first_group or [], lineage))
    if partitions:
        raise NotProven
    return Window(None)


def _holder(keys: list[Lineage | None], lineage: Lineage) -> tuple[int, int] | None:
    """Returns the place and the length of a key from which the window follows."""
    holders = (
        (place, len(key)) for place, key in enumerate(keys) if key is not None and key == lineage[: len(key)]
    )
    return next(holders, None)


class _Tracer:
    """Follows the field through one SELECT."""

    def __init__(self, query: Query, step: Step, names: list[str], traced: dict[str, Lineage]) -> None:
        self.select = select = Select(query, step.select)
        renamed = dict(zip(names, select.columns_of(step.table), strict=True))
        self._tables = [(step.table, {renamed[name]: lineage for name, lineage in traced.items()})]
        for table in select.tables:
            if table["type"] == "TABLE_FUNCTION" and (lineage := self.lineage(table["function"])):
                self._tables.append((table, {(table["column_name_alias"] or ["unnest"])[0].lower(): lineage}))
        # An outer join would make rows with no window out of a record's windows.
        if len(self._tables) > 1 and any(
            table.get("join_type", "INNER") != "INNER" and table["right"]["type"] == "TABLE_FUNCTION"
            for table in select.tables
        ):
            raise NotProven

    def outputs(self) -> dict[str, Lineage]:
        found = {
            name: self.lineage(expression)
            for table, columns in self._tables
            for name, expression in self.select.outputs(table, list(columns)).items()
        }
        return {name: lineage for name in self.select.names if (lineage := found.get(name)) is not None}

    def partitions(self) -> list[list[Lineage | None]]:
        """Returns, for each clause that compares rows, the lineage of the keys that keep them apart."""
        select, found = self.select, []
        if select.is_grouped:
            found.append(list(map(self.lineage, select.group_keys)))
        for node in walk([select.items, select.node["qualify"], select.node["modifiers"]]):
            if node.get("class") == "WINDOW":
                found.append(list(map(self._lineage_of_key, node["partitions"])))
        for modifier in select.node["modifiers"]:
            if modifier["type"] == "DISTINCT_MODIFIER":
                targets = list(map(self._lineage_of_key, modifier["distinct_on_targets"]))
                found.append(targets or list(self.outputs().values()))
            elif modifier["type"] != "ORDER_MODIFIER":
                raise NotProven
        return found

    def lineage(self, expression: Node) -> Lineage | None:
        for table, columns in self._tables:
            if (name := self.select.column_in(table, expression)) in columns:
                return columns[name]
        if expression["class"] == "COLUMN_REF":
            name = ".".join(column_path(expression))
            aliased = None if self.select.is_input(name) else self.select.aliases.get(name)
            return self.lineage(aliased) if aliased else None
        found = _function_of_time(expression)
        if found is None or (inner := self.lineage(found[0])) is None:
            return None
        return (*inner, found[1])

    def _lineage_of_key(self, key: Node) -> Lineage | None:
        """Traces a key outside the select list, where a name that is both a column and an alias could be either."""
        select = self.select
        names = {name for node in walk(key) for name in column_path(node)[:1] if name in select.aliases}
        is_clear = all(
            not select.is_input(name)
            or select.canonical(select.aliases[name]) == select.canonical(column(name))
            for name in names
        )
        return self.lineage(key) if is_clear else None


def _function_of_time(expression: Node) -> tuple[Node, _Function] | None:
    """Splits a call that keeps times in order into its time and the rest."""
    name, arguments = call_of(expression)
    if name == "unnest" and len(arguments) == 1 and call_of(arguments[0])[0] == "sliding_windows":
        time, *constants = call_of(arguments[0])[1]
        if not _are_constant(constants):
            return None
        width, step = map(spell_expression, constants)
        return time, _Function(f"{MOMENT} - {width}", f"time_bucket({step}, {MOMENT})", id(expression))
    if expression["class"] == "CAST" and expression["type_expr"]["type_name"].upper() in (
        "DATE",
        "TIMESTAMP",
    ):
        time = expression["child"]
    elif name in ROUNDINGS and _are_constant([arguments[0], *arguments[2:]]):
        time = arguments[1]
    elif name in ("+", "-") and len(arguments) == 2 and _is_fixed_length(arguments[1]):
        time = arguments[0]
    else:
        return None
    text = spell_expression(rewritten(expression, lambda node: column(MOMENT) if node is time else None))
    return time, _Function(text, text)


def _are_constant(expressions: list[Node]) -> bool:
    return not contains(expressions, "SUBQUERY", "STAR", "POSITIONAL_REFERENCE") and not any(
        map(column_path, walk(expressions))
    )


def _is_fixed_length(interval: Node) -> bool:
    return _are_constant([interval]) and bool(FIXED_LENGTH.fullmatch(spell_expression(interval)))
