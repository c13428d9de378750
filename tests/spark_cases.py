"""The cases of tests/spark/cases.toml and their data. Run it to write docs/spark-sql.md."""

import tomllib
from datetime import datetime
from pathlib import Path

import pyarrow as pa

from blotter.engines.spark.translation import Translator
from blotter.engines.spark.translation.rules import DELEGATED

CASES = tomllib.loads((Path(__file__).parent / "spark" / "cases.toml").read_text())
PAGE = Path(__file__).parents[1] / "docs" / "spark-sql.md"

MOMENTS = [
    moment and datetime.fromisoformat(moment)
    for moment in (
        *("2024-03-10 02:30", "2024-11-03 01:30", "2024-02-29 23:59:59.999999", "2021-01-03 12:00", None),
        *("1969-12-31 23:59:59.5", "1999-12-31 00:00", "1582-10-10 06:00", "2099-01-31 00:00:01"),
        *("2024-03-04 00:00", "2024-03-10 02:30", "2024-12-30 13:07"),
    )
]
EVENTS = pa.table(
    {
        "id": range(1, 13),
        "g": ["a", "a", "b", "b", "b", None, None, "B", "a", "a", "c", "a"],
        "i": [0, 1, -1, 7, None, -7, 15, 25, 2, -3, None, 7],
        "big": [2**63 - 1, 2**63 - 2, -(2**63) + 1, 2**53 + 1, None, 0, 1, -1, 5, 6, 7, 8],
        "d": [0.0, 0.5, 2.5, -2.5, None, 3.5, 1.005, 1e20, -0.0, 1e-7, 0.1 + 0.2, 2.5],
        "s": ["a", "a-b-c", " a b\t", "Straße", None, "İı", "😀é", "it's", "a\\b", "a\n", "\xa0x ", "50%"],
        "n": [
            "7",
            "1.5",
            "1_000",
            " 12 ",
            None,
            "0x1F",
            "1e3",
            "1d",
            "20240229",
            "2024-02-30",
            "2024-1-2",
            "nan",
        ],
        "b": [True, False, None, True, None, False, True, False, True, True, None, False],
        "day": [moment and moment.date() for moment in MOMENTS[::-1]],
        "t": MOMENTS,
        "u": MOMENTS[1:] + MOMENTS[:1],
    }
)
NAMES = pa.table({"g": ["a", "b", "z"], "name": ["first", None, "last"]})
TRANSLATOR = Translator({"events": EVENTS.schema, "names": NAMES.schema})

INTRODUCTION = """\
# SQL on Spark

<!-- Made from tests/spark/cases.toml by `python tests/spark_cases.py`. -->

Jobs are written in DuckDB's dialect. For Spark, Blotter translates DuckDB's plan of each query, in which
every name, cast and type is settled. A function that is not on this page is refused by name before anything
is read, for files and streams alike. Each example here is a test that runs on both engines, over NULLs,
extreme numbers, odd text and awkward dates.

Functions marked † are computed, in some or all of their forms, by DuckDB on the executors, because Spark's
own differ at the edges. They cost a trip to Python, so on large files apply them after grouping where you
can.

The types are BOOLEAN, the signed integers, DECIMAL, DOUBLE, VARCHAR, DATE, TIMESTAMP and lists of those. An
INTERVAL may be a constant or the difference of two times, but not a column of the result.

Where SQL itself leaves the answer open, the engines may choose differently: the order of rows without
`ORDER BY`, and ties in `ORDER BY`, `row_number()` or `arg_max()`. Sums of doubles agree to 1e-9, relative.
"""


def selects():
    """Each topic with its expressions, and the queries that run them all at once."""
    for section in ("expressions", "aggregates", "windows"):
        for topic, cases in CASES[section].items():
            shown = ", ".join(f"{case} AS x{number}" for number, case in enumerate(cases))
            query = f"SELECT id, {shown} FROM events"
            if section == "aggregates":
                query = (
                    f"SELECT coalesce(g, 'none') AS id, {shown} FROM events GROUP BY g UNION ALL "
                    f"SELECT 'all', {shown} FROM events UNION ALL "
                    f"SELECT 'empty', {shown} FROM events WHERE id < 0"
                )
            yield topic, cases, query


def page():
    def code(text):
        return f"`` {text} ``" if "`" in text else f"`{text}`"

    def table(heading, cases):
        rows = (f"| {name} | {code(query).replace('|', chr(92) + '|')} |" for name, query in cases.items())
        return "\n".join([f"| {heading} | Example |", "|---|---|", *rows])

    parts = [INTRODUCTION.rstrip()]
    for topic, cases, query in selects():
        rules = TRANSLATOR.translate(topic, query, {}).rules
        names = sorted({rule.partition("(")[0] for rule in rules if rule[0].isalpha()})
        listed = ", ".join(code(name) + "†" * (name in DELEGATED and name in rules) for name in names)
        parts += [f"## {topic}", listed, "```sql\n" + "\n".join(cases) + "\n```"]
    parts += ["## Queries", table("Form", CASES["queries"])]
    parts += ["## Errors on both engines", table("Cause", CASES["failures"])]
    parts += ["## Refused", "These are examples: so is anything else that is not above."]
    return "\n\n".join([*parts, table("Named as", CASES["refused"])]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
