"""The dashboard's three timings: python -m benchmarks.dashboard WORK"""

import argparse
import json
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

import blotter
from benchmarks.inputs import Inputs, temporary_topic
from blotter.kafka.sender import Sender
from blotter.sinks.text import json_rows
from blotter.tools import synthetic
from blotter.tools.broker import Broker

CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
FILTERS = [
    {"from": "2023-01-01"},  # the hardest comes first: most records pass, and nothing is remembered yet
    {"district": "Elm"},
    {"type": "LARCENY"},
    {"district": "Fir", "type": "DRUGS"},
    {"to": "2025-03-31"},
]

# Seconds from submitting the filters until each panel has been replaced.
REFILTER = """
async (wanted) => {
  const form = document.querySelector("form");
  for (const field of form.querySelectorAll("[name]")) field.value = wanted[field.name] ?? "";
  const left = new Set(document.querySelectorAll("section:not(#filters, #audit)"));
  const took = {}, started = performance.now();
  form.requestSubmit();
  while (left.size) {
    await new Promise((resolve) => setTimeout(resolve, 5));
    const seconds = (performance.now() - started) / 1000;
    for (const old of left) if (!old.isConnected && left.delete(old)) took[old.id] = seconds;
  }
  return took;
}
"""
STAMP = re.compile(r'data-stamp="(\w+)"')
TOTAL_IS = "(text) => document.querySelector('[data-figure=total] .big')?.textContent === text"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(*arguments):
    port = free_port()
    command = [sys.executable, "-m", "blotter", "serve", *map(str, arguments), "--port", str(port)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            if not any("ready" in line for line in server.stderr):
                raise SystemExit(f"{' '.join(command)} did not start")
            yield f"http://127.0.0.1:{port}/"
        finally:
            server.terminate()


def filters(browser, work, scale):
    rows = round(10_000_000 * scale)
    store = work / f"offenses-{rows}.duckdb"
    if not store.exists():
        blotter.load(Inputs(work).offenses(rows), store=store)
    with serving(store) as url, browser.new_page() as page:
        page.goto(url, timeout=120_000)
        runs = [page.evaluate(REFILTER, wanted) for wanted in FILTERS]
    report(
        f"{rows:,} records, filter to headline and trend",
        [max(run["headline"], run["trend"]) for run in runs],
    )
    report(f"{rows:,} records, filter to every panel", [max(run.values()) for run in runs])


def commit(browser, work, scale):
    """From sending a message, which includes committing it."""
    history, probes = round(300_000 * scale), 11
    with Broker(free_port()) as broker, temporary_topic(broker, 2) as topic:
        blotter.produce(None, topic.url, synthetic="offenses", count=history)
        with serving(topic.url) as url, browser.new_page() as page:
            page.goto(url)
            page.locator("#scope", has_text=f"{history:,} records read").wait_for(timeout=120_000)
            total = page.request.get(url + "headline.json").json()["facts"]["total"]
            sender, record = Sender(topic, {}), json.loads(json_rows(synthetic.offenses(1))[0].as_py())
            took = []
            for number in range(1, probes + 1):
                time.sleep(0.3 + number / 20)  # so that messages fall at every phase of the page's asking
                started = time.perf_counter()
                sender.send([None], [json.dumps(record | {"INCIDENT_NUMBER": f"P{number}"}).encode()])
                sender.flush()
                page.wait_for_function(TOTAL_IS, arg=f"{total + number:,}", polling=10)
                took.append(time.perf_counter() - started)
    report(f"{history:,} records, message to headline", took)


def pages(browser, work, scale):
    """Viewers have machines of their own, so twenty clients stand in for them and ask as pages do."""
    feeds = {"calls": (2_000_000, ["--job", "sf-calls"]), "offenses": (1_000_000, [])}
    with Broker(free_port()) as broker:
        for feed, (size, options) in feeds.items():
            with temporary_topic(broker, 2) as topic:
                size = blotter.produce(None, topic.url, synthetic=feed, count=round(size * scale))
                rates = {0: [], 20: []}
                for viewers in [0, 20] * 3:
                    rates[viewers].append(drain_rate([topic.url, *options], viewers, size))
                    print(f"{feed}, {viewers} pages: {rates[viewers][-1]:,.0f} a second")
                print(f"{feed}: {median(rates[20]) / median(rates[0]) - 1:+.0%} with 20 pages")


def drain_rate(arguments, viewers, size):
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(20) as pool:
        progress, batches, done = Path(folder, "progress.jsonl"), [], threading.Event()
        progress.touch()
        with serving(*arguments, "--progress", progress, "--store", Path(folder, "store.duckdb")) as url:
            viewing = [pool.submit(view, url, done) for _ in range(viewers)]
            while sum(batch["numInputRows"] for batch in batches) < size:
                time.sleep(0.25)
                batches = [json.loads(line) for line in progress.read_text().split("\n")[:-1]]
            done.set()
            for each in viewing:
                each.result()
    first, last = (datetime.fromisoformat(batch["timestamp"]) for batch in (batches[0], batches[-1]))
    return (size - batches[0]["numInputRows"]) / (last - first).total_seconds()


def view(url, done):
    """Keeps the overview up to date, as its script does."""
    stamps, again = {}, 0
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=60)) as server:
        while not done.wait(again / 1000):
            server.request("GET", "/updates?has=" + ".".join(stamps.values()))
            answer = json.load(server.getresponse())
            stamps |= {name: STAMP.search(html)[1] for name, html in answer["changed"].items()}
            again = answer["again"]


def report(what, seconds):
    print(f"{what}: median {median(seconds):.2f} s, of {', '.join(f'{each:.2f}' for each in seconds)}")


def main():
    timings = {timing.__name__: timing for timing in (filters, commit, pages)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the generated records")
    parser.add_argument("timing", nargs="?", choices=timings)
    parser.add_argument("--scale", type=float, default=1)
    given = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        for name in [given.timing] if given.timing else timings:
            timings[name](browser, given.work, given.scale)


if __name__ == "__main__":
    main()
