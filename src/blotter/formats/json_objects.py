"""From JSON records to columns of text."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blotter import limits
from blotter.formats.names import Wanted, normalized
from blotter.jobs.source import SourceSpec
from blotter.sql import evaluate, literal
from blotter.values.batch import Numbers, Verdicts, byte_view, mask, whole
from blotter.values.json_text import BEYOND_DOUBLE, FRACTIONAL, MARK, unwrap_numbers, wrap_numbers

NOT_JSON = "not valid JSON"
VALID = "if(json_valid(value), value, NULL)"
MOST_LOOKUPS = 40  # each one searches the record from its start, so for more it is faster to list the members


class JsonSplitter:
    """Takes fields out of JSON objects.

    A field has the value of the first of its names that the record has with a value. Among spellings of
    one name, the declared one comes first. What is remembered between batches affects only the speed.
    """

    def __init__(self) -> None:
        self._expects_faults = self._expects_gaps = False

    def split(self, text: pa.Array, source: SourceSpec, verdicts: Verdicts) -> dict[str, pa.Array]:
        _reject_deep(text, verdicts)
        if not verdicts.all_clear:
            text = pc.if_else(verdicts.is_clear(), text, None)
        wanted = source.names
        columns = self._extract(text, wanted, verdicts)
        types = {name: field.type for name, field in source.fields.items()}
        _restore_digits(text, wanted, columns, [name for name in types if types[name] in ("text", "integer")])
        if source.decimal == ",":
            numeric = {name: wanted[name] for name in types if types[name] in ("integer", "double")}
            _write_commas(text, numeric, columns)
        return columns

    def _extract(self, text: pa.Array, wanted: Wanted, verdicts: Verdicts) -> dict[str, pa.Array]:
        """Looks the declared keys up, and lists the members of the records where that leaves a gap."""
        columns, has_gap = {}, np.ones(len(text), bool)
        if len(wanted) <= MOST_LOOKUPS and not self._expects_gaps:
            columns = self._look_up(text, wanted)
            gaps = (mask(column.is_null()) for column in columns.values() if column.null_count)
            has_gap = np.logical_or.reduce([~has_gap, *gaps])
            has_gap |= ~_is_object(text) if any(names[0].isdecimal() for names in wanted.values()) else False
            if not has_gap.any():
                self._expects_faults = False
                return columns
        rows, rest = np.flatnonzero(has_gap), text.filter(has_gap)
        members = Members(rest, self._expects_faults)
        verdicts.skip(rows[mask(pc.match_substring_regex(rest, r"^\s*$"))], "blank")
        verdicts.reject(rows[~members.is_valid], NOT_JSON)
        verdicts.reject(rows[~_is_object(rest)], "JSON, but not an object")
        self._expects_faults = not members.is_valid.all()
        self._expects_gaps = members.most_lacking([names[0] for names in wanted.values()]) * 2 > len(text)
        found = members.pick(wanted)
        if not columns:
            return found
        return {name: pc.replace_with_mask(columns[name], pa.array(has_gap), found[name]) for name in wanted}

    def _look_up(self, text: pa.Array, wanted: Wanted) -> dict[str, pa.Array]:
        pointers = ", ".join(literal(pointer_to(names[0])) for names in wanted.values())
        fields = ", ".join(f"found[{place + 1}]" for place in range(len(wanted)))
        query = (
            f"SELECT {fields} FROM (SELECT json_extract_string(value, [{pointers}]) AS found FROM records)"
        )
        return dict(zip(wanted, map(whole, _query(query, text, self._expects_faults).columns), strict=True))


class Members:
    """The keys and values of some JSON objects, grouped by key."""

    def __init__(self, text: pa.Array, expects_faults: bool = False) -> None:
        query = "SELECT json_keys(value), json_extract_string(value, '$.*') FROM records"
        keys, values = map(whole, _query(query, text, expects_faults).columns)
        self.is_valid = mask(keys.is_valid())
        self._values = values.flatten()
        self._rows = pc.list_parent_indices(keys).to_numpy()
        coded = keys.flatten().dictionary_encode()
        self.keys: list[str] = coded.dictionary.to_pylist()
        codes = coded.indices.to_numpy().astype(np.min_scalar_type(len(self.keys)))  # small ones sort faster
        filled = np.flatnonzero(mask(self._values.is_valid()))
        places = filled[np.argsort(codes[filled], kind="stable")]
        is_repeat = (np.diff(self._rows[places], prepend=-1) == 0) & (np.diff(codes[places], prepend=0) == 0)
        places = places[~is_repeat]
        ends = np.cumsum(np.bincount(codes[places], minlength=len(self.keys)))
        self._places = dict(zip(self.keys, np.split(places, ends), strict=False))
        self._spellings = defaultdict(list)
        for key in sorted(self.keys):
            self._spellings[normalized(key)].append(key)

    def pick(self, wanted: Wanted) -> dict[str, pa.Array]:
        """Returns each field's values: in each record, that of the first of its names to have one."""
        columns = {}
        for field, names in wanted.items():
            best_first = [
                key for name in names for key in sorted(self._spellings[normalized(name)], key=name.__ne__)
            ]
            origins = np.full(len(self.is_valid), -1, np.int32)
            for key in reversed(best_first):
                origins[self._rows[self._places[key]]] = self._places[key]
            columns[field] = self._values.take(pa.array(origins, mask=origins < 0))
        return columns

    def most_lacking(self, keys: Collection[str]) -> int:
        """Counts the records with no value for the rarest of these keys."""
        return len(self.is_valid) - min(len(self._places.get(key, ())) for key in keys)


def pick_fields(text: pa.Array, names: Sequence[str]) -> tuple[list[str], dict[str, pa.Array]]:
    """Returns the keys that the records have, and the text of the named ones."""
    members = Members(text)
    wanted = {name: [name] for name in names}
    columns = members.pick(wanted)
    _restore_digits(text, wanted, columns, names)
    return members.keys, columns


def pointer_to(key: str) -> str:
    """Returns the JSON pointer (RFC 6901) to a top-level key."""
    return "/" + key.replace("~", "~0").replace("/", "~1")


def keys_in(text: pa.Array) -> list[str]:
    """Lists the keys that any of the records has."""
    keys = _query("SELECT json_keys(value) FROM records", text, expects_faults=False)[0]
    return list(pc.unique(pc.list_flatten(keys)).to_pylist())


def _query(query: str, text: pa.Array, expects_faults: bool) -> pa.Table:
    """Runs a query over `records`, whose `value` is NULL where it is not JSON."""
    raw = pa.table({"value": text})
    # Checking first parses each record once more, so it is done only while a feed has faults.
    if not expects_faults:
        try:
            return evaluate(query, records=raw)
        except duckdb.InvalidInputException:
            pass
    return evaluate(f"WITH records AS (SELECT {VALID} AS value FROM raw) {query}", raw=raw)


def _is_object(text: pa.Array) -> Numbers:
    return mask(pc.match_substring_regex(text, r"^\s*\{"))


def _restore_digits(
    text: pa.Array, wanted: Wanted, columns: dict[str, pa.Array], exact: Sequence[str]
) -> None:
    """Reads the `exact` fields again where a number may have been rounded to a double."""
    suspects = {name: rows for name in exact if len(rows := _maybe_fractional(columns[name]))}
    if not suspects:
        return
    rows = np.unique(np.concatenate(list(suspects.values())))
    at_risk = np.zeros(len(text), bool)
    at_risk[rows] = mask(pc.match_substring_regex(text.take(rows), BEYOND_DOUBLE))
    if at_risk.any():
        members = Members(wrap_numbers(text.filter(at_risk)))
        for name, values in members.pick({name: wanted[name] for name in suspects}).items():
            columns[name] = pc.replace_with_mask(columns[name], pa.array(at_risk), unwrap_numbers(values))


def _maybe_fractional(column: pa.Array) -> Numbers:
    """Lists the rows whose value is spelled as a fractional number, an array or an object."""
    data, bounds = byte_view(column)
    if not len(data):
        return np.empty(0, np.int64)
    first = data.take(bounds[:-1], mode="clip")
    rows = np.flatnonzero((first <= ord("9")) | (first | 32 == ord("{")))  # [ is { less 32
    # Most values that start with a digit are codes, which end in a letter or are all digits.
    last, is_nested = data.take(bounds[1:][rows] - 1, mode="clip"), first[rows] > ord("9")
    rows = rows[is_nested | (last <= ord("9"))]
    rows = rows[~mask(pc.ascii_is_decimal(column.take(rows)))]
    matching: Numbers = rows[
        mask(pc.match_substring_regex(column.take(rows), rf"^[\[{{]|^(?:{FRACTIONAL})$"))
    ]
    return matching


def _write_commas(text: pa.Array, wanted: Wanted, columns: dict[str, pa.Array]) -> None:
    """Gives JSON's own numbers a decimal comma, so that 1.234 is never taken for a thousand and more."""
    pointed = {name: mask(pc.match_substring(columns[name], ".")) for name in wanted}
    chosen = np.logical_or.reduce([np.zeros(len(text), bool), *pointed.values()])
    if not chosen.any():
        return
    members = Members(wrap_numbers(text.filter(chosen), FRACTIONAL))
    for name, wrapped in members.pick(wanted).items():
        values = columns[name].filter(chosen)
        is_number = pc.starts_with(wrapped, MARK)
        respelled = pc.if_else(is_number, pc.replace_substring(values, ".", ","), values)
        columns[name] = pc.replace_with_mask(columns[name], pa.array(chosen), respelled)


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
