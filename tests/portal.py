"""A local server that answers as the SODA 2.1 documentation says a Socrata portal does."""

import gzip
import json
import re
import sqlite3
import threading
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

DATASET = "abcd-1234"


class Portal:
    """`faults` are (status, headers, body) to answer with first, or functions to call before answering."""

    def __init__(self, page_limit=50_000):
        self.rows, self.faults, self.requests = {}, [], []
        self.page_limit = page_limit
        self._clock = datetime(2025, 1, 1)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.portal = self
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"socrata://{self.address}/{DATASET}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def publish(self, rows):
        """Adds or changes {number: fields}. All get one :updated_at, as in a real upload."""
        self._clock += timedelta(seconds=1)
        stamp = self._clock.isoformat(timespec="milliseconds") + "Z"
        self.rows = self.rows | {
            number: {":id": f"row-{number:06}", ":updated_at": stamp, **fields}
            for number, fields in rows.items()
        }

    def select(self, query):
        """SQLite evaluates the clauses, so they must mean what they say. With no $order there is none."""
        rows = self.rows
        clauses = f"WHERE {query.get('$where', '1')} ORDER BY {query.get('$order', 'random()')}"
        database = sqlite3.connect(":memory:")
        database.execute("CREATE TABLE rows (number, id, updated_at)")
        database.executemany(
            "INSERT INTO rows VALUES (?, ?, ?)",
            [(n, row[":id"], row[":updated_at"]) for n, row in rows.items()],
        )
        found = database.execute(
            f"SELECT number FROM rows {re.sub(':(id|updated_at)', lambda name: name[1], clauses)} LIMIT ?",
            [min(int(query.get("$limit", 1000)), self.page_limit)],
        ).fetchall()
        database.close()
        system = ":*" in query.get("$select", "")
        return [{k: v for k, v in rows[number].items() if system or k[0] != ":"} for (number,) in found]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        portal, address = self.server.portal, urlsplit(self.path)
        portal.requests.append(self.headers)
        fault = portal.faults.pop(0) if portal.faults else None
        if callable(fault):
            fault()
        elif fault:
            return self._answer(*fault)
        if address.path != f"/resource/{DATASET}.json":
            return self._answer(404, {}, b'{"error": true, "message": "No such dataset"}')
        body = json.dumps(portal.select(dict(parse_qsl(address.query)))).encode()
        if "gzip" in self.headers.get("Accept-Encoding", ""):
            return self._answer(200, {"Content-Encoding": "gzip"}, gzip.compress(body))
        return self._answer(200, {}, body)

    def _answer(self, status, headers, body):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
