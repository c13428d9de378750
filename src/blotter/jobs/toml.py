"""Reading a TOML file into a model, with errors that point at the setting."""

import json
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from blotter.errors import UsageError

Model = TypeVar("Model")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML in UTF-8: {error}.") from error


def spell(text: str) -> str:
    """Returns text as a TOML string, of which JSON's are a kind."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def validate(model: type[Model], settings: dict[str, Any], origin: Path | str) -> Model:
    """Builds a model from settings. `origin` starts the message if they are wrong."""
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(model).validate_python(settings)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            place = ".".join(map(str, problem["loc"]))
            if problem["type"] == "unexpected_keyword_argument":
                problems.append(f"{place} is not a setting")
            elif problem["type"] == "missing":
                problems.append(f"{place} is missing")
            elif problem["type"] == "value_error":
                problems.append(f"{place}: {problem['msg'].removeprefix('Value error, ')}".lstrip(": "))
            else:
                problems.append(f"{place} is {problem['input']!r}. {problem['msg']}")
        raise UsageError(f"{origin}: {'; '.join(problems)}.") from error
