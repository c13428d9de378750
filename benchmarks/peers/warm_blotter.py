"""Blotter's Spark engine, through the library, so that its JVM stays warm as the peer's does."""

from pathlib import Path

from warm import serve

import blotter

JOBS = {"calls": Path(__file__).parents[1] / "jobs" / "calls-hourly.toml", "ticks": "ticks"}


def drain(feed, servers, topic, state, out):
    url = f"kafka://{servers}/{topic}"
    blotter.run(JOBS[feed], url, engine="spark", until_end=True, store=f"{state}.duckdb", output=out)


def districts(csv, codes, out):
    blotter.districts(csv, engine="spark", codes=codes, output=out)


serve(drain, districts)
