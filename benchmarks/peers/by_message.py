"""What the Python peers share. Times are bucketed as text, which is quicker than parsing them."""

import json
import os
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from multiprocessing import get_context
from pathlib import Path

# librdkafka otherwise pauses for a second whenever its queue is full.
CONSUMER = {"fetch.queue.backoff.ms": "5", "queued.min.messages": "500000", "enable.metrics.push": "false"}
PROCESSES = min(os.cpu_count(), 2)  # the calls have two partitions
EVEN = dict(zip("0123456789", "0022446688", strict=True))


def call(record):
    return f"{record['call_date_time'][:13]};{record['original_crime_type_name']}", 1


def tick(line):
    source, time, price, volume = line.split(";")
    return f"{time[:-1]}{EVEN[time[-1]]};{source}", (1, float(price), int(volume))


def add_ticks(one, other):
    return one[0] + other[0], one[1] + other[1], one[2] + other[2]


def in_processes(function, *arguments):
    """Calls `function(number, *arguments)` in each. They are forked, so no time goes on imports."""
    with ProcessPoolExecutor(PROCESSES, get_context("fork")) as pool:
        calls = [pool.submit(function, number, *arguments) for number in range(PROCESSES)]
        return [each.result() for each in calls]


def span(shares):
    """From the first message that any process saw, so that joining a group or cluster does not count."""
    times = [time for _, times in shares for time in times]
    return max(times) - min(times)


def write(feed, totals, out):
    rows = []
    for key, total in totals:
        start, name = key.split(";", 1)
        figures = [total] if feed == "calls" else [total[1] / total[0], total[2]]
        rows.append([str(datetime.fromisoformat(start)), name, *figures])
    Path(out).write_text(json.dumps(rows))
