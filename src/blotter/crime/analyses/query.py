"""Ad hoc SQL over a city's offenses."""

from collections.abc import Sequence
from typing import Any

import duckdb

from blotter.crime.layouts.mapping import OFFENSES
from blotter.crime.offenses import Offenses
from blotter.crime.opening import analyze
from blotter.errors import DataError
from blotter.planner.checks import Binder, check_query
from blotter.result import Result
from blotter.sources.files import Input
from blotter.sql import explain


def query(sql: str, inputs: Input | Sequence[Input], **options: Any) -> Result:
    """One SELECT over the table `offenses`."""
    check_query("The query", sql, Binder({"offenses": OFFENSES}))

    def answer(offenses: Offenses) -> Result:
        try:
            return offenses.result({"query": offenses.query(sql)})
        except duckdb.Error as error:
            raise DataError(f"The query failed. {explain(error)}") from error

    return analyze(answer, inputs, unread=(), **options)
