"""Statistics from police records and other event feeds, from files and from Kafka.

Each command has a function of its name here, imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from blotter.errors import BlotterError, DataError, UsageError

if TYPE_CHECKING:
    from blotter.crime.demo import demo
    from blotter.crime.layouts.layout import cities
    from blotter.crime.library import alerts, audit, clock, compstat, districts, hotspots, query, trend
    from blotter.crime.load import load
    from blotter.jobs.job import list_jobs
    from blotter.ledger import Ledger
    from blotter.result import Result
    from blotter.runner.report import BatchReport
    from blotter.runner.run import run
    from blotter.tools.draft import new
    from blotter.tools.produce.produce import produce
    from blotter.tools.synthetic import synthetic_offenses
    from blotter.tools.tune.tune import tune
    from blotter.web.report import report
    from blotter.web.server.live_demo import live_demo
    from blotter.web.server.serve import serve

__all__ = [
    "BatchReport",
    "BlotterError",
    "DataError",
    "Ledger",
    "Result",
    "UsageError",
    "alerts",
    "audit",
    "cities",
    "clock",
    "compstat",
    "demo",
    "districts",
    "hotspots",
    "list_jobs",
    "live_demo",
    "load",
    "new",
    "produce",
    "query",
    "report",
    "run",
    "serve",
    "synthetic_offenses",
    "trend",
    "tune",
]

_HOMES = {
    "alerts": "crime.library",
    "audit": "crime.library",
    "clock": "crime.library",
    "compstat": "crime.library",
    "districts": "crime.library",
    "hotspots": "crime.library",
    "query": "crime.library",
    "trend": "crime.library",
    "demo": "crime.demo",
    "cities": "crime.layouts.layout",
    "load": "crime.load",
    "list_jobs": "jobs.job",
    "new": "tools.draft",
    "produce": "tools.produce.produce",
    "run": "runner.run",
    "tune": "tools.tune.tune",
    "synthetic_offenses": "tools.synthetic",
    "live_demo": "web.server.live_demo",
    "report": "web.report",
    "serve": "web.server.serve",
    "Result": "result",
    "Ledger": "ledger",
    "BatchReport": "runner.report",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'blotter' has no attribute {name!r}")
    return getattr(import_module(f"blotter.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
