"""An executor's share of a stream's batch, from Spark's Kafka source to the parser."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa

from blotter.formats.parser import Parsed, Parser, RecordMapping
from blotter.values.batch import Records

COLUMNS = ("value", "offset", "partition")
TIMES = "unix_millis(timestamp) AS time"  # only a source with a key needs them


def parse_messages(
    mapping: RecordMapping,
    topic: str,
    then: Callable[[Iterable[Parsed]], Iterator[Any]],
    batches: Iterator[pa.RecordBatch],
) -> Iterator[Any]:
    parser = Parser(mapping, topic)
    records = (Records(batch[0], *(column.to_numpy() for column in batch.columns[1:])) for batch in batches)
    return then(map(parser.parse, filter(len, records)))
