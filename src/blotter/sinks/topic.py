"""Rows to a Kafka topic, as JSON, keyed so that a repeat is harmless."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from blotter.kafka.admin import ensure_topic
from blotter.kafka.client import Topic
from blotter.kafka.sender import Sender
from blotter.sinks.text import chunks, json_rows


class TopicOutput:
    def __init__(self, topic: Topic, properties: Mapping[str, str]) -> None:
        ensure_topic(topic, properties)
        self._sender = Sender(topic, properties)

    def send(self, rows: pa.Table, keys: pa.Table) -> None:
        """Returns once every row is acknowledged."""
        for some_rows, some_keys in zip(chunks(rows), chunks(keys), strict=True):
            self._sender.send(_messages(some_keys), _messages(some_rows))
        self._sender.flush()

    def withdraw(self, keys: pa.Table) -> None:
        """Sends tombstones for rows that have left a result."""
        self._sender.send(_messages(keys), [None] * len(keys))
        self._sender.flush()


def _messages(table: pa.Table) -> Sequence[bytes]:
    return list(json_rows(table).cast(pa.binary()).to_pylist())
