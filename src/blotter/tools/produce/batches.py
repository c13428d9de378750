"""What `produce` sends, from each kind of source."""

import json
import threading
from collections.abc import Iterator, Sequence
from itertools import count as count_from

import pyarrow as pa

from blotter.formats.detection import Form, find_form
from blotter.formats.file import File
from blotter.formats.records import raw_messages, rows_as_json
from blotter.tools.produce.messages import Shaper
from blotter.tools.produce.pacing import Messages, Numbered

# Python objects for a whole block would fall out of the processor's cache before they were sent.
SLICE_ROWS = 2000


def from_files(files: list[File], key: Sequence[str], *, as_json: bool) -> Iterator[Messages]:
    for file in files:
        shaper = Shaper(file.name, find_form(file), key, as_json=as_json) if key or as_json else None
        for messages in raw_messages(file):
            yield from _sliced(*shaper.shape(messages) if shaper else (messages, None))


def from_growing(
    name: str, key: Sequence[str], stop: threading.Event, *, as_json: bool
) -> Iterator[Messages]:
    from blotter.tools.produce.growing import growing_messages

    shaper, shaped_form = None, None
    for found in growing_messages(name, stop):
        if found is None:
            yield [], None  # gives the sender a turn to report failures
            continue
        form, messages = found
        if (key or as_json) and form.kind != "lines" and form is not shaped_form:
            shaper, shaped_form = Shaper(name, form, key, as_json=as_json), form
        yield from _sliced(*shaper.shape(messages) if shaper else (messages, None))


def from_portal(url: str, key: Sequence[str], stop: threading.Event, *, follow: bool) -> Iterator[Messages]:
    from blotter.sources.socrata import parsed_pages

    shaper = Shaper(url, Form("json_lines"), key or [":id"], as_json=True)
    for page in parsed_pages(url, follow, stop):
        rows = [json.dumps(row, separators=(",", ":")) for row in page.rows]
        yield from _sliced(*shaper.shape(pa.array(rows, pa.binary())))


def synthetic(
    kind: str, count: int | None, seed: int, thread: int, threads: int, pace: dict[str, float]
) -> Iterator[Numbered]:
    """One thread's share. `pace` is the `start` and `rate` that date ticks and calls, where they are live."""
    from blotter.tools.synthetic import BLOCK, call_block, offense_block, tick_block

    for first in count_from(thread * BLOCK, threads * BLOCK):
        size = BLOCK if count is None else min(BLOCK, count - first)
        if size <= 0:
            return
        if kind == "offenses":
            assert count is not None
            rows = offense_block(first, count, seed)
            yield Numbered(first, _listed(rows_as_json(rows)), _listed(rows["INCIDENT_NUMBER"]))
        else:
            block = tick_block if kind == "ticks" else call_block
            yield Numbered(first, _listed(block(first, size, seed, **pace)))


def _sliced(values: pa.Array, keys: pa.Array | None) -> Iterator[Messages]:
    for start in range(0, len(values), SLICE_ROWS):
        rows = slice(start, start + SLICE_ROWS)
        yield _listed(values[rows]), None if keys is None else _listed(keys[rows])


def _listed(values: pa.Array) -> list[bytes]:
    listed: list[bytes] = (
        values.cast(pa.binary()).to_numpy(zero_copy_only=False).tolist()
    )  # twice to_pylist's speed
    return listed
