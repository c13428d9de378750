"""Statistics from police records and other event feeds, from files and from Kafka.

Each command has a function of its name here, imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from blotter.errors import BlotterError, DataError, UsageError

if TYPE_CHECKING:
    from blotter.crime.analyses.alerts import alerts as alerts
    from blotter.crime.analyses.audit import audit as audit
    from blotter.crime.analyses.clock import clock as clock
    from blotter.crime.analyses.compstat import compstat as compstat
    from blotter.crime.analyses.districts import districts as districts
    from blotter.crime.analyses.hotspots import hotspots as hotspots
    from blotter.crime.analyses.query import query as query
    from blotter.crime.analyses.trend import trend as trend
    from blotter.crime.demo import demo as demo
    from blotter.crime.layouts.layout import cities as cities
    from blotter.crime.load import load as load
    from blotter.jobs.job import list_jobs as list_jobs
    from blotter.result import Result as Result
    from blotter.runner.run import run as run
    from blotter.tools.draft import new as new
    from blotter.tools.produce.produce import produce as produce
    from blotter.tools.tune.tune import tune as tune
    from blotter.web.report import report as report
    from blotter.web.server.live_demo import live_demo as live_demo
    from blotter.web.server.serve import serve as serve

_HOMES = {
    "new": "tools.draft",
    "list_jobs": "jobs.job",
    "cities": "crime.layouts.layout",
    "load": "crime.load",
    "query": "crime.analyses.query",
    "audit": "crime.analyses.audit",
    "Result": "result",
    "compstat": "crime.analyses.compstat",
    "trend": "crime.analyses.trend",
    "alerts": "crime.analyses.alerts",
    "hotspots": "crime.analyses.hotspots",
    "clock": "crime.analyses.clock",
    "demo": "crime.demo",
    "districts": "crime.analyses.districts",
    "produce": "tools.produce.produce",
    "run": "runner.run",
    "tune": "tools.tune.tune",
    "serve": "web.server.serve",
    "report": "web.report",
    "live_demo": "web.server.live_demo",
}

__all__ = ["BlotterError", "DataError", "UsageError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'blotter' has no attribute {name!r}")
    return getattr(import_module(f"blotter.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
