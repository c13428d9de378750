"""Which days and months a city's records cover, before any filter."""

from calendar import monthrange
from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from itertools import accumulate

DENSE = 10  # records a day, from which a half-empty day stands out from chance


@dataclass(frozen=True)
class Coverage:
    daily: dict[date, int]  # only the days with records
    without_date: int
    without_district: int
    month_only: bool = False

    @property
    def total(self) -> int:
        return sum(self.daily.values()) + self.without_date

    @cached_property
    def monthly(self) -> dict[date, int]:
        """The count of each month, keyed by its first day, in order."""
        counts: Counter[date] = Counter()
        for day, count in sorted(self.daily.items()):
            counts[day.replace(day=1)] += count
        return dict(counts)

    @cached_property
    def substantial_months(self) -> list[date]:
        """The months with at least a tenth of the records of a typical month.

        The typical month is the one that the median record lies in.
        """
        sizes = sorted(self.monthly.values())
        half = sum(sizes) / 2
        typical = next(
            (size for size, so_far in zip(sizes, accumulate(sizes), strict=True) if so_far >= half), 0
        )
        return [month for month, size in self.monthly.items() if size * 10 >= typical]

    @cached_property
    def complete_months(self) -> list[date]:
        """The substantial months, less a first or last one that the export covers in part."""
        months = list(self.substantial_months)
        if months and self._is_thin(months[0], months[0]):
            months.pop(0)
        if months and self._is_thin(months[-1], month_end(months[-1]) - timedelta(2)):
            months.pop()
        return months

    @cached_property
    def first_day(self) -> date | None:
        """The first complete day. Stray records from before the export's period do not count."""
        return self._edge(self.substantial_months[:2], -1) if self.daily else None

    @cached_property
    def last_day(self) -> date | None:
        """The last complete day."""
        if self.month_only and self.daily:
            return month_end(self.substantial_months[-1])
        return self._edge(self.substantial_months[:-3:-1], 1) if self.daily else None

    def _is_thin(self, month: date, start: date) -> bool:
        """Whether the three days from `start` hold under a fifth of their even share of the month."""
        size = self.monthly[month]
        held = sum(self.daily.get(start + timedelta(step), 0) for step in range(3))
        return not self.month_only and size >= 30 and held < size * 3 / month_end(month).day / 5

    def _edge(self, months: list[date], outward: int) -> date:
        """The outermost complete day: the first if `outward` is -1, and the last if it is 1.

        `months` are the outermost substantial ones. The day may lie in the thin month beyond them.
        """
        usual = max(self.monthly[month] for month in months) / 30.4
        days = sorted(self.daily, reverse=outward < 0)
        inside = max(index for index, day in enumerate(days) if day.replace(day=1) == months[0])
        while inside + 1 < len(days) and not self.month_only:
            gap, beyond = abs(days[inside + 1] - days[inside]).days, abs(days[inside + 1] - months[0]).days
            if gap > max(3, 3 / usual) or beyond > 62:
                break
            inside += 1
        if usual < DENSE or self.month_only:
            return days[inside]
        return next((day for day in days[inside::-1] if self.daily[day] * 2 >= usual), days[inside])


def month_end(month: date) -> date:
    return month.replace(day=monthrange(month.year, month.month)[1])
