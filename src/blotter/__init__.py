"""Statistics from police records and other event feeds, from files and from Kafka.

Each command has a function of its name here, imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from blotter.errors import BlotterError, DataError, UsageError

if TYPE_CHECKING:
    from blotter.crime.alerts import alerts as alerts
    from blotter.crime.audit import audit as audit
    from blotter.crime.clock import clock as clock
    from blotter.crime.compstat import compstat as compstat
    from blotter.crime.demo import demo as demo
    from blotter.crime.districts import districts as districts
    from blotter.crime.hotspots import hotspots as hotspots
    from blotter.crime.layout import cities as cities
    from blotter.crime.load import load as load
    from blotter.crime.query import query as query
    from blotter.crime.trend import trend as trend
    from blotter.jobs.job import list_jobs as list_jobs
    from blotter.pipeline.draft import new as new
    from blotter.pipeline.produce import produce as produce
    from blotter.pipeline.run import run as run
    from blotter.pipeline.tune import tune as tune
    from blotter.result import Result as Result
    from blotter.web.live_demo import live_demo as live_demo
    from blotter.web.report import report as report
    from blotter.web.serve import serve as serve

_HOMES = {
    "new": "pipeline.draft",
    "list_jobs": "jobs.job",
    "cities": "crime.layout",
    "load": "crime.load",
    "query": "crime.query",
    "audit": "crime.audit",
    "Result": "result",
    "compstat": "crime.compstat",
    "trend": "crime.trend",
    "alerts": "crime.alerts",
    "hotspots": "crime.hotspots",
    "clock": "crime.clock",
    "demo": "crime.demo",
    "districts": "crime.districts",
    "produce": "pipeline.produce",
    "run": "pipeline.run",
    "tune": "pipeline.tune",
    "serve": "web.serve",
    "report": "web.report",
    "live_demo": "web.live_demo",
}

__all__ = ["BlotterError", "DataError", "UsageError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'blotter' has no attribute {name!r}")
    return getattr(import_module(f"blotter.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
