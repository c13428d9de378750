"""Sending a file's lines to a topic. The figure is seconds."""

from collections.abc import Callable
from functools import partial

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from benchmarks.bench import Bench, Contenders, Run
from benchmarks.inputs import PARTITIONS, temporary_topic
from benchmarks.processes import Failure, Usage
from blotter.kafka.client import Topic

LINES = 1_000_000


def contenders(bench: Bench) -> Contenders:
    file = bench.inputs.calls(bench.scaled(LINES))

    def blotter(topic: Topic) -> Usage:
        return bench.blotter("produce", file, topic.url)

    def loop(topic: Topic) -> Usage:
        return bench.script("produce_loop", file, topic.servers, topic.name)

    def new_topic() -> Topic:
        return bench.enter_context(temporary_topic(bench.broker, PARTITIONS["calls"]))

    blotter(answer := new_topic())  # not measured: it also warms the broker and the page cache
    expected = _digest(answer)

    def run(send: Callable[[Topic], Usage]) -> Run:
        usage = send(topic := new_topic())
        return Run(usage.seconds, usage, lambda: None if _digest(topic) == expected else "other messages")

    return {"Blotter": partial(run, blotter), "confluent-kafka": partial(run, loop)}


def _digest(topic: Topic) -> int:
    """Of every message, with its key and its place."""
    settings = {"bootstrap.servers": topic.servers, "group.id": "digest", "fetch.queue.backoff.ms": 5}
    consumer = Consumer(settings | {"enable.auto.commit": False})
    partitions = [TopicPartition(topic.name, each, OFFSET_BEGINNING) for each in range(PARTITIONS["calls"])]
    remaining, digest = sum(consumer.get_watermark_offsets(each)[1] for each in partitions), 0
    consumer.assign(partitions)
    while remaining:
        if not (messages := consumer.consume(min(remaining, 2000), timeout=30)):
            raise Failure(f"{topic.name} could not be read back")
        digest += sum(hash((each.partition(), each.offset(), each.key(), each.value())) for each in messages)
        remaining -= len(messages)
    consumer.close()
    return digest
