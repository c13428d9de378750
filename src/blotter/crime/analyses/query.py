"""Ad hoc SQL over a city's offenses."""

from collections.abc import Callable

import duckdb

from blotter.crime.layouts.mapping import OFFENSES
from blotter.crime.offenses import Offenses
from blotter.errors import DataError
from blotter.planner.binder import Binder
from blotter.planner.checks import check_query
from blotter.result import Result
from blotter.sql import explain


def query_report(sql: str) -> Callable[[Offenses], Result]:
    """Checks a SELECT over the table `offenses`, and returns it as an analysis."""
    check_query("The query", sql, Binder({"offenses": OFFENSES}))

    def answer(offenses: Offenses) -> Result:
        try:
            return offenses.result({"query": offenses.query(sql)})
        except duckdb.Error as error:
            raise DataError(f"The query failed. {explain(error)}") from error

    return answer
