"""From JSON records to columns of text."""

import re

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blotter import limits
from blotter.formats.names import Wanted, normalized
from blotter.sql import evaluate, literal
from blotter.values.batch import Verdicts, byte_view, mask, whole

NOT_JSON = "not valid JSON"


class JsonSplitter:
    """Looks fields up by their exact keys, and learns other spellings from the records where that fails."""

    def __init__(self, wanted: Wanted) -> None:
        self._ranks = {field: [normalized(name) for name in names] for field, names in wanted.items()}
        self._keys = {field: [names[0]] for field, names in wanted.items()}
        self._expects_faults = False

    def split(self, text: pa.Array, verdicts: Verdicts) -> dict[str, pa.Array]:
        _reject_deep(text, verdicts)
        if not verdicts.all_clear:
            clear = np.zeros(len(text), bool)
            clear[verdicts.clear()] = True
            text = pc.if_else(clear, text, None)
        keys = self._keys
        columns = self._extract(text, keys)
        if not any(column.null_count for column in columns.values()):
            self._expects_faults = False
            return columns
        rows = np.flatnonzero(np.logical_or.reduce([mask(column.is_null()) for column in columns.values()]))
        inspected = inspect(text.take(rows))
        is_valid = mask(whole(inspected["type"]).is_valid())
        self._expects_faults = not is_valid.all()
        verdicts.skip(rows[mask(pc.match_substring_regex(text.take(rows), r"^\s*$"))], "blank")
        verdicts.reject(rows[~is_valid], NOT_JSON)
        verdicts.reject(
            rows[mask(pc.not_equal(whole(inspected["type"]), "OBJECT"))], "JSON, but not an object"
        )
        learned = self._with_spellings(keys, pc.unique(pc.list_flatten(inspected["keys"])).to_pylist())
        if learned == keys:
            return columns
        self._keys = learned
        return self._extract(text, learned)

    def _extract(self, text: pa.Array, keys: dict[str, list[str]]) -> dict[str, pa.Array]:
        every = list(dict.fromkeys(key for spellings in keys.values() for key in spellings))
        pointers = ", ".join(literal(pointer_to(key)) for key in every)
        picks = (
            ", ".join(f"found[{every.index(key) + 1}]" for key in spellings) for spellings in keys.values()
        )
        fields = ", ".join(f"coalesce({pick})" for pick in picks)

        def extract(value: str) -> dict[str, pa.Array]:
            query = (
                f"SELECT {fields} FROM (SELECT json_extract_string({value}, [{pointers}]) AS found FROM raw)"
            )
            return dict(
                zip(keys, map(whole, evaluate(query, raw=pa.table({"value": text})).columns), strict=True)
            )

        # Checking first parses each record twice, so it is done only while a feed has faults.
        if not self._expects_faults:
            try:
                return extract("value")
            except duckdb.InvalidInputException:
                pass
        return extract("if(json_valid(value), value, NULL)")

    def _with_spellings(self, keys: dict[str, list[str]], seen: list[str]) -> dict[str, list[str]]:
        folded = {key: normalized(key) for key in seen if "\0" not in key}
        learned = {}
        for field, ranks in self._ranks.items():
            exact, *others = keys[field]
            spellings = {*others, *(key for key, name in folded.items() if name in ranks)} - {exact}
            learned[field] = [
                exact,
                *(key for _, key in sorted((ranks.index(normalized(k)), k) for k in spellings)),
            ]
        return learned


def inspect(text: pa.Array) -> pa.Table:
    """Each record's JSON `type` and its `keys`; both are NULL where it is not JSON."""
    query = """
        SELECT json_type(value) AS type, json_keys(value) AS keys
        FROM (SELECT if(json_valid(value), value, NULL) AS value FROM raw)
    """
    return evaluate(query, raw=pa.table({"value": text})).combine_chunks()


def pointer_to(key: str) -> str:
    """The JSON pointer (RFC 6901) to a top-level key."""
    return "/" + key.replace("~", "~0").replace("/", "~1")


def keys_in(text: pa.Array) -> list[str]:
    return list(pc.unique(pc.list_flatten(inspect(text)["keys"])).to_pylist())


def _reject_deep(text: pa.Array, verdicts: Verdicts) -> None:
    long = np.flatnonzero(np.diff(byte_view(text)[1]) > 2 * limits.JSON_DEPTH)
    if not len(long):
        return
    data, bounds = byte_view(text)
    openers = np.diff(np.searchsorted(np.flatnonzero((data | 32) == ord("{")), bounds))  # [ is { less 32
    deep = [
        row
        for row in long[openers[long] > limits.JSON_DEPTH]
        if _depth(text[row].as_py()) > limits.JSON_DEPTH
    ]
    verdicts.reject(np.array(deep, np.int64), f"JSON nested more than {limits.JSON_DEPTH} deep")


def _depth(text: str | None) -> int:
    marks = np.frombuffer(re.sub(r'"(?:[^"\\]|\\.)*+"?', "", text or "").encode(), np.uint8) | 32
    return int(np.cumsum((marks == ord("{")).astype(np.int32) - (marks == ord("}"))).max(initial=0))
