"""Datasets on Socrata open-data portals, through the SODA 2.1 API."""

import json
import os
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

from urllib3 import BaseHTTPResponse

from blotter.errors import DataError, UsageError
from blotter.sources.http import LOOPBACK, Client, CutOff

SCHEME = "socrata://"
PAGE_ROWS = 10_000
PAGE_BYTES = 256 * 2**20
POLL_SECONDS = (2.0, 30.0)  # after a change, and when the dataset has long been quiet

ADVICE = {
    401: "Blotter reads public datasets only.",
    403: "The dataset may be private, or SOCRATA_APP_TOKEN wrong.",
    404: "Check the dataset's id on its page.",
    429: "An app token in SOCRATA_APP_TOKEN raises the limit.",
}


@dataclass(frozen=True)
class Page:
    body: bytes
    rows: list[dict[str, Any]]


def pages(url: str, follow: bool = False, stop: threading.Event | None = None) -> Iterator[bytes]:
    """The dataset as JSON arrays; with `follow`, then its new and changed rows until `stop` is set."""
    return (page.body for page in parsed_pages(url, follow, stop))


def parsed_pages(url: str, follow: bool = False, stop: threading.Event | None = None) -> Iterator[Page]:
    """Like `pages`, with each page's rows parsed as well."""
    stop = stop or threading.Event()
    endpoint, client = _endpoint(url), Client(url, stop, follow, _token_header(), ADVICE)
    # Each page starts after the last row of the one before. Offsets would skip or repeat rows when the
    # dataset changes meanwhile. In order of change, an edited row moves to the end and is met again.
    order = (":updated_at", ":id") if follow else (":id",)
    query = {"$select": ":*, *", "$order": ", ".join(order), "$limit": str(PAGE_ROWS)}
    pause = POLL_SECONDS[0]
    while page := client.get(f"{endpoint}?{urlencode(query, quote_via=quote)}", partial(_read_page, url)):
        if page.rows:
            after = _after(page.rows[-1], order)
            if after is None or after == query.get("$where"):
                raise DataError(
                    f"{url} does not page by {' and '.join(order)}; download it as a file instead."
                )
            query["$where"], pause = after, POLL_SECONDS[0]
            yield page
        elif not follow or stop.wait(pause):
            return
        else:
            pause = min(2 * pause, POLL_SECONDS[1])


def _after(row: dict[str, Any], order: tuple[str, ...]) -> str | None:
    """The SoQL condition for the rows after this one, or None if it lacks the fields to order by."""
    if not all(name in row for name in order):
        return None
    *time_of_change, row_id = ("'" + str(row[name]).replace("'", "''") + "'" for name in order)
    if not time_of_change:
        return f":id > {row_id}"
    return f":updated_at > {time_of_change[0]} OR (:updated_at = {time_of_change[0]} AND :id > {row_id})"


def _endpoint(url: str) -> str:
    parts = re.fullmatch(rf"{SCHEME}(([\w.-]+|\[::1\])(?::\d{{1,5}})?)/(\w{{4}}-\w{{4}})/?", url, re.ASCII)
    if not parts:
        raise UsageError("Write a portal's dataset as socrata://domain/id, with an id like abcd-1234.")
    return f"{'http' if LOOPBACK.fullmatch(parts[2]) else 'https'}://{parts[1]}/resource/{parts[3]}.json"


def _token_header() -> dict[str, str]:
    token = os.environ.get("SOCRATA_APP_TOKEN", "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise UsageError("SOCRATA_APP_TOKEN holds a space or another character that no token has.")
    return {"X-App-Token": token} if token else {}


def _read_page(url: str, response: BaseHTTPResponse) -> Page:
    body = response.read(PAGE_BYTES + 1)
    if len(body) > PAGE_BYTES:
        raise DataError(f"{url} sent a page over the limit of {PAGE_BYTES >> 20} MB.")
    try:
        rows = json.loads(body)
    except (ValueError, RecursionError):
        if body.lstrip()[:1] in (b"[", b""):
            raise CutOff("the page was cut off") from None
        rows = None
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise DataError(f"{url} did not answer with JSON rows. Is the domain a Socrata portal?")
    return Page(body, rows)
