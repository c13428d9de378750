"""The README's commands run as they are written, and the docs keep up with the command."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet
import typer
from feeds import wait_until
from support import COMMAND, blotter, free_port

from blotter.cli.main import app
from blotter.tools.synthetic import offenses

ROOT = Path(__file__).resolve().parents[1]
SETUP, TESTS, CITY, STREAM, LIBRARY = re.findall(r"```\w+\n(.*?)```", (ROOT / "README.md").read_text(), re.S)


def test_the_first_command_sets_up_a_bare_copy_and_prints_the_demo(tmp_path):
    shutil.copytree(ROOT / "src", tmp_path / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "constraints.txt", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PIP_NO_COMPILE": "0"}  # pip reads that as: do not compile
    done = subprocess.run(SETUP, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "crimes_total" in done.stdout
    assert "Synthetic City" in done.stderr


def test_ci_runs_the_test_command():
    assert f"\n{TESTS.strip()} " in (ROOT / ".ci/run").read_text()


def test_the_commands_and_the_code_for_a_download(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pyarrow.csv.write_csv(offenses(20_000), "crime.csv")
    for line in CITY.splitlines():
        blotter(*shlex.split(line, comments=True)[1:])
    assert pyarrow.parquet.read_table("result.parquet").num_rows > 5
    assert "<html" in Path("briefing.html").read_text()
    exec(LIBRARY)
    assert "20,000 records read" in capsys.readouterr().out


def test_the_commands_for_a_stream(tmp_path):
    port = str(free_port())
    serve, produce, run = (shlex.split(line.replace("9092", port))[1:] for line in STREAM.splitlines())
    with ExitStack() as stack:

        def start(arguments):
            process = subprocess.Popen(
                [*COMMAND, *arguments],
                cwd=tmp_path,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            stack.enter_context(process)
            stack.callback(process.terminate)
            return process

        assert any("ready" in line for line in start([*serve, "--port", port]).stdout)
        start(produce)
        wait_until(lambda: blotter("run", "lines", run[2], "--until-end", check=False).returncode == 0)
        assert any("ALFA" in line for line in start(run).stdout)


def test_every_command_and_option_is_documented_and_every_link_leads_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    manual = "".join(page.read_text() for page in pages)
    for name, command in typer.main.get_command(app).commands.items():
        assert re.search(rf"(blotter |`){name}\b", manual), name
        assert "Example: blotter" in command.help, name
        assert [
            each.opts
            for each in command.params
            if each.opts[0][0] == "-" and not any(flag in manual for flag in each.opts)
        ] == []
    for page in pages:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
