"""Bytes to text."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from blotter.values.batch import Verdicts, byte_view, cut, per_distinct

# Left to choose among all encodings, charset-normalizer takes a few stray bytes for cp775 or cp1250.
SINGLE_BYTE = ["cp1252", "mac_roman"]
WIDE = ["utf_16", "utf_16_le", "utf_16_be"]

# Well-formed UTF-8, from table 3-7 of the Unicode standard.
UTF8 = (
    r"^(?:[\x00-\x7f]|[\xc2-\xdf][\x80-\xbf]"
    r"|(?:\xe0[\xa0-\xbf]|[\xe1-\xec\xee\xef][\x80-\xbf]|\xed[\x80-\x9f])[\x80-\xbf]"
    r"|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf]{2})*$"
)


def name_encoding(sample: bytes, among: list[str]) -> str | None:
    from charset_normalizer import from_bytes

    best = from_bytes(sample, cp_isolation=among, threshold=1).best()
    return best.encoding if best else None


def encoding_of(lines: pa.Array) -> str | None:
    """The encoding of those lines that are not UTF-8, if there are any."""
    foreign = _not_utf8(lines)
    if foreign is None:
        return None
    return name_encoding(b"\n".join(lines.filter(foreign)[:200].to_pylist()), SINGLE_BYTE)


def decode(values: pa.Array, encoding: str | None) -> pa.Array:
    """Decodes each value as UTF-8, or failing that in `encoding`. What does not decode becomes NULL."""
    foreign = _not_utf8(values)
    text = values.view(pa.string())
    if foreign is None:
        return text
    if encoding is None:
        return pc.if_else(foreign, None, text)

    def transcode(distinct: pa.Array) -> pa.Array:
        decoded = pa.array([value.decode(encoding, "replace") for value in distinct.to_pylist()], pa.string())
        return pc.if_else(pc.match_substring(decoded, "\ufffd"), None, decoded)

    return pc.replace_with_mask(text, foreign, per_distinct(values.filter(foreign), transcode))


def decode_or_reject(values: pa.Array, encoding: str | None, verdicts: Verdicts) -> pa.Array:
    """Decodes the values, and rejects the records whose value does not decode."""
    text = decode(values, encoding)
    if text.null_count > values.null_count:
        verdicts.reject(pc.and_(text.is_null(), values.is_valid()), "bytes that are not text")
    return text


def without_line_ends(values: pa.Array) -> pa.Array:
    return pc.ascii_rtrim(values.view(pa.string()), "\r\n").view(pa.binary())


def _not_utf8(values: pa.Array) -> pa.Array | None:
    """Marks the values that are not UTF-8, if any are. Checking all their bytes at once usually suffices."""
    data, bounds = byte_view(values)
    if data.max(initial=0) < 0x80:
        return None
    with suppress(pa.ArrowInvalid):
        cut(data, bounds[[0, -1]]).cast(pa.string())
        if not (data.take(bounds[:-1], mode="clip") & 0xC0 == 0x80).any():
            return None
    suspect = pc.invert(pc.string_is_ascii(values.view(pa.string()))).fill_null(False)
    malformed = pc.invert(pc.match_substring_regex(values.filter(suspect), UTF8))
    return pc.replace_with_mask(suspect, suspect, malformed) if malformed.true_count else None
