"""The two stream jobs in Pathway, with a thread for each core and no persistence."""

import json
import os
import time
import uuid
from collections import Counter
from datetime import datetime
from pathlib import Path

import pathway as pw
from by_message import CONSUMER
from pathway.internals.parse_graph import G
from warm import serve


class Call(pw.Schema):
    original_crime_type_name: str
    call_date_time: str


def hourly(read):
    calls = read(format="json", schema=Call).select(
        start=pw.this.call_date_time.str.slice(0, 13), type=pw.this.original_crime_type_name
    )
    return calls.groupby(calls.start, calls.type).reduce(calls.start, calls.type, calls=pw.reducers.count())


def by_source(read):
    # Pathway's strings have no split, and slices keep the work out of Python.
    line = pw.this.data.str
    lines = read(format="plaintext", autogenerate_key=True).select(
        pw.this.data, first=line.find(";"), last=line.rfind(";")
    )
    time_end = lines.first + len(";YYYYMMDD HHMMSS")
    traded_at = line.slice(lines.first + 1, time_end).dt.strptime("%Y%m%d %H%M%S")
    ticks = lines.select(
        start=traded_at.dt.floor(pw.Duration(seconds=2)),
        source=line.slice(0, lines.first),
        price=line.slice(time_end + 1, lines.last).str.parse_float(),
        volume=line.slice(lines.last + 1, line.len()).str.parse_int(),
    )
    return ticks.groupby(ticks.start, ticks.source).reduce(
        ticks.start, ticks.source, price=pw.reducers.avg(ticks.price), volume=pw.reducers.sum(ticks.volume)
    )


def drain(feed, servers, topic, state, out):
    consumer = {"bootstrap.servers": servers, "group.id": uuid.uuid4().hex, "auto.offset.reset": "earliest"}

    def read(**options):
        return pw.io.kafka.read(CONSUMER | consumer, topic, mode="static", **options)

    G.clear()
    pw.io.jsonlines.write({"calls": hourly, "ticks": by_source}[feed](read), state)
    started = time.perf_counter()
    pw.run(monitoring_level=pw.MonitoringLevel.NONE)
    seconds = time.perf_counter() - started

    rows = Counter()
    for change in map(json.loads, Path(state).read_bytes().splitlines()):
        step, _ = change.pop("diff"), change.pop("time")
        rows[str(datetime.fromisoformat(change.pop("start"))), *change.values()] += step
    Path(out).write_text(json.dumps(list(rows.elements())))
    return seconds


os.environ["PATHWAY_THREADS"] = str(os.cpu_count())
pw.set_license_key(None)  # with no key and no endpoint, it sends no telemetry
pw.set_monitoring_config(server_endpoint=None)
serve(drain)
