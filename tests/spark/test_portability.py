"""What Windows lacks or forbids, imitated here."""

import os
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

from blotter.engines.spark import pieces, reports
from blotter.formats.file import File
from blotter.kafka.java import own_process_group


def test_an_executor_names_its_host_without_uname(monkeypatch, tmp_path):
    monkeypatch.delattr(os, "uname", raising=False)
    [error] = reports._with_errors(lambda _: (tmp_path / "absent.csv").open(), iter(()), [])
    assert f"An executor on {socket.gethostname()} cannot use" in str(error)


def test_a_file_is_copied_for_a_cluster_where_links_are_forbidden(monkeypatch, tmp_path):
    def forbid(*_):
        raise OSError("A required privilege is not held by the client")

    monkeypatch.setattr(Path, "symlink_to", forbid)
    monkeypatch.setattr(pieces, "temporary_folder", lambda: tmp_path)
    path, sent = tmp_path / "rows.csv", []
    path.write_bytes(b"a,b\n")
    cluster = SimpleNamespace(sparkContext=SimpleNamespace(master="yarn", addFile=sent.append))
    pieces._for_executors(cluster, File("rows.csv", lambda: path.open("rb"), 4, path=path))
    [copy] = tmp_path.glob("input-*")
    assert (sent, copy.read_bytes()) == ([copy.as_uri()], b"a,b\n")


def test_java_gets_a_process_group_of_its_own_on_windows(monkeypatch):
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 512, raising=False)
    monkeypatch.setattr(sys, "platform", "win32")
    assert own_process_group() == {"creationflags": 512}
