import os
import threading

import pytest
from support import free_port
from topics import messages, values

from blotter.errors import DataError
from blotter.kafka import sender as sending
from blotter.kafka.admin import ensure_topic
from blotter.kafka.client import Topic
from blotter.kafka.sender import Sender

NUMBERS = [b"%d" % number for number in range(1, 3001)]


def sender_to(url, partitions=1, properties=None):
    ensure_topic(Topic.parse(url), {}, partitions)
    return Sender(Topic.parse(url), properties or {})


def test_a_full_queue_loses_and_repeats_nothing(topic):
    sender = sender_to(topic, properties={"queue.buffering.max.messages": "70"})
    sender.send(NUMBERS, iter(NUMBERS))
    sender.flush()
    assert [(message.key(), message.value()) for message in messages(topic)] == [(n, n) for n in NUMBERS]


@pytest.mark.parametrize("client_limit", ["1000000", "9000000"], ids=["by the client", "by the broker"])
def test_an_oversized_message_is_named_and_the_rest_arrive(topic, client_limit):
    sender = sender_to(topic, properties={"message.max.bytes": client_limit})
    sender.send([b"1", b"2", b"3"], [b"before", os.urandom(2_000_000), b"after"])
    with pytest.raises(DataError, match=r"1 message was not delivered.*too large.*keyed '2'\.$"):
        sender.flush()
    assert values(topic) == [b"before", b"after"]


def test_unacknowledged_messages_are_counted_and_named():
    settings = {"delivery.timeout.ms": "100", "queue.buffering.max.messages": "1000"}
    sender = Sender(Topic(f"127.0.0.1:{free_port()}", "calls"), settings)
    with pytest.raises(DataError, match=r"3,000 messages were not delivered.*not acknowledged.*'1', '2'"):
        sender.send(NUMBERS, NUMBERS)


def test_a_stop_does_not_wait_long_for_a_dead_broker(monkeypatch):
    monkeypatch.setattr(sending, "GRACE_SECONDS", 0.1)
    stop = threading.Event()
    sender = Sender(Topic(f"127.0.0.1:{free_port()}", "calls"), {}, stop)
    sender.send(NUMBERS[:2], NUMBERS[:2])
    stop.set()
    with pytest.raises(DataError, match="2 messages were not delivered"):
        sender.flush()


def test_a_key_goes_to_the_partition_that_the_java_client_picks(topic):
    # Utils.toPositive(Utils.murmur2(key)) % 7, as computed by kafka-clients 4.4.
    java = {"1": 2, "22": 6, "333": 2, "4444": 3, "55555": 3, "I182070945": 1, "row-abcd_efgh": 0, "Café": 3}
    sender = sender_to(topic, partitions=7)
    sender.send(map(str.encode, java), [b""] * len(java))
    sender.flush()
    assert {message.key().decode(): message.partition() for message in messages(topic)} == java
