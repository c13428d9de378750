"""A plain confluent-kafka loop with Blotter's delivery settings: produce_loop.py FILE SERVERS TOPIC"""

import sys
from pathlib import Path

from confluent_kafka import Producer

file, servers, topic = sys.argv[1:]
failures = []
producer = Producer(
    {
        "bootstrap.servers": servers,
        "enable.idempotence": True,
        "acks": "all",
        "linger.ms": 50,
        "compression.type": "lz4",
        "partitioner": "murmur2_random",
        "enable.metrics.push": False,
        "delivery.report.only.error": True,
        "on_delivery": lambda error, _: failures.append(error),
    }
)
producer.list_topics(topic)  # connects at once; librdkafka otherwise waits before asking for a producer id
with Path(file).open("rb") as lines:
    for number, line in enumerate(lines, 1):
        while True:
            try:
                producer.produce(topic, line.rstrip(b"\r\n"), b"%d" % number)
                break
            except BufferError:
                producer.poll(0.05)
producer.flush()
sys.exit(f"Not delivered: {failures[0]}" if failures else 0)
