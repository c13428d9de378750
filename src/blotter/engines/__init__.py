"""The engines that parse, join and reduce."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING

from blotter.errors import UsageError

if TYPE_CHECKING:
    from blotter.engines.interface import Engine


def open_engine(
    name: str = "duckdb", master: str | None = None, conf: Mapping[str, str] | None = None
) -> "Engine":
    if name == "spark":
        if find_spec("pyspark") is None:
            raise UsageError(
                "--engine spark needs PySpark; in Blotter's checkout, run pip install '.[spark]'."
            )
        from blotter.engines.spark.engine import SparkEngine

        return SparkEngine(master, conf or {})
    if name != "duckdb":
        raise UsageError(f"There is no engine {name}; choose duckdb or spark.")
    if master or conf:
        raise UsageError("--master and --conf are Spark's settings; add --engine spark.")
    from blotter.engines.duckdb import DuckDBEngine

    return DuckDBEngine()
