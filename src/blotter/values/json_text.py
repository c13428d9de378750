"""Writing and rewriting JSON without changing a number.

DuckDB reads a JSON number with a point or an exponent as a double. One that a double might not hold
is therefore wrapped in a marked string while DuckDB works, and unwrapped afterwards.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blotter.sql import evaluate
from blotter.values.batch import mask, whole
from blotter.values.text import decode

MARK = "\ufdd0"  # a noncharacter, which Unicode keeps for a program's own use
FRACTIONAL = r"-?\d+(?:\.\d+)?[eE][-+]?\d+|-?\d+\.\d+"
BEYOND_DOUBLE = r"[\d.]{16}|\d[eE]-0*[3-9]\d\d|\d[eE]-\d{4}"


def rows_as_json(rows: pa.Table) -> pa.Array:
    """Returns each row as a JSON object, in bytes."""
    # The names go in as values, so that none can clash with one of the query's or with another's case.
    numbered = rows.rename_columns([f"c{index}" for index in range(rows.num_columns)])
    members = ", ".join(f"?, {name}" for name in numbered.column_names)
    query = f"SELECT json_object({members})::VARCHAR FROM numbered"
    return whole(evaluate(query, rows.column_names, numbered=numbered)[0]).cast(pa.binary())


def rewrite(records: pa.Array, expression: str) -> pa.Array:
    """Applies a SQL expression of `value` to records in bytes. One that is not JSON stays as it was."""
    text = decode(records, None)
    at_risk = pc.match_substring_regex(text, BEYOND_DOUBLE).fill_null(False)
    wrapped = pc.replace_with_mask(text, at_risk, wrap_numbers(text.filter(at_risk)))
    query = f"SELECT CASE WHEN json_valid(original) THEN try({expression})::VARCHAR END FROM raw"
    written = whole(evaluate(query, raw=pa.table({"original": text, "value": wrapped}))[0])
    written = pc.replace_with_mask(written, at_risk, unwrap_numbers(written.filter(at_risk)))
    return pc.coalesce(written.cast(pa.binary()), records)


def wrap_numbers(text: pa.Array, which: str = BEYOND_DOUBLE) -> pa.Array:
    """Turns the fractional numbers that match the pattern `which` into strings that start with MARK."""
    if not len(text):
        return text
    # With escaped quotes spelled another way, every second piece between quotes lies outside the strings.
    text = pc.replace_substring(pc.replace_substring(text, "\\\\", "\\u005c"), '\\"', "\\u0022")
    split = pc.split_pattern(text, '"')
    pieces, starts = split.flatten(), split.offsets.to_numpy()
    is_outside = (np.arange(len(pieces)) - np.repeat(starts[:-1], np.diff(starts))) % 2 == 0
    chosen = pa.array(is_outside & mask(pc.match_substring_regex(pieces, which)))
    wrapped = pc.replace_substring_regex(pieces.filter(chosen), FRACTIONAL, f'"{MARK}\\0"')
    return pc.binary_join(
        pa.ListArray.from_arrays(split.offsets, pc.replace_with_mask(pieces, chosen, wrapped)), '"'
    )


def unwrap_numbers(text: pa.Array) -> pa.Array:
    """Undoes `wrap_numbers`, in JSON or in a value that was taken out of it."""
    return pc.replace_substring_regex(text, f'"{MARK}([-+.0-9eE]+)"|^{MARK}', r"\1")
