"""Datasets on Socrata open-data portals, through the SODA 2.1 API."""

import gzip
import json
import logging
import os
import re
import ssl
import threading
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from email.message import Message
from email.utils import mktime_tz, parsedate_tz
from http.client import HTTPException
from itertools import count
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode, urlsplit
from urllib.request import HTTPRedirectHandler, ProxyHandler, Request, build_opener

from blotter.errors import DataError, UsageError

log = logging.getLogger("blotter")

SCHEME = "socrata://"
LOOPBACK = re.compile(r"localhost|127(\.\d{1,3}){3}|\[::1\]")
PAGE_ROWS = 10_000
PAGE_BYTES = 256 * 2**20
TIMEOUT_SECONDS = 120
POLL_SECONDS = (2.0, 30.0)  # after a change, and when the dataset has long been quiet
RETRY_SECONDS = (0.5, 60.0)
LONGEST_RETRY_AFTER = 900
ATTEMPTS = 8
ATTEMPTS_TO_CONNECT = 3  # a host that has never answered is probably misspelled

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
    stop = stop or threading.Event()
    portal = _Portal(url, follow, stop)
    # Each page starts after the last row of the one before. Offsets would skip or repeat rows when the
    # dataset changes meanwhile. In order of change, an edited row moves to the end and is met again.
    order = (":updated_at", ":id") if follow else (":id",)
    query = {"$select": ":*, *", "$order": ", ".join(order), "$limit": str(PAGE_ROWS)}
    pause = POLL_SECONDS[0]
    while page := portal.get(query):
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
    if not all(name in row for name in order):
        return None
    *time_of_change, row_id = ("'" + str(row[name]).replace("'", "''") + "'" for name in order)
    if not time_of_change:
        return f":id > {row_id}"
    return f":updated_at > {time_of_change[0]} OR (:updated_at = {time_of_change[0]} AND :id > {row_id})"


class _Passing(Exception):
    """A failure that may not happen again."""

    def __init__(self, reason: str, advice: str = "Try again later.", wait: float = 0) -> None:
        super().__init__(reason)
        self.advice, self.wait = advice, wait


class _Portal:
    def __init__(self, url: str, follow: bool, stop: threading.Event) -> None:
        parts = re.fullmatch(
            rf"{SCHEME}(([\w.-]+|\[::1\])(?::\d{{1,5}})?)/(\w{{4}}-\w{{4}})/?", url, re.ASCII
        )
        if not parts:
            raise UsageError("Write a portal's dataset as socrata://domain/id, with an id like abcd-1234.")
        local = LOOPBACK.fullmatch(parts[2])
        self._endpoint = f"{'http' if local else 'https'}://{parts[1]}/resource/{parts[3]}.json"
        self._opener = build_opener(_Redirects, ProxyHandler({} if local else None))
        self._headers = {"Accept": "application/json", "Accept-Encoding": "gzip", "User-Agent": "blotter"}
        self._token = os.environ.get("SOCRATA_APP_TOKEN", "").strip()
        if not re.fullmatch(r"[!-~]*", self._token):
            raise UsageError("SOCRATA_APP_TOKEN holds a space or another character that no token has.")
        if self._token:
            self._headers["X-App-Token"] = self._token
        self._url, self._follow, self._stop = url, follow, stop
        self._attempts: float = ATTEMPTS_TO_CONNECT

    def get(self, query: dict[str, str]) -> Page | None:
        """None if told to stop first. A follower that has had one page waits out any outage."""
        attempts = count(1)
        while not self._stop.is_set():
            try:
                page = self._request(query)
            except _Passing as failure:
                attempt = next(attempts)
                if attempt >= self._attempts:
                    raise DataError(f"{self._url}: {failure}, in {attempt} tries. {failure.advice}") from None
                wait = max(failure.wait, min(RETRY_SECONDS[0] * 2 ** min(attempt - 1, 10), RETRY_SECONDS[1]))
                log.warning("%s: %s; trying again in %.3g s", self._url, failure, wait)
                self._stop.wait(wait)
            else:
                self._attempts = float("inf") if self._follow else ATTEMPTS
                return page
        return None

    def _request(self, query: dict[str, str]) -> Page:
        request = Request(f"{self._endpoint}?{urlencode(query, quote_via=quote)}", headers=self._headers)
        try:
            with self._opener.open(request, timeout=TIMEOUT_SECONDS) as response:
                self._attempts = max(self._attempts, ATTEMPTS)
                if response.status == 202:
                    raise _Passing(
                        "the portal is still preparing its answer", wait=_retry_after(response.headers)
                    )
                return self._page(_body(response, PAGE_BYTES + 1))
        except HTTPError as error:
            self._attempts = max(self._attempts, ATTEMPTS)
            with error:
                raise self._refusal(error) from None
        except (OSError, HTTPException, EOFError, zlib.error) as error:
            reason = getattr(error, "reason", error)
            if isinstance(reason, ssl.SSLCertVerificationError):
                raise DataError(f"{self._url} has a certificate that cannot be trusted: {reason}.") from None
            raise _Passing(f"no answer ({reason})", "Check the domain and the network.") from None

    def _page(self, body: bytes) -> Page:
        if len(body) > PAGE_BYTES:
            raise DataError(f"{self._url} sent a page over the limit of {PAGE_BYTES >> 20} MB.")
        try:
            rows = json.loads(body)
        except (ValueError, RecursionError):
            if body.lstrip()[:1] in (b"[", b""):
                raise _Passing("the answer was cut off") from None
            rows = None
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            raise DataError(f"{self._url} did not answer with JSON rows. Is the domain a Socrata portal?")
        return Page(body, rows)

    def _refusal(self, error: HTTPError) -> Exception:
        try:
            detail = str(json.loads(_body(error, 2**16))["message"])
        except (ValueError, LookupError, TypeError, OSError, EOFError, HTTPException, zlib.error):
            detail = str(error.reason)
        if self._token:
            detail = detail.replace(self._token, "***")
        reason = f"the portal answered {error.code} {detail[:300]!r}"
        advice = ADVICE.get(error.code, "Try again later.")
        if error.code in (408, 429) or error.code >= 500:
            return _Passing(reason, advice, _retry_after(error.headers))
        return DataError(f"{self._url}: {reason}. {advice}")


class _Redirects(HTTPRedirectHandler):
    """Portals move; the token stays with the host that the user named."""

    def redirect_request(
        self, req: Request, fp: Any, code: int, msg: str, headers: Any, newurl: str
    ) -> Request | None:
        old, new = urlsplit(req.full_url), urlsplit(newurl)
        if new.scheme != "https" and not (
            old.scheme == new.scheme and LOOPBACK.fullmatch(new.hostname or "")
        ):
            raise DataError(f"{old.netloc} redirects to an address that is not https, which is not followed.")
        moved = super().redirect_request(req, fp, code, msg, headers, newurl)
        if moved and new.netloc != old.netloc:
            moved.remove_header("X-app-token")
        return moved


def _body(response: Any, limit: int) -> bytes:
    packed = response.headers.get("Content-Encoding") == "gzip"
    return bytes((gzip.GzipFile(fileobj=response) if packed else response).read(limit))


def _retry_after(headers: Message) -> float:
    value = headers.get("Retry-After", "").strip()
    if value.isdecimal():
        return min(int(value), LONGEST_RETRY_AFTER)
    date = parsedate_tz(value)
    return min(mktime_tz(date) - time.time(), LONGEST_RETRY_AFTER) if date else 0
