"""Downloading jars, from a Maven repository on loopback."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cjdk
import pytest
from jgo.util.java import JavaLocator

from blotter import DataError
from blotter.kafka.jars import jars

APP = "org.example:app:1"
JAR, POM = "/org/example/lib/1/lib-1.jar", "/org/example/lib/1/lib-1.pom"
CONTENTS = [b"classes of app", b"classes of lib", b"classes of base"]
NEEDS = {"app": {"lib": "compile", "checks": "test"}, "lib": {"base": "runtime"}, "base": {}, "checks": {}}


def coordinates(name):
    return f"<groupId>org.example</groupId><artifactId>{name}</artifactId><version>1</version>"


def published():
    files = {}
    for name, needs in NEEDS.items():
        listed = "".join(
            f"<dependency>{coordinates(other)}<scope>{scope}</scope></dependency>"
            for other, scope in needs.items()
        )
        pom = f"<project>{coordinates(name)}<dependencies>{listed}</dependencies></project>"
        stem = f"/org/example/{name}/1/{name}-1"
        files |= {f"{stem}.pom": pom.encode(), f"{stem}.jar": f"classes of {name}".encode()}
    return files | {f"{path}.sha1": hashlib.sha1(body).hexdigest().encode() for path, body in files.items()}


FILES = published()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body, fault = FILES[self.path], self.server.faults.pop(self.path, None)
        self.send_response(503 if fault == "unavailable" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write({"cut off": body[:5], "altered": body[::-1]}.get(fault, body))

    def log_message(self, *_):
        pass


@pytest.fixture
def repository(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.faults = [], {}
        (tmp_path / "jgo.conf").write_text(
            f"[repositories]\ncentral = http://127.0.0.1:{server.server_port}\n"
        )
        for name, path in {"JGO_CONFIG_FILE": "jgo.conf", "XDG_CACHE_HOME": "cache", "M2_REPO": "m2"}.items():
            monkeypatch.setenv(name, str(tmp_path / path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def contents():
    return [jar.read_bytes() for jar in jars(APP)]


def keep_locally(tmp_path, files):
    for name, body in files.items():
        path = tmp_path / "m2" / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(body)


def test_what_is_needed_at_run_time_is_downloaded_once_and_no_java_is_sought(repository, monkeypatch):
    monkeypatch.setattr(JavaLocator, "locate", lambda *_: pytest.fail("jgo looked for a Java"))
    monkeypatch.setattr(cjdk, "java_home", lambda **_: pytest.fail("a Java was downloaded"))
    assert contents() == CONTENTS
    repository.requests.clear()
    assert contents() == CONTENTS
    assert repository.requests == []


@pytest.mark.parametrize("path", [JAR, POM])
@pytest.mark.parametrize(
    ("fault", "message"), [("cut off", "Could not download"), ("unavailable", "503"), ("altered", "checksum")]
)
def test_a_bad_download_fails_and_is_not_kept(repository, path, fault, message):
    repository.faults[path] = fault
    with pytest.raises(DataError, match=message):
        jars(APP)
    assert contents() == CONTENTS


def test_damaged_files_in_the_local_maven_repository_are_passed_over(repository, tmp_path):
    keep_locally(tmp_path, {path: body[:5] for path, body in FILES.items() if not path.endswith(".sha1")})
    assert contents() == CONTENTS


def test_intact_files_in_the_local_maven_repository_need_no_network(repository, tmp_path):
    keep_locally(tmp_path, FILES)
    assert contents() == CONTENTS
    assert repository.requests == []


def test_a_jar_that_was_truncated_in_the_cache_is_downloaded_again(repository):
    jars(APP)[1].write_bytes(b"cla")
    assert contents() == CONTENTS
