"""A city's offenses, ready for an analysis to query."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from blotter.crime.coverage import Coverage
from blotter.crime.filters import Filters
from blotter.crime.layouts.layout import Layout
from blotter.crime.layouts.mapping import OFFENSES
from blotter.errors import DataError
from blotter.ledger import Ledger
from blotter.result import Result
from blotter.store.snapshot import Snapshot
from blotter.wording import listed, suggest

DAILY = """
SELECT CAST(occurred_at AS DATE) AS day, count(*) AS total, count(district) AS in_districts
FROM city_offenses GROUP BY 1
"""


@dataclass(frozen=True)
class Offenses:
    """The offenses of one snapshot. It remembers what it learns of the city, so make a new one for each."""

    snapshot: Snapshot
    layout: Layout
    sources: list[str]
    codes: dict[str, str] = field(default_factory=dict)
    filters: Filters = field(default_factory=Filters)
    columns: tuple[str, ...] = tuple(OFFENSES.names)  # those that were loaded
    _known: dict[str, Any] = field(default_factory=dict)  # about the whole city; shared with filtered copies

    def query(self, query: str) -> pa.Table:
        """Runs SQL over `offenses`, which is filtered, and `city_offenses`, which is not."""
        views = {
            "city_offenses": f"SELECT {', '.join(self.columns)} FROM events",
            "offenses": f"SELECT * FROM city_offenses WHERE {self.filters.condition()}",
        }
        return self.snapshot.query(query, views)

    def query_city(self, query: str) -> pa.Table:
        """Runs SQL over `city_offenses` alone. No filter changes its answer, so that is remembered."""
        if query not in self._known:
            self._known[query] = self.query(query)
        return self._known[query]

    def filtered(self, filters: Filters) -> "Offenses":
        """Returns them filtered, and refuses a type or district that no record has, which would read as zero."""
        types, districts = (
            self._spelled("offense_type", filters.types),
            self._spelled("district", filters.districts),
        )
        return replace(self, filters=replace(filters, types=types, districts=districts))

    @cached_property
    def ledger(self) -> Ledger:
        return self.snapshot.ledger

    @property
    def coverage(self) -> Coverage:
        if "coverage" not in self._known:
            days, totals, in_districts = self.query(DAILY).to_pydict().values()
            daily = dict(zip(days, totals, strict=True))
            undated = daily.pop(None, 0)
            self._known["coverage"] = Coverage(
                daily, undated, sum(totals) - sum(in_districts), self.layout.month_only
            )
        coverage: Coverage = self._known["coverage"]
        return coverage

    def values_of(self, column: str) -> list[str]:
        """Returns the city's districts or offense types, sorted."""
        if column not in self._known:
            found = self.query(f"SELECT {column} FROM city_offenses GROUP BY 1")
            self._known[column] = sorted(found[0].drop_null().to_pylist())
        return list(self._known[column])

    def result(self, tables: dict[str, pa.Table], *notes: str, **facts: Any) -> Result:
        """Returns tables with the notes that every output carries: its source, dates, unit and exclusions."""
        coverage, layout = self.coverage, self.layout
        dates = f", {coverage.first_day} to {coverage.last_day}" if coverage.daily else ""
        only = f" Only {self.filters}." if self.filters else ""
        about = [f"{layout.title}: {layout.unit}{dates}, from {listed(self.sources, 3)}.{only}"]
        if coverage.without_date:
            about.append(f"{coverage.without_date:,} have no date: they count in totals and in no period.")
        if 0 < coverage.without_district < coverage.total:
            about.append(
                f"{coverage.without_district:,} have no district: they count for the city and in no district."
            )
        blanks = {"without_date": coverage.without_date, "without_district": coverage.without_district}
        return Result(tables, self.ledger, [*about, *layout.cautions, *notes], blanks | facts)

    def _spelled(self, column: str, wanted: tuple[str, ...]) -> tuple[str, ...]:
        def loosely(value: str) -> str:
            return value.strip().casefold().lstrip("0")

        known = self.values_of(column) if wanted else []
        for value in wanted:
            if loosely(value) not in map(loosely, known):
                raise DataError(
                    f"No record has the {column.replace('_', ' ')} {value}. {suggest(value, known)}"
                )
        return tuple(value for value in known if loosely(value) in map(loosely, wanted))
