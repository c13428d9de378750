"""Reading a topic back with a plain client."""

import time
from contextlib import suppress

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from blotter.errors import DataError
from blotter.kafka.admin import describe
from blotter.kafka.client import Topic, client_settings


def messages(url, properties=None):
    """Everything in the topic now, each partition in order."""
    topic, properties = Topic.parse(url), properties or {}
    unfinished = set(range(describe(topic, properties).partitions))
    settings = {"group.id": "tests", "enable.auto.commit": False, "enable.partition.eof": True}
    consumer = Consumer(client_settings(topic, properties) | settings | {"fetch.wait.max.ms": 10})
    consumer.assign([TopicPartition(topic.name, partition, OFFSET_BEGINNING) for partition in unfinished])
    found, deadline = [], time.monotonic() + 60
    while unfinished:
        assert time.monotonic() < deadline
        for message in consumer.consume(10_000, 0.02):
            if message.error():
                assert message.error().code() == KafkaError._PARTITION_EOF
                unfinished.discard(message.partition())
            else:
                found.append(message)
    consumer.close()
    return found


def values(url, properties=None):
    return [message.value() for message in messages(url, properties)]


def wait_for(url, count):
    """Until the topic exists and holds at least so many messages."""
    deadline = time.monotonic() + 30
    while True:
        with suppress(DataError):
            if len(messages(url)) >= count:
                return
        assert time.monotonic() < deadline, f"{url} never held {count} messages"
        time.sleep(0.05)
