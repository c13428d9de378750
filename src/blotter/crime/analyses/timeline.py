"""Which days have known counts. A quiet day counts as zero; a day that the export lacks is unknown."""

import math
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from statistics import median

import numpy as np

from blotter.crime.coverage import Coverage
from blotter.crime.filters import Filters, parse_day
from blotter.crime.offenses import Offenses
from blotter.crime.statistics import Flags
from blotter.crime.statistics.periods import Window, last_sunday
from blotter.errors import DataError

IMPLAUSIBLE = 1e-5  # a run of empty days less likely than this is a hole in the export
TOLERATED_HOLES = 0.05  # as a share of a window's days


@dataclass(frozen=True)
class Timeline:
    span: Window  # the complete days
    slack: int  # days beyond the span that a sparse export may well have left empty
    holes: frozenset[date]
    filters: Filters

    @classmethod
    def of(cls, offenses: Offenses) -> "Timeline":
        coverage = offenses.coverage
        if not coverage.first_day or not coverage.last_day:
            raise DataError(
                f"No record of {offenses.layout.title} has a date, and this analysis needs dates."
            )
        span = Window(coverage.first_day, max(coverage.first_day, coverage.last_day))
        return cls(span, *_find_gaps(coverage, span), offenses.filters)

    def anchor(self, as_of: str | date | None) -> date:
        """The day on which periods end."""
        latest = min(self.span.end, self.filters.end or date.max)
        day = parse_day(as_of, "--as-of", last=True) or latest
        if day < self.span.start:
            raise DataError(f"No period can end on {day}: {self}. Choose a later day.")
        return day if as_of else last_sunday(day)

    def holes_in(self, window: Window) -> int:
        return sum(window.start + timedelta(step) in self.holes for step in range(window.days))

    def known_days(self, window: Window) -> int | None:
        """How many of the window's days the records cover, or None if too few to count it."""
        overhang = max((self.span.start - window.start).days, (window.end - self.span.end).days)
        if overhang > self.slack or not self.filters.covers(window.start, window.end):
            return None
        holes = self.holes_in(window)
        return window.days - holes if holes <= TOLERATED_HOLES * window.days else None

    def complete_weeks(self, end: date, weeks: int) -> Flags:
        """Whether each of the `weeks` that end on `end` is known, oldest first."""
        ends = (end - timedelta(weeks=back) for back in reversed(range(weeks)))
        return np.array([self.known_days(Window.ending(day, 7)) is not None for day in ends])

    def __str__(self) -> str:
        holes = f", with {len(self.holes):,} missing" if self.holes else ""
        dates = Filters(self.filters.start, self.filters.end)
        return f"the complete days are {self.span}{holes}" + (f", filtered {dates}" if dates else "")


def daily_timeline(offenses: Offenses, analysis: str) -> Timeline:
    if offenses.layout.month_only:
        raise DataError(
            f"{offenses.layout.title} dates its records by month only, and {analysis} needs days. "
            "`blotter trend` works with months."
        )
    return Timeline.of(offenses)


def system_change_notes(offenses: Offenses, compared: Window) -> list[str]:
    return [
        f"The records system changed in {month}, so counts before and after may not compare."
        for month in offenses.layout.system_changes
        if f"{compared.start:%Y-%m}" <= month[:7] <= f"{compared.end:%Y-%m}"
    ]


def _find_gaps(coverage: Coverage, span: Window) -> tuple[int, frozenset[date]]:
    """The slack and the holes of a Timeline, from how likely an empty day is in this city."""
    substantial = set(coverage.substantial_months)
    monthly = median(coverage.monthly[month] for month in substantial)
    days = [span.start + timedelta(step) for step in range(span.days)]
    is_full = math.exp(-monthly) < IMPLAUSIBLE
    holes = {day for day in days if is_full and day.replace(day=1) not in substantial}
    # The thin month at either end is the export's edge, and the span already allows for it.
    holes = {day for day in holes if min(substantial) < day < max(substantial)}
    if coverage.month_only:
        return 0, frozenset(holes)

    busy = [day for day in days if day in coverage.daily]
    runs = [(day, (after - day).days - 1) for day, after in pairwise(busy)]
    # Some sources are regularly empty, as on weekends.
    usually_empty = sum(length for _, length in runs if length < 7) / span.days
    log_empty = max(-monthly / 30.4, math.log(usually_empty) if usually_empty > 0.1 else -math.inf)
    for day, length in runs:
        # Halved, because offenses come in clumps and so leave more days empty than a steady rate would.
        if length * log_empty / 2 < math.log(IMPLAUSIBLE):
            holes.update(day + timedelta(step + 1) for step in range(length))
    return min(6, int(math.log(0.05) / log_empty)), frozenset(holes)
