"""Running the command as a user does."""

import os
import socket
import subprocess
import sys

import pytest

COMMAND = [sys.executable, "-m", "blotter"]


def blotter(*args, stdin=None, check=True, env=None, cwd=None, timeout=180):
    """Runs the command to its end. `stdin` is text or bytes; `env` adds to the environment."""
    done = subprocess.run(
        [*COMMAND, *map(str, args)],
        input=stdin.encode() if isinstance(stdin, str) else stdin or b"",
        capture_output=True,
        env=os.environ | (env or {}),
        cwd=cwd,
        timeout=timeout,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert not check or done.returncode == 0, f"exit status {done.returncode}: {done.stderr}"
    return done


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def require(found, name):
    """For programs that pip cannot install. CI has them all, so there a missing one fails."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
