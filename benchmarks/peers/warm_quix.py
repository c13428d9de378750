"""The two stream jobs in Quix Streams, as one consumer group of local processes.

Totals are kept in a dict and merged at the end, which spares Quix its repartition topic and state store.
"""

import operator
import time
import uuid

import by_message
from quixstreams import Application
from warm import serve

FEEDS = {
    "calls": ("json", by_message.call, operator.add),
    "ticks": ("str", by_message.tick, by_message.add_ticks),
}
QUIET_SECONDS = 1  # it stops after so long with no message; the wait is not counted


def work(number, group, feed, servers, topic, state):
    deserializer, parse, add = FEEDS[feed]
    totals, times = {}, []

    def count(value):
        key, amount = parse(value)
        totals[key] = add(totals[key], amount) if key in totals else amount
        times[1:] = [time.monotonic()]  # the first and the latest

    app = Application(
        servers,
        consumer_group=group,
        auto_offset_reset="earliest",
        consumer_extra_config=by_message.CONSUMER | {"heartbeat.interval.ms": 100},
        state_dir=f"{state}-{number}",
        loglevel="WARNING",
    )
    app.dataframe(app.topic(topic, value_deserializer=deserializer)).update(count)
    app.run(timeout=QUIET_SECONDS, collect=False)
    return totals, times


def drain(feed, servers, topic, state, out):
    merged, add = {}, FEEDS[feed][2]
    shares = by_message.in_processes(work, uuid.uuid4().hex, feed, servers, topic, state)
    for totals, _ in shares:
        for key, amount in totals.items():
            merged[key] = add(merged[key], amount) if key in merged else amount
    by_message.write(feed, merged.items(), out)
    return by_message.span(shares)


serve(drain)
