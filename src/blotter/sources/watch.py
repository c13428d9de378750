"""Making sure that a topic is still the one a store has read, with every offset it needs."""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress

from confluent_kafka import Consumer, KafkaException, TopicPartition

from blotter.errors import DataError
from blotter.kafka.admin import Admin
from blotter.kafka.client import Topic
from blotter.store.progress import Bookmark

log = logging.getLogger("blotter")

CHECK_SECONDS = 1
MISSING_SECONDS = 3  # a restarted broker may take a moment to list its topics
PATIENCE_SECONDS = 15


class TopicWatch:
    """Holds the offsets to read next. Whoever reads the topic moves them on."""

    def __init__(
        self, topic: Topic, properties: Mapping[str, str], stored: Bookmark | None, accept_loss: bool
    ) -> None:
        self.topic = topic
        self.properties = properties
        self._accept_loss = accept_loss
        self._admin = Admin(topic, properties)
        found = self._admin.find()
        if found is None:
            raise DataError(f"There is no topic {topic.name} on {topic.servers}. {self._admin.suggestion()}")
        self._is_fresh = stored is None
        self._id = stored.topic_id if stored else found.id
        self._require_same(found.id)
        self._losses = list(stored.losses) if stored else []
        self._answered = time.monotonic()
        self._missing_since: float | None = None
        self.partitions = found.partitions
        self.offsets = dict(stored.offsets) if stored else {}
        self.connected = True
        self.outages = 0  # that are over

    def bookmark(self) -> Bookmark:
        return Bookmark(self.topic.name, self._id, dict(self.offsets), list(self._losses))

    def check(self, *, now: bool = False) -> bool:
        """Whether the broker has vouched for the topic within the last second. Also finds new partitions."""
        if self.connected and not now and time.monotonic() - self._answered < CHECK_SECONDS:
            return True
        asked = time.monotonic()
        try:
            found = self._admin.find()
        except DataError:
            # A client that saw a broker shut down may never reach it again; a new one does.
            self._admin = Admin(self.topic, self.properties)
            if self.connected:
                log.warning("Lost the Kafka broker at %s; waiting for it to return.", self.topic.servers)
            self.connected = False
            return False
        if found is None:
            self.connected, self._missing_since = False, self._missing_since or time.monotonic()
            if time.monotonic() - self._missing_since > MISSING_SECONDS:
                raise DataError(
                    f"The topic {self.topic.name} was deleted. What was read of it is in the store."
                )
            return False
        self._require_same(found.id)
        if not self.connected or time.monotonic() - asked > CHECK_SECONDS:
            self.outages += 1
        if not self.connected:
            log.info("The Kafka broker at %s is back.", self.topic.servers)
        self.connected, self._missing_since, self._answered = True, None, time.monotonic()
        self.partitions = max(self.partitions, found.partitions)
        return True

    def align(self, consumer: Consumer) -> dict[int, int]:
        """Checks each partition's offset against what the broker holds, and returns the present ends."""
        ends = {}
        for partition in range(self.partitions):
            first, ends[partition] = self._range(consumer, partition)
            wanted = self.offsets.setdefault(partition, first if self._is_fresh else 0)
            if wanted < first:
                self._lose(partition, wanted, first)
            elif wanted > ends[partition] and self.check(now=True):
                raise DataError(
                    f"Partition {partition} of {self.topic.name} ends at offset {ends[partition]}, but the store "
                    f"has read up to {wanted}: the broker has lost messages. Name a new store to start again."
                )
        self._is_fresh = False
        return ends

    def _range(self, consumer: Consumer, partition: int) -> tuple[int, int]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                if found := consumer.get_watermark_offsets(
                    TopicPartition(self.topic.name, partition), timeout=3
                ):
                    return found
                cause = "no answer"
            except KafkaException as error:  # a new partition has no leader for a moment
                cause = error.args[0].str()
            if time.monotonic() > deadline:
                raise DataError(f"Cannot read partition {partition} of {self.topic.url}: {cause}.")
            with suppress(KafkaException):
                consumer.list_topics(self.topic.name, timeout=3)  # it may not have heard of a new partition
            time.sleep(0.05)

    def _lose(self, partition: int, wanted: int, first: int) -> None:
        gap = f"Offsets {wanted} to {first - 1} of partition {partition} of {self.topic.name}"
        if not self._accept_loss:
            raise DataError(
                f"{gap} were deleted before they were read, probably by the topic's retention. "
                "To go on without them, add --accept-loss; the store records the gap."
            )
        log.warning("%s are lost; going on without them.", gap)
        self._losses.append([partition, wanted, first - 1])
        self.offsets[partition] = first

    def _require_same(self, topic_id: str) -> None:
        if topic_id != self._id:
            raise DataError(
                f"The topic {self.topic.name} was deleted and recreated (its id was {self._id}, and is {topic_id}), "
                "so the stored offsets mean nothing. Name a new store to read it from its start."
            )
