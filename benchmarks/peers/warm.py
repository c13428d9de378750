"""Keeps a peer's process, and its JVM, for all its runs: a request on each line of stdin."""

import json
import sys
import time

REPLY = "seconds:"


def serve(*functions):
    """A function is timed as a whole, unless it returns the seconds that count."""
    by_name = {function.__name__: function for function in functions}
    for line in sys.stdin:
        name, arguments = json.loads(line)
        started = time.perf_counter()
        seconds = by_name[name](**arguments)
        print(REPLY, seconds or time.perf_counter() - started, flush=True)
