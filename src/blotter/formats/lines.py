"""Plain text, where each line is one record with one field."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from blotter.formats.format import Columns, LineScanner
from blotter.formats.scanning import Blocks, scan_lines
from blotter.formats.text import TextFormat
from blotter.jobs.source import SourceSpec
from blotter.values.batch import Records, Verdicts
from blotter.values.text import decode_or_reject


@dataclass(frozen=True, kw_only=True)
class Lines(TextFormat):
    def scan_blocks(self, blocks: Blocks) -> Iterator[Records]:
        return scan_lines(blocks)

    def line_scanner(self) -> LineScanner:
        return partial(scan_lines, with_ends=True)

    def split_text(
        self, records: Records, source: SourceSpec, verdicts: Verdicts, encoding: str | None
    ) -> Columns:
        text = decode_or_reject(records.values, encoding, verdicts)
        verdicts.skip(pc.utf8_is_space(text), "blank")
        return dict.fromkeys(source.fields, text)

    def names(self, batches: Iterator[Records]) -> list[str]:
        return []

    def message_fields(self, messages: pa.Array, names: Sequence[str]) -> tuple[list[str], Columns]:
        return [], {}

    def job_settings(self) -> dict[str, str]:
        return {"format": "text"}
