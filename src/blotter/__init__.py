"""Statistics from police records and other event feeds, from files and from Kafka.

Each command has a function of its name here, imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from blotter.errors import BlotterError, DataError, UsageError

if TYPE_CHECKING:
    from blotter.crime.demo import demo as demo
    from blotter.crime.districts import districts as districts
    from blotter.pipeline.run import run as run
    from blotter.result import Result as Result

_HOMES = {
    "Result": "result",
    "demo": "crime.demo",
    "districts": "crime.districts",
    "run": "pipeline.run",
}

__all__ = ["BlotterError", "DataError", "UsageError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'blotter' has no attribute {name!r}")
    return getattr(import_module(f"blotter.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
