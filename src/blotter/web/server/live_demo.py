"""A broker, a producer, a stream and its dashboard, from one call."""

import logging
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import count

import pyarrow as pa
import pyarrow.compute as pc

from blotter.arguments import OnRead
from blotter.crime.demo import RECORDS, synthetic_layout
from blotter.kafka.admin import ensure_topic
from blotter.kafka.client import Topic
from blotter.kafka.sender import Sender
from blotter.result import Result
from blotter.sinks.text import json_rows
from blotter.tools.broker import HOST, Broker
from blotter.tools.synthetic import offenses
from blotter.tools.synthetic.city import DAYS
from blotter.web.server.serve import serve

log = logging.getLogger("blotter")

PARTITIONS = 3
PAUSE_SECONDS = 0.25
COLUMNS = [
    "INCIDENT_NUMBER",
    "OFFENSE_CODE",
    "OFFENSE_DESCRIPTION",
    "DISTRICT",
    "OCCURRED_ON_DATE",
    "Lat",
    "Long",
]


def live_demo(
    *,
    port: int = 8000,
    stop: threading.Event | None = None,
    on_ready: Callable[[str], object] | None = None,
    on_read: OnRead | None = None,
) -> Result:
    """Serves the dashboard of a synthetic city whose days pass as it is watched, until `stop` is set."""
    stop = stop or threading.Event()
    with socket.create_server((HOST, 0)) as probe:
        broker_port = probe.getsockname()[1]
    log.info("Starting a Kafka broker.")
    with Broker(broker_port) as broker, ThreadPoolExecutor(1) as pool:
        topic = Topic.parse(f"kafka://{broker.address}/offenses")
        ensure_topic(topic, {}, PARTITIONS)
        log.info("Sending made-up offenses to %s", topic.url)
        producer = pool.submit(_produce, topic, stop)
        producer.add_done_callback(lambda _: stop.set())
        try:
            result = serve(
                topic.url, city=synthetic_layout(), port=port, stop=stop, on_ready=on_ready, on_read=on_read
            )
        finally:
            stop.set()
        producer.result()
        return result


def _produce(topic: Topic, stop: threading.Event) -> None:
    sender = Sender(topic, {}, stop)
    for keys, messages in _portions():
        sender.send(keys, messages)
        sender.flush()
        if stop.wait(PAUSE_SECONDS):
            return


def _portions() -> Iterator[tuple[list[bytes], list[bytes]]]:
    """The first three years at once, and after them one record at a time, without end."""
    for era in count():
        records = offenses(RECORDS, seed=era).select(COLUMNS)
        times = pc.add(
            records["OCCURRED_ON_DATE"].cast(pa.timestamp("s")), pa.scalar(timedelta(era * len(DAYS)))
        )
        numbers = pc.binary_join_element_wise(records["INCIDENT_NUMBER"], str(era), "-")
        records = records.set_column(0, COLUMNS[0], numbers).set_column(4, COLUMNS[4], times)
        keys, messages = (column.cast(pa.binary()).to_pylist() for column in (numbers, json_rows(records)))
        size = 1 if era else len(records)
        for start in range(0, len(records), size):
            yield keys[start : start + size], messages[start : start + size]
