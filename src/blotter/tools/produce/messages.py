"""Making messages of a file's records: as they are or as JSON, and keyed by their fields."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from blotter.errors import DataError
from blotter.formats.format import Format
from blotter.formats.names import locate
from blotter.values.batch import Records
from blotter.wording import suggest


class MessageEncoder:
    """Encodes one file's records. One that cannot be parsed goes as it is, for a job to reject."""

    def __init__(self, name: str, key: Sequence[str], *, as_json: bool) -> None:
        self._name, self._key, self._as_json = name, key, as_json
        self._encoding: str | None = None
        self._key_was_seen = False

    def encode(self, format: Format, records: Records) -> tuple[pa.Array, pa.Array | None]:
        """Returns the values and their keys. A key is NULL where all its fields are blank."""
        self._encoding = self._encoding or format.encoding_of(records)
        messages = Records(format.to_messages(records, self._encoding), records.offsets)
        values = messages.values
        if self._as_json:
            messages, values = format.to_json(messages, self._name)
        return values, self._keys(format, messages.values) if self._key else None

    def _keys(self, format: Format, messages: pa.Array) -> pa.Array | None:
        names, fields = format.message_fields(messages, self._key)
        if names and not self._key_was_seen:
            found = locate({field: [field] for field in self._key}, names)
            for field in self._key:
                if field not in found:
                    raise DataError(f"{self._name} has no field {field} for --key. {suggest(field, names)}")
            self._key_was_seen = True
        if not fields:
            return None
        parts = [pc.utf8_trim_whitespace(fields[field]).fill_null("") for field in self._key]
        keys = pc.binary_join_element_wise(*parts, "|")
        return pc.if_else(pc.equal(keys, "|" * (len(parts) - 1)), None, keys).cast(pa.binary())
