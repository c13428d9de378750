"""What a panel shows, as CSV and as JSON."""

import io
import json

import pyarrow as pa

from blotter.result import Result
from blotter.sinks.files import write_table
from blotter.sinks.text import json_rows


def to_csv(table: pa.Table) -> bytes:
    file = io.BytesIO()
    write_table(table, file, "csv")
    return file.getvalue()


def to_json(result: Result) -> str:
    """The result as one JSON object.

    Facts that start with an underscore are for drawing, and are left out.
    """
    facts = {name: value for name, value in result.facts.items() if not name.startswith("_")}
    tables = {name: f"[{', '.join(json_rows(table).to_pylist())}]" for name, table in result.tables.items()}
    rest = {"facts": facts, "notes": result.notes, "ledger": result.ledger.as_dict()}
    return json_object(
        {"tables": json_object(tables)} | {name: json.dumps(part, default=str) for name, part in rest.items()}
    )


def json_object(members: dict[str, str]) -> str:
    """A JSON object from values that are already JSON text."""
    return "{" + ", ".join(f"{json.dumps(name)}: {value}" for name, value in members.items()) + "}"
