import json
import re
import shlex
from pathlib import Path

from typer.testing import CliRunner

from blotter.cli.main import app

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def run(line):
    done = CliRunner().invoke(app, shlex.split(line)[1:], env={"COLUMNS": "80"}, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def test_the_tutorial_runs_and_prints_what_it_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text(encoding="utf-8"), re.DOTALL)
    printed = ""
    for language, block in blocks:
        if language == "python":
            exec(block, {})
        elif language == "sh":
            printed = " ".join(map(run, block.splitlines()))
        else:
            for excerpt in block.split("\n…\n"):
                assert " ".join(excerpt.split()) in " ".join(printed.split())
    assert Path("compstat.xlsx").stat().st_size
    assert json.loads(Path("hotspots.geojson").read_text())["features"]
