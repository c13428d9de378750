"""Feeding jobs in tests: job files, messages, and streams that are left running."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

import blotter
from blotter.kafka.admin import describe, ensure_topic
from blotter.kafka.client import Topic


def write_job(folder, fields, results, source="", top="", name="job.toml"):
    """`fields` maps names to types; `source` and `top` are further lines of TOML."""
    declared = "".join(
        f"{field} = {kind if '{' in kind else json.dumps(kind)}\n" for field, kind in fields.items()
    )
    queries = "".join(f"{result} = {json.dumps(query)}\n" for result, query in results.items())
    path = folder / name
    path.write_text(f"{top}\n[source]\n{source}\n[source.fields]\n{declared}\n[results]\n{queries}")
    return path


def producer_for(url, partitions=None, **settings):
    topic = Topic.parse(url)
    ensure_topic(topic, {}, partitions)
    producer = Producer(
        {"bootstrap.servers": topic.servers, "enable.idempotence": True, "linger.ms": 1, **settings}
    )
    producer.list_topics(topic.name, timeout=10)
    return producer, topic.name


def send(url, values, partitions=None, to=None):
    """Sends text, bytes, None or dicts (as JSON) with a plain client: to partition `to`, or in turn."""
    producer, name = producer_for(url, partitions)
    for number, value in enumerate(values):
        partition = number % (partitions or 1) if to is None else to
        producer.produce(name, json.dumps(value) if isinstance(value, dict) else value, partition=partition)
    assert producer.flush(30) == 0


def receive(url):
    """Every (key, value) that a topic holds, read as JSON."""
    topic = Topic.parse(url)
    partitions = describe(topic, {}).partitions
    consumer = Consumer(
        {
            "bootstrap.servers": topic.servers,
            "group.id": "test",
            "enable.partition.eof": True,
            "enable.auto.commit": False,
            "fetch.wait.max.ms": 20,
        }
    )
    consumer.assign([TopicPartition(topic.name, partition, 0) for partition in range(partitions)])
    messages = []
    while partitions:
        message = consumer.poll(20)
        if message.error():
            partitions -= 1
        else:
            messages.append((json.loads(message.key()), message.value() and json.loads(message.value())))
    consumer.close()
    return messages


def latest(url):
    """What a topic would hold once compacted: the last value of each key, by the key's JSON."""
    values = {json.dumps(key): value for key, value in receive(url)}
    return {key: value for key, value in values.items() if value is not None}


@contextmanager
def following(job, url, **options):
    """Follows a topic in a thread. Yields the rows shown so far, and the run's future."""
    shown, stop = [], threading.Event()
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(
            blotter.run, job, url, stop=stop, on_rows=lambda rows: shown.extend(rows.to_pylist()), **options
        )
        try:
            yield shown, run
        finally:
            stop.set()


def wait_until(condition, run=None, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        if run and run.done():
            run.result()
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def assert_same_rows(found, expected, *, ordered=False):
    """Doubles to 1e-9, relative."""

    def rank(row):
        return repr([f"{value:.6g}" if isinstance(value, float) else value for value in row.values()])

    def near(value):
        is_exact = not isinstance(value, float)
        return value if is_exact else pytest.approx(value, rel=1e-9, nan_ok=True)

    if not ordered:
        found, expected = sorted(found, key=rank), sorted(expected, key=rank)
    near_expected = [{name: near(value) for name, value in row.items()} for row in expected]
    assert found == near_expected, f"found {found[:20]}, expected {expected[:20]}"
