"""The files and topics that are measured, made once and kept in the work folder."""

import gzip
import json
import logging
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import count, islice
from pathlib import Path

import duckdb
import pyarrow as pa
from confluent_kafka.admin import AdminClient

from blotter.kafka.admin import ensure_topic
from blotter.kafka.client import Topic
from blotter.kafka.sender import Sender
from blotter.tools import synthetic
from blotter.tools.broker import Broker
from blotter.tools.synthetic.city import OFFENSES

log = logging.getLogger("benchmarks")

REAL_CALLS = Path(__file__).parents[2] / "shared" / "data" / "sf" / "calls-for-service.json.gz"
PARTITIONS = {"calls": 2, "ticks": 4}

# As in Boston's export, a few descriptions are not plain ASCII.
EXPORT = """
COPY (SELECT * REPLACE (replace(OFFENSE_DESCRIPTION, 'ARSON', 'ARSON - CAFÉ') AS OFFENSE_DESCRIPTION)
      FROM offenses) TO $path (FORMAT csv)
"""


class Inputs:
    def __init__(self, work: Path) -> None:
        self._folder = work / "data"
        self._folder.mkdir(parents=True, exist_ok=True)
        self.calls_origin = "real" if REAL_CALLS.exists() else "synthetic"

    def offenses(self, rows: int) -> Path:
        def write(path: Path) -> None:
            blocks = (synthetic.offense_block(first, rows) for first in range(0, rows, synthetic.BLOCK))
            batches = (batch for block in blocks for batch in block.to_batches())
            reader = pa.RecordBatchReader.from_batches(synthetic.offenses(1).schema, batches)
            with duckdb.connect() as database:
                database.register("offenses", reader)
                database.execute(EXPORT, {"path": str(path)})

        return self._file(f"offenses-{rows}.csv", write)

    def offenses_in_windows_1252(self, rows: int) -> Path:
        def write(path: Path) -> None:
            with self.offenses(rows).open(encoding="utf-8") as text, path.open("wb") as copy:
                while piece := text.read(2**24):
                    copy.write(piece.encode("cp1252"))

        return self._file(f"offenses-{rows}-cp1252.csv", write)

    def codes(self) -> Path:
        """As in Boston's table, a third of the codes are listed twice."""
        rows = [f"{offense.code},{offense.name} - ALL KINDS" for offense in OFFENSES]
        rows += [f"{offense.code},{offense.name} - FORMER NAME" for offense in OFFENSES[2::3]]
        return self._file("codes.csv", lambda path: path.write_text("\n".join(["CODE,NAME", *rows, ""])))

    def calls(self, size: int) -> Path:
        """JSON Lines."""

        def write(path: Path) -> None:
            with path.open("wb") as lines:
                for block in self._blocks("calls", size):
                    lines.write(b"\n".join(block) + b"\n")

        return self._file(f"calls-{self.calls_origin}-{size}.jsonl", write)

    def topic(self, broker: Broker, feed: str, size: int) -> Topic:
        """Compressed with lz4, and keyed by each message's number."""
        origin = f"-{self.calls_origin}" if feed == "calls" else ""
        topic = Topic(broker.address, f"{feed}{origin}-{size}")
        filled = broker.data.with_name(f"{broker.data.name}-filled") / topic.name
        if not filled.exists():
            log.info("Filling the topic %s", topic.name)
            _delete(topic)
            ensure_topic(topic, {}, PARTITIONS[feed])
            sender, keys = Sender(topic, {"linger.ms": "50"}), (b"%d" % number for number in count(1))
            for block in self._blocks(feed, size):
                sender.send(islice(keys, len(block)), block)
            sender.flush()
            filled.parent.mkdir(exist_ok=True)
            filled.touch()
        return topic

    def _blocks(self, feed: str, size: int) -> Iterator[list[bytes]]:
        for first in range(0, size, synthetic.BLOCK):
            length = min(synthetic.BLOCK, size - first)
            if feed == "calls" and self.calls_origin == "real":
                calls = self._real_calls
                # Each copy gets an id of its own, so that a keyed source has as many keys as messages.
                yield [
                    b'{"crime_id":"%d",%s' % (100_000_000 + number, calls[number % len(calls)])
                    for number in range(first, first + length)
                ]
            else:
                make = synthetic.call_block if feed == "calls" else synthetic.tick_block
                yield make(first, length).cast(pa.binary()).to_pylist()

    @cached_property
    def _real_calls(self) -> list[bytes]:
        """Each call's JSON, from after its id."""
        calls = json.loads(gzip.decompress(REAL_CALLS.read_bytes()))
        for call in calls:
            del call["crime_id"]
        return [json.dumps(call, separators=(",", ":")).encode()[1:] for call in calls]

    def _file(self, name: str, write: Callable[[Path], object]) -> Path:
        path = self._folder / name
        if not path.exists():
            log.info("Writing %s", path)
            staged = path.with_name(f"{name}.partial")
            write(staged)
            staged.replace(path)
        return path


@contextmanager
def temporary_topic(broker: Broker, partitions: int) -> Iterator[Topic]:
    topic = Topic(broker.address, f"temporary-{uuid.uuid4().hex}")
    ensure_topic(topic, {}, partitions)
    try:
        yield topic
    finally:
        _delete(topic)


def _delete(topic: Topic) -> None:
    admin = AdminClient({"bootstrap.servers": topic.servers, "log_level": 0})
    if topic.name in admin.list_topics(timeout=30).topics:
        admin.delete_topics([topic.name])[topic.name].result()
