import base64
import os
import re
import ssl
import threading
import time

import pytest
from portal import Portal
from support import free_port
from urllib3.connection import HTTPSConnection

from blotter.errors import DataError
from blotter.sources import http


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(http, "RETRY_SECONDS", (0.001, 0.01))
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with Portal() as running:
        yield running


def get(url, **options):
    return http.Client("the source", **options).get(url, lambda response: response.read())


def test_a_stop_does_not_wait_out_a_back_off(server):
    server.faults = [(429, {"Retry-After": 600}, b"")]
    stop, started = threading.Event(), time.monotonic()
    threading.Timer(0.2, stop.set).start()
    assert get(f"http://{server.address}/", stop=stop) is None
    assert time.monotonic() - started < 10
    assert len(server.requests) == 1


def test_the_proxy_of_the_environment_is_used_with_its_login_unless_the_host_is_exempt(server, monkeypatch):
    monkeypatch.setattr(http, "LOOPBACK", re.compile("no host"))
    with Portal() as proxy:
        monkeypatch.setenv("http_proxy", f"http://ann:p%40ss@{proxy.address}")
        proxy.faults, server.faults = [(200, {}, b"by proxy")], [(200, {}, b"direct")]
        assert get(f"http://{server.address}/") == b"by proxy"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert get(f"http://{server.address}/") == b"direct"
    assert proxy.requests[0]["Proxy-Authorization"] == "Basic " + base64.b64encode(b"ann:p@ss").decode()


def test_loopback_is_never_proxied(server, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    server.faults = [(200, {}, b"direct")]
    assert get(f"http://{server.address}/") == b"direct"


def test_a_body_that_ends_early_is_requested_again(server):
    server.faults = [(200, {"Content-Length": 9}, b"a,b"), (200, {}, b"a,b\n1,2\n")]
    assert get(f"http://{server.address}/") == b"a,b\n1,2\n"


def test_a_redirect_loop_is_named(server):
    server.faults = [(302, {"Location": "/"}, b"")] * http.MOST_REDIRECTS
    with pytest.raises(DataError, match="in a loop"):
        get(f"http://{server.address}/")


def test_an_untrusted_certificate_fails_at_once(server, monkeypatch):
    def refuse(connection):
        raise ssl.SSLCertVerificationError("self-signed certificate")

    monkeypatch.setattr(HTTPSConnection, "connect", refuse)
    with pytest.raises(DataError, match="cannot be trusted"):
        get(f"https://{server.address}/")
