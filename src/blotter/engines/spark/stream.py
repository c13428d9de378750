"""Structured Streaming from the store's offsets.

Spark calls back on a thread of its own, which reduces the batch and then waits. The caller's thread
commits it, and meanwhile watches the topic. The store alone remembers offsets, so each query starts from
them with a fresh checkpoint, and starting another is the answer to a new partition or a lost broker.
"""

import json
import queue
import tempfile
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from confluent_kafka import KafkaException, TopicPartition
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.streaming.query import StreamingQuery

from blotter.engines.interface import BatchSpec
from blotter.engines.spark.client import java_properties
from blotter.engines.spark.messages import COLUMNS, TIMES, parse_messages
from blotter.engines.spark.reduction import Reduction
from blotter.engines.spark.reports import run_on_executors
from blotter.engines.spark.session import SPARK_FAULTS, cause_of, cores
from blotter.engines.spark.settings import ARROW_BYTES
from blotter.errors import DataError, QueryError
from blotter.kafka.properties import without_secrets
from blotter.sources.interface import Pace
from blotter.sources.topic import IDLE_SECONDS, MAX_BATCH, open_consumer
from blotter.sources.watch import TopicWatch
from blotter.sql import temporary_folder
from blotter.store.batch import Batch

TASK_MESSAGES = 2_500_000  # a longer stretch of one partition is shared among tasks
SMALL_BYTES = 1000  # 100,000 such messages make an Arrow batch of 100 MB
ATTEMPTS = 2  # in a row, while the broker answers; Spark itself retries each task
TUNING = {"max.poll.records": "10000", "request.timeout.ms": "10000", "default.api.timeout.ms": "10000"}


@dataclass
class _Reduced:
    outcome: Batch | Exception
    ends: dict[int, int]
    taken: threading.Event = field(default_factory=threading.Event)


class Stream:
    def __init__(self, session: SparkSession, watch: TopicWatch, pace: Pace, spec: BatchSpec) -> None:
        self._session, self._watch, self._pace, self._spec = session, watch, pace, spec
        self._properties = TUNING | java_properties(watch.properties) | {"isolation.level": "read_committed"}
        self._reduction = Reduction(session, spec)
        usual = MAX_BATCH if self._reduction.returns_records else TASK_MESSAGES * cores(session)
        self._most = pace.max_batch or usual
        self._consumer = open_consumer(watch.topic, watch.properties)
        self._ends: dict[int, int] = {}
        self._failures = 0

    def batches(self) -> Iterator[Batch]:
        watch, pace = self._watch, self._pace
        with closing(self), closing(self._reduction):
            while (yield from self._await_broker()):
                self._align()
                if pace.until_end and self._ends == watch.offsets:
                    break
                self._limit_arrow_batches()
                try:
                    if (yield from self._follow()):
                        break
                except SPARK_FAULTS as error:
                    self._failures += watch.check(now=True)
                    if self._failures >= ATTEMPTS:
                        self._align()  # it explains lost offsets better
                        cause = without_secrets(cause_of(error), watch.properties)
                        raise DataError(f"Spark failed on {watch.topic.url}: {cause}") from None
            if watch.connected and self._ends:
                yield Batch(bookmark=watch.bookmark(), lag=self._lag())

    def close(self) -> None:
        self._consumer.close()

    def _follow(self) -> Generator[Batch, None, bool]:
        """Runs one query, and returns False if another must follow it."""
        watch, pace, reduced = self._watch, self._pace, queue.Queue[_Reduced]()
        with self._query(reduced) as (query, in_hand):
            while not (pace.stop.is_set() and not (in_hand.is_set() and watch.connected)):
                try:
                    yield from self._take(reduced.get(timeout=IDLE_SECONDS / 4), in_hand)
                except queue.Empty:
                    if not query.isActive:
                        query.awaitTermination()  # raises what ended it
                        return True
                    if watch.connected and watch.partitions > len(watch.offsets) and not pace.until_end:
                        return False
                    yield self._beat(is_idle=not in_hand.is_set())
        return True

    def _take(self, reduced: _Reduced, in_hand: threading.Event) -> Iterator[Batch]:
        watch, pace, batch = self._watch, self._pace, reduced.outcome
        # Messages of a recreated topic look like any others, so none go on unless the broker vouches.
        if not (yield from self._await_broker()):
            return
        spans = {
            p: (watch.offsets[p], end) for p, end in sorted(reduced.ends.items()) if end > watch.offsets[p]
        }
        if isinstance(batch, QueryError):
            raise batch.on_offsets(watch.offsets, reduced.ends)
        if isinstance(batch, Exception):
            raise batch
        watch.offsets.update(reduced.ends)
        watch.note_last_messages(self._consumer, list(spans))
        self._failures, due = 0, time.monotonic() - batch.seconds + pace.trigger
        if not pace.until_end:
            self._look_up_ends()
        yield replace(batch, bookmark=watch.bookmark(), lag=self._lag())
        in_hand.clear()
        was_cut_short = sum(end - first for first, end in spans.values()) > self._most - len(reduced.ends)
        if batch.ledger.read and not pace.until_end and not (was_cut_short and any(self._lag().values())):
            while (wait := due - time.monotonic()) > 0 and not pace.stop.wait(min(wait, IDLE_SECONDS)):
                yield self._beat(is_idle=False)
        if not pace.stop.is_set():
            reduced.taken.set()

    @contextmanager
    def _query(self, reduced: queue.Queue[_Reduced]) -> Iterator[tuple[StreamingQuery, threading.Event]]:
        in_hand, over, name = threading.Event(), threading.Event(), self._watch.topic.name
        columns = [*COLUMNS, *([TIMES] if self._spec.mapping.key else [])]

        def reduce(messages: DataFrame, number: int) -> None:
            if over.is_set():
                return
            in_hand.set()
            started = time.perf_counter()
            outcome: Batch | Exception
            try:
                task = partial(parse_messages, self._spec.mapping, name, self._reduction.task())
                batch = self._reduction.collect(run_on_executors(messages, task, self._reduction.schema))
                outcome = replace(batch, seconds=time.perf_counter() - started)
            except Exception as error:
                outcome = error
            # The last line of the checkpoint's entry is the only account of this batch's own offsets.
            ends = json.loads(Path(checkpoint, "offsets", str(number)).read_text().splitlines()[-1])[name]
            reduced.put(done := _Reduced(outcome, {int(p): offset for p, offset in ends.items()}))
            while not (done.taken.wait(0.05) or over.is_set()):
                pass

        with tempfile.TemporaryDirectory(dir=temporary_folder()) as checkpoint:
            messages = self._session.readStream.format("kafka").options(**self._options()).load()
            writer = messages.selectExpr(*columns).writeStream.foreachBatch(reduce)
            writer = writer.trigger(availableNow=True) if self._pace.until_end else writer
            query = writer.option("checkpointLocation", Path(checkpoint).as_uri()).start()
            try:
                yield query, in_hand
            finally:
                over.set()
                with suppress(*SPARK_FAULTS):
                    query.stop()

    def _options(self) -> dict[str, str]:
        topic, offsets = self._watch.topic, self._watch.offsets
        return {f"kafka.{name}": value for name, value in self._properties.items()} | {
            "kafka.bootstrap.servers": topic.servers,
            "kafka.allow.auto.create.topics": "false",
            "kafka.enable.metrics.push": "false",
            "assign": json.dumps({topic.name: sorted(offsets)}),
            "startingOffsets": json.dumps({topic.name: offsets}),
            "failOnDataLoss": "true",
            "maxOffsetsPerTrigger": str(self._most),
            "maxRecordsPerPartition": str(TASK_MESSAGES),
        }

    def _align(self) -> None:
        if self._watch.outages:  # the old client may never find the broker again
            self.close()
            self._consumer = open_consumer(self._watch.topic, self._watch.properties)
        with suppress(KafkaException):  # an idle consumer does not learn of new partitions by itself
            self._consumer.list_topics(self._watch.topic.name, timeout=5)
        self._ends = self._watch.align(self._consumer)

    def _limit_arrow_batches(self) -> None:
        """Lifts the limit for small messages: to keep to one, Java spends a quarter of its time weighing them."""
        watch, sizes = self._watch, []
        unread = [
            TopicPartition(watch.topic.name, p, watch.offsets[p]) for p, lag in self._lag().items() if lag
        ]
        if sum(self._lag().values()) > MAX_BATCH and not self._failures:
            self._consumer.assign(unread)
            sizes = list(map(len, self._consumer.consume(1000, 1)))
            self._consumer.unassign()
        self._session.conf.set(ARROW_BYTES, str(2**31 - 1) if sizes and max(sizes) < SMALL_BYTES else "32m")

    def _await_broker(self) -> Generator[Batch, None, bool]:
        """Waits for the broker, and returns False if told to stop while it is away."""
        while not self._watch.check(now=True):
            yield Batch(lag=self._lag(), connected=False)
            if self._pace.stop.wait(IDLE_SECONDS):
                return False
        return True

    def _beat(self, *, is_idle: bool) -> Batch:
        """Returns an empty batch, which keeps the caller's clocks running."""
        connected = self._watch.check()
        bookmark = self._watch.bookmark() if is_idle and not self._pace.until_end else None
        return Batch(bookmark=bookmark, lag=self._lag(), connected=connected)

    def _look_up_ends(self) -> None:
        with suppress(KafkaException):  # the lag is only a report
            for partition in self._ends:
                place = TopicPartition(self._watch.topic.name, partition)
                if marks := self._consumer.get_watermark_offsets(place, timeout=1):
                    self._ends[partition] = marks[1]

    def _lag(self) -> dict[int, int]:
        return {p: max(end - self._watch.offsets[p], 0) for p, end in self._ends.items()}
