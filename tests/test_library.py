"""The library's functions have real signatures, which agree with the commands and with the API page."""

import ast
import inspect
from dataclasses import MISSING, fields
from pathlib import Path

import pytest
import typer

import blotter
from blotter.cli.main import app
from blotter.runner.options import Options

PAGE = (Path(__file__).resolve().parents[1] / "docs" / "api.md").read_text()
FUNCTIONS = [name for name in blotter.__all__ if name.islower()]
COMMANDS = typer.main.get_command(app).commands


def test_every_public_name_is_spelled_out_and_on_the_page():
    assignments = (
        each for each in ast.parse(inspect.getsource(blotter)).body if isinstance(each, ast.Assign)
    )
    [listed] = (ast.literal_eval(each.value) for each in assignments if each.targets[0].id == "__all__")
    assert [name for name in listed if not (getattr(blotter, name).__doc__ and f"`{name}" in PAGE)] == []


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_parameter_is_named_documented_and_has_the_usual_default(name):
    defaults = {each.name: each.default for each in fields(Options) if each.default not in (MISSING, ())}
    for parameter in inspect.signature(getattr(blotter, name)).parameters.values():
        assert parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        assert parameter.name in PAGE
        if parameter.name in defaults.keys() - {"until_end", "max_batch"}:
            assert parameter.default == defaults[parameter.name]


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name in COMMANDS])
def test_each_option_of_a_command_is_one_of_its_function(name):
    options = {each.name for each in COMMANDS[name].params if each.opts[0].startswith("-")}
    assert options - inspect.signature(getattr(blotter, name)).parameters.keys() <= {"format", "live", "port"}


def test_a_job_given_as_a_dict_is_checked_and_left_unchanged():
    job = {
        "source": {"fields": {"n": "integer"}, "key": "n"},
        "results": {"r": "FROM events"},
        "triger": "1s",
    }
    with pytest.raises(blotter.UsageError, match="The job: triger is not a setting"):
        blotter.run(job, blotter.synthetic_offenses(1))
    assert job["source"] == {"fields": {"n": "integer"}, "key": "n"}
