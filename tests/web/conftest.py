import os
import shutil
from urllib.parse import urlsplit

import pytest
from dashboards import serving
from playwright.sync_api import expect, sync_playwright

from blotter.crime.demo import synthetic_layout
from blotter.tools.synthetic import offenses

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def page(browser):
    """Fails the test on any console error, and on any request that would leave this machine."""
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page = context.new_page()
        page.errors, page.requested = [], []
        page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
        page.on("pageerror", page.errors.append)
        page.on("request", lambda request: page.requested.append(request.url))
        yield page
    assert page.errors == []
    assert {urlsplit(url).hostname for url in page.requested} <= {"127.0.0.1", None}


@pytest.fixture(scope="session")
def records():
    return offenses(60_000)


@pytest.fixture(scope="module")
def city(records):
    """The address of a synthetic city's dashboard."""
    with serving(records, city=synthetic_layout()) as url:
        yield url
