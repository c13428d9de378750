"""Giving a file's records the shape that a topic wants: keyed by their fields, or as JSON."""

import logging
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blotter.errors import DataError
from blotter.formats.delimited import cells, split
from blotter.formats.detection import Form
from blotter.formats.json_objects import keys_in, pointer_to
from blotter.formats.names import locate, normalized
from blotter.formats.records import rows_as_json
from blotter.sql import evaluate
from blotter.values.batch import Records, Verdicts, mask, whole
from blotter.values.text import decode
from blotter.wording import listed, suggest

log = logging.getLogger("blotter")


class Shaper:
    """For one file's messages, in order. One that cannot be parsed goes as it is, for a job to reject."""

    def __init__(self, name: str, form: Form, key: Sequence[str], *, as_json: bool) -> None:
        self._name, self._form, self._key, self._as_json = name, form, key, as_json
        self._header: bytes | None = None
        self._key_was_seen = self._warned = False

    def shape(self, messages: pa.Array) -> tuple[pa.Array, pa.Array | None]:
        """The values and their keys. A key is NULL where all its fields are blank."""
        if self._form.kind == "delimited":
            messages, fields = self._delimited(messages)
        else:
            fields = self._json_fields(messages) if self._key else []
        if not fields:
            return messages, None
        trimmed = [pc.utf8_trim_whitespace(field).fill_null("") for field in fields]
        keys = pc.binary_join_element_wise(*trimmed, "|")
        return messages, pc.if_else(pc.equal(keys, "|" * (len(fields) - 1)), None, keys).cast(pa.binary())

    def _delimited(self, lines: pa.Array) -> tuple[pa.Array, list[pa.Array]]:
        header = self._form.header or ()
        key = self._places(header)
        if self._as_json:
            lines = self._without_header(lines)
        if not len(lines):
            return lines, []
        named = sorted(locate({name: [name] for name in header if name.strip()}, header).values())
        verdicts = Verdicts(len(lines))
        records = Records(lines, np.arange(len(lines)))
        wanted = named if self._as_json else key
        columns = split(records, self._form.delimiter, self._form.width, wanted, verdicts, exact=True)
        text = {place: decode(values, None) for place, values in columns.items()}
        if not self._as_json:
            return lines, [text[place] for place in key]

        objects = rows_as_json(pa.table({header[place].strip(): text[place] for place in text}))
        broken, reasons = verdicts.rejected()
        parsed = np.zeros(len(lines), bool)
        parsed[verdicts.clear()] = True
        parsed &= mask(decode(lines, None).is_valid())
        kept = np.union1d(verdicts.clear(), broken)  # blank lines are the rest
        if len(broken) and not self._warned:
            self._warned = True
            log.warning("%s has records that cannot be split (%s); they go unparsed", self._name, reasons[0])
        return pc.if_else(parsed, objects, lines).take(kept), [text[place].take(kept) for place in key]

    def _without_header(self, lines: pa.Array) -> pa.Array:
        """Also drops a title above the header, and the header's repeats where files were pasted together."""
        if self._header is None:
            top = lines[: self._form.header_line].to_pylist()
            first_names = [cells(line, self._form.delimiter, None)[: self._form.width] for line in top]
            header = list(self._form.header or ())
            place = first_names.index(header) if header in first_names else len(top) - 1
            if not top:
                return lines
            if any(name.strip().isdecimal() for name in header):
                log.warning("Taking this line of %s for its header: %s", self._name, listed(header))
            self._header, lines = top[place], lines[place:]
        return lines.filter(pc.not_equal(lines, self._header))

    def _json_fields(self, messages: pa.Array) -> list[pa.Array]:
        text = decode(messages, None)
        names = keys_in(text)
        if names and not self._key_was_seen:
            self._places(names)
            self._key_was_seen = True
        return [
            _json_field(text, [name for name in names if normalized(name) == normalized(key)])
            for key in self._key
        ]

    def _places(self, names: Sequence[str]) -> list[int]:
        places = locate({field: [field] for field in self._key}, names)
        for field in self._key:
            if field not in places:
                raise DataError(f"{self._name} has no field {field} for --key. {suggest(field, names)}")
        return [places[field] for field in self._key]


def _json_field(text: pa.Array, spellings: list[str]) -> pa.Array:
    field = pa.nulls(len(text), pa.string())
    for name in spellings:
        query = "SELECT try(json_extract_string(value, ?)) FROM raw"
        field = pc.coalesce(
            field, whole(evaluate(query, [pointer_to(name)], raw=pa.table({"value": text}))[0])
        )
    return field
