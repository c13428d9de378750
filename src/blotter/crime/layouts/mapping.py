"""From a city's fields to the offenses table.

Districts and types have few distinct values, so they are cleaned once each and held as dictionaries.
"""

import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blotter.crime.layouts.layout import BLANKS, Layout
from blotter.formats.parser import RecordMapping
from blotter.jobs.source import Field, SourceSpec
from blotter.sql import evaluate
from blotter.values.batch import Verdicts, byte_view, mask, per_distinct, whole
from blotter.values.conventions import conventions_of
from blotter.values.fields import as_text, to_field

log = logging.getLogger("blotter")

LABEL = pa.dictionary(pa.int32(), pa.string())
OFFENSES = pa.schema(
    {
        "offense_id": pa.string(),
        "incident_id": pa.string(),
        "occurred_at": pa.timestamp("us"),
        "district": LABEL,
        "offense_type": LABEL,
        "description": LABEL,
        "lat": pa.float64(),
        "lng": pa.float64(),
    }
)
REMEMBERED_LABELS = 50_000
CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?\s*(?:([ap])\.?m\.?)?", re.IGNORECASE | re.ASCII)
POINT = r"^\s*\(\s*(?P<lat>-?\d+\.?\d*)\s*,\s*(?P<lng>-?\d+\.?\d*)\s*\)\s*$"


class CityMapping(RecordMapping):
    """Gives the columns of OFFENSES, and each offense's `code`."""

    def __init__(self, layout: Layout, codes: Mapping[str, str]) -> None:
        super().__init__(layout.source())
        self.layout = layout
        self.usual_date_order = layout.usual_date_order
        self.codes = dict(codes)
        self.schema = OFFENSES.append(pa.field("code", LABEL))
        self.key = ("offense_id",) if layout.key_roles else ()
        self._plain = _Cached(plain)
        self._cleanups = {role: _Cached(partial(_clean, sql)) for role, sql in layout.cleanup.items()}

    def adapt(self, source: SourceSpec, sample: Mapping[str, pa.Array]) -> SourceSpec:
        """Believes a file's UTC offsets only if its reports then fall in the shifts that it names."""
        if not self.layout.shifts or not {"reported", "shift"} <= sample.keys():
            return source
        shifts = pc.utf8_upper(as_text(sample["shift"]))
        reported = as_text(sample["reported"])
        clock = replace(source, fields={"reported": Field("timestamp")})
        conventions = conventions_of(clock, {"reported": reported}, self.usual_date_order)

        def agreement(ignore_offset: bool) -> int:
            field = Field("timestamp", ignore_offset=ignore_offset)
            hours = pc.hour(to_field(reported, field, "reported", conventions, Verdicts(len(shifts))))
            return sum(
                pc.and_(
                    pc.equal(shifts, shift),
                    pc.is_in(hours, pa.array(np.arange(start, start + (end - start) % 24) % 24)),
                ).true_count
                for shift, (start, end) in self.layout.shifts.items()
            )

        date = replace(source.fields["date"], ignore_offset=agreement(True) >= agreement(False))
        return replace(source, fields=source.fields | {"date": date})

    def shape(self, fields: pa.Table, verdicts: Verdicts) -> pa.Table:
        given = {role: whole(fields[role]) for role in fields.column_names}
        nothing = pa.nulls(len(fields), pa.string())
        labels = {
            role: _relabel(given.get(role, nothing).dictionary_encode(), self._plain)
            for role in ("district", "offense_type", "description", "code")
        }
        ids = {
            role: plain(given[role])
            for role in {"id", "incident", *self.layout.key_roles} - labels.keys()
            if role in given
        }
        for reason, statuses in self.layout.skip.items():
            verdicts.skip(pc.is_in(plain(given.get("status", nothing)), pa.array(statuses)), reason)

        parts = [
            ids[role] if role in ids else labels[role].dictionary_decode() for role in self.layout.key_roles
        ]
        offense_id = (
            pc.binary_join_element_wise(*parts, "-") if len(parts) > 1 else parts[0] if parts else nothing
        )
        if self.codes:
            named = _relabel(
                labels["code"], lambda codes: pa.array(map(self.codes.get, codes.to_pylist()), pa.string())
            )
            labels["description"] = _first_known(named, labels["description"])
        if "offense_type" not in given:
            labels["offense_type"] = labels["description"]
        for role, cleanup in self._cleanups.items():
            labels[role] = _relabel(labels[role], cleanup)
        columns = {
            "offense_id": offense_id,
            "incident_id": ids.get("incident", offense_id),
            "occurred_at": _at_time(given["date"], given["time"], verdicts)
            if "time" in given
            else given["date"],
            **labels,
            **self._position(given, len(fields)),
        }
        return pa.table(columns).select(self.schema.names)

    def _position(self, given: Mapping[str, pa.Array], count: int) -> dict[str, pa.Array]:
        position = {axis: given.get(axis, pa.nulls(count, pa.float64())) for axis in ("lat", "lng")}
        if "point" in given and (unplaced := position["lat"].is_null()).true_count:
            points = pc.extract_regex(given["point"].filter(unplaced), POINT)
            for axis, values in position.items():
                position[axis] = pc.replace_with_mask(
                    values, unplaced, pc.struct_field(points, axis).cast(pa.float64())
                )
        lat, lng = (values.to_numpy(zero_copy_only=False) for values in position.values())
        south, north, west, east = self.layout.bounds or (-90, 90, -180, 180)
        usable = (south <= lat) & (lat <= north) & (west <= lng) & (lng <= east)
        if self.layout.bounds is None:
            usable &= (lat != 0) & (lng != 0) & ((lat != -1) | (lng != -1))
        return {"lat": pa.array(lat, mask=~usable), "lng": pa.array(lng, mask=~usable)}


class _Cached:
    """Applies a change to labels, working it out once for each, however many batches have it."""

    def __init__(self, change: Callable[[pa.Array], pa.Array]) -> None:
        self._change = change
        self._known: dict[str, str | None] = {}

    def __call__(self, labels: pa.Array) -> pa.Array:
        known, wanted = self._known, labels.to_pylist()
        if len(known) > REMEMBERED_LABELS:  # free text, which seldom repeats
            return self._change(labels)
        if new := [label for label in wanted if label not in known]:
            known.update(zip(new, self._change(pa.array(new, pa.string())).to_pylist(), strict=True))
        return pa.array([known[label] for label in wanted], pa.string())


def _clean(expression: str, labels: pa.Array) -> pa.Array:
    query = f"SELECT nullif(trim(({expression})::VARCHAR), '') FROM labels"
    return whole(evaluate(query, labels=pa.table({"value": labels}))[0])


def plain(text: pa.Array) -> pa.Array:
    """Trims codes, makes blanks NULL and spells numbers one way, so that 00619, 619 and 619.0 are one code."""
    data, bounds = byte_view(text)
    if data.min(initial=255) <= ord(" ") or data.max(initial=0) > 127:
        text = pc.utf8_trim_whitespace(text)
        data, bounds = byte_view(text)
    lengths = np.diff(bounds)
    odd = lengths <= max(map(len, BLANKS))
    odd[~odd] = data[bounds[:-1][~odd]] == ord("0")
    odd[np.searchsorted(bounds, np.flatnonzero(data == ord(".")), side="right") - 1] = True
    if not (odd := odd & mask(text.is_valid())).any():
        return text
    few = text.filter(odd)
    # A spreadsheet shortens long ids to 1.23457E+11. As keys, those would merge unrelated records.
    is_lost = pc.match_substring_regex(few, r"^\d\.\d+[eE]\+\d+$")
    if is_lost.true_count:
        _warn_of_shortened_ids()
    is_blank = pc.or_(is_lost, pc.is_in(few, pa.array(["", *BLANKS])))
    few = pc.if_else(is_blank, None, pc.replace_substring_regex(few, r"^0*(\d+?)(?:\.0+)?$", r"\1"))
    return pc.replace_with_mask(text, pa.array(odd), few)


@lru_cache(maxsize=1)
def _warn_of_shortened_ids() -> None:
    log.warning(
        "A spreadsheet has shortened some ids to the form 1.23457E+11. Repeats of those cannot be found."
    )


def _relabel(labels: pa.DictionaryArray, change: Callable[[pa.Array], pa.Array]) -> pa.DictionaryArray:
    changed = change(labels.dictionary).dictionary_encode()
    return pa.DictionaryArray.from_arrays(
        changed.indices.take(labels.indices), changed.dictionary, safe=False
    )


def _first_known(first: pa.DictionaryArray, second: pa.DictionaryArray) -> pa.DictionaryArray:
    indices = pc.coalesce(first.indices, pc.add(second.indices, pa.scalar(len(first.dictionary), pa.int32())))
    both = pa.DictionaryArray.from_arrays(
        indices, pa.concat_arrays([first.dictionary, second.dictionary]), safe=False
    )
    return _relabel(both, lambda values: values)


def _at_time(dates: pa.Array, times: pa.Array, verdicts: Verdicts) -> pa.Array:
    """Adds to each date the time of day from a column of its own."""
    if times.null_count == len(times):
        return dates
    times = plain(times)
    seconds = per_distinct(
        times, lambda some: pa.array(map(seconds_of_day, some.to_pylist()), pa.duration("s"))
    )
    verdicts.reject(pc.and_(seconds.is_null(), times.is_valid()), "time is not a time of day")
    return pc.coalesce(pc.add(pc.floor_temporal(dates, unit="day"), seconds), dates)


@lru_cache(maxsize=100_000)
def seconds_of_day(text: str) -> int | None:
    """Reads 17:30, 5:30:00 PM and 1730. 24:00 stays on its own date, as 00:00."""
    found = CLOCK.fullmatch(
        f"{text.zfill(4)[:-2]}:{text.zfill(4)[-2:]}" if text.isdecimal() else text.split("T")[-1]
    )
    if not found:
        return None
    hour, minute, second = (int(part or 0) for part in found.groups()[:3])
    if hour > (12 if found[4] else 24) or minute > 59 or second > 59:
        return None
    if found[4]:
        hour = hour % 12 + (12 if found[4].lower() == "p" else 0)
    return hour % 24 * 3600 + minute * 60 + second
