"""Typed expressions and constants, as DuckDB's plan gives them and as each engine spells them."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa

from blotter import sql

Node = dict[str, Any]  # of the plan

INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")
SPARK_TYPES = {
    **{name: name for name in (*INTEGERS, "BOOLEAN", "DOUBLE", "DATE")},
    "HUGEINT": "DECIMAL(38,0)",
    "VARCHAR": "STRING",
    "TIMESTAMP": "TIMESTAMP_NTZ",
    "INTERVAL": "BIGINT",  # microseconds; one with months can only be a constant
    "NULL": "INTEGER",
}
DAY_MICROSECONDS = 86_400_000_000


class Refused(Exception):
    """Something that has no proven translation. Its text completes "The query uses …"."""


@dataclass(frozen=True)
class Value:
    spark: str | None  # None for an interval with months, which has no fixed length
    type: str  # DuckDB's name
    duckdb: str | None = None  # if it is a constant
    constant: Any = None

    @property
    def sql(self) -> str:
        if self.spark is None:
            raise Refused("an interval of months or years, other than added to a time or as a bucket")
        return self.spark

    def is_a(self, kind: str) -> bool:
        """Whether the value is of a kind.

        `kind` is a word of the signatures in functions.toml, or a constant in quotes.
        """
        is_exact = self.type in (*INTEGERS, "HUGEINT") or self.type.startswith("DECIMAL")
        kinds = {
            "any": self.type != "INTERVAL",
            "integer": self.type in INTEGERS,
            "exact": is_exact,
            "number": is_exact or self.type == "DOUBLE",
            "text": self.type == "VARCHAR",
            "span": self.type == "INTERVAL" and self.spark is not None,
            "width": self.type == "INTERVAL"
            and bool(self.spark and self.constant)
            and _micros(self.constant) > 0,
        }
        if kind.startswith("'"):
            return isinstance(self.constant, str) and self.constant.lower() == kind.strip("'")
        return kinds.get(kind, self.type == kind.upper()) and not (kind != "any" and self.type.endswith("]"))


def type_name(node: Node) -> str:
    details = node.get("type_info") or {}
    if node["id"] == "DECIMAL":
        return f"DECIMAL({details['width']},{details.get('scale', 0)})"
    if node["id"] == "LIST" and (inner := type_name(details["child_type"])) != "INTERVAL":
        return f"{inner}[]"
    if node["id"] not in SPARK_TYPES or details.get("collation") or details.get("alias") or node.get("alias"):
        raise Refused(
            "COLLATE" if details.get("collation") else f"the type {details.get('alias') or node['id']}"
        )
    return str(node["id"])


def spark_type(name: str) -> str:
    return f"ARRAY<{spark_type(name[:-2])}>" if name.endswith("[]") else SPARK_TYPES.get(name, name)


def typed(spark: str, name: str) -> Value:
    return Value(f"CAST({spark} AS {spark_type(name)})", name)


def planned_constant(node: Node) -> Value:
    name = type_name(node["type"])
    return constant(_stored(node, name), name)


def computed(expression: str, name: str) -> Value:
    """A constant that DuckDB works out."""
    return constant(sql.evaluate(f"SELECT {expression}")[0][0].as_py(), name)


def constant(value: Any, name: str) -> Value:
    if value is None:
        spark, duckdb = "NULL", "NULL"
    elif name == "INTERVAL":
        duckdb = f"'{value.months} months {value.days} days {value.nanoseconds // 1000} microseconds'"
        if value.months:
            return Value(None, name, f"CAST({duckdb} AS INTERVAL)", value)
        spark = str(_micros(value))
    elif isinstance(value, list):
        items = [constant(item, name[:-2]) for item in value]
        spark = f"array({', '.join(item.sql for item in items)})"
        duckdb = f"[{', '.join(str(item.duckdb) for item in items)}]"
    else:
        if isinstance(value, date) and value.year in (1, 9999):  # Python's dates end there
            raise Refused("a date at the end of the calendar")
        text = f"{value:f}" if isinstance(value, Decimal) else str(value)
        spark, duckdb = "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'", sql.literal(text)
    return Value(
        typed(spark, name).sql, name, duckdb if name == "NULL" else f"CAST({duckdb} AS {name})", value
    )


def _stored(node: Node, name: str) -> Any:
    if node.get("is_null") or "value" not in node:
        return None
    value = node["value"]
    if name.endswith("[]"):
        return [_stored(item, name[:-2]) for item in value["children"]]
    if name == "INTERVAL":
        return pa.MonthDayNano((value.get("months", 0), value.get("days", 0), value.get("micros", 0) * 1000))
    if isinstance(value, dict):
        value = (value["upper"] << 64) + value["lower"]
    if name.startswith("DECIMAL"):
        return Decimal(f"{value}e-{name[:-1].partition(',')[2]}")
    if name == "DATE":
        return date(1970, 1, 1) + timedelta(days=value)
    return datetime(1970, 1, 1) + timedelta(microseconds=value) if name == "TIMESTAMP" else value


def _micros(interval: Any) -> int:
    return int(interval.days * DAY_MICROSECONDS + interval.nanoseconds // 1000)
