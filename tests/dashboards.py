"""Running a dashboard in tests, and small cities to put on it."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx

import blotter

VIEWS = ["headline", "trend", "alerts", "compstat", "hotspots", "clock", "districts", "audit"]
MARKUP = "<img src=x onerror=\"document.title='ran'\"><script>alert(1)</script>"


@contextmanager
def serving(inputs, **options):
    """Yields the dashboard's address."""
    ready, stop = queue.Queue(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        server = pool.submit(blotter.serve, inputs, **{"port": 0} | options, stop=stop, on_ready=ready.put)
        server.add_done_callback(lambda _: ready.put(None))
        try:
            yield ready.get(timeout=120) or server.result()
        finally:
            stop.set()
    server.result()


def get(url, **options):
    return httpx.get(url, trust_env=False, timeout=60, **options)


def offense(number, **fields):
    """A record in Boston's layout."""
    return {
        "INCIDENT_NUMBER": f"T{number}",
        "OFFENSE_CODE": "1",
        "OFFENSE_DESCRIPTION": "LARCENY",
        "DISTRICT": "Elm",
        "OCCURRED_ON_DATE": f"2024-03-{number % 28 + 1:02} {number % 24:02}:15:00",
        "Lat": 42.31,
        "Long": -71.09,
    } | fields
