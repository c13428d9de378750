"""The two stream jobs in Bytewax, on a cluster of local processes, with no recovery."""

import operator
import socket
import time
from itertools import chain

import by_message
import bytewax.operators as op
import orjson
from bytewax.connectors.kafka import KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.testing import TestingSink, cluster_main
from warm import serve

FEEDS = {
    "calls": (lambda batch: [by_message.call(orjson.loads(each.value)) for each in batch], operator.add),
    "ticks": (lambda batch: [by_message.tick(each.value.decode()) for each in batch], by_message.add_ticks),
}


def work(number, addresses, feed, servers, topic):
    parse, add = FEEDS[feed]
    source = KafkaSource([servers], [topic], tail=False, batch_size=5000, add_config=by_message.CONSUMER)
    flow, totals, times = Dataflow(feed), [], []

    def parse_batch(batch):
        if batch and not times:
            times.append(time.monotonic())
        return parse(batch)

    keyed = op.flat_map_batch("parse", op.input("read", flow, source), parse_batch)
    op.output("collect", op.reduce_final("add", keyed, add), TestingSink(totals))
    cluster_main(flow, addresses, number)
    return totals, [*times, time.monotonic()]


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def drain(feed, servers, topic, state, out):
    addresses = [free_address() for _ in range(by_message.PROCESSES)]
    shares = by_message.in_processes(work, addresses, feed, servers, topic)
    by_message.write(feed, chain(*(totals for totals, _ in shares)), out)
    return by_message.span(shares)


serve(drain)
