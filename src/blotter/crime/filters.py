"""The filters that every analysis takes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from blotter.crime.coverage import month_end
from blotter.errors import UsageError
from blotter.sql import literal


@dataclass(frozen=True)
class Filters:
    """A choice of dates, types and districts.

    Both dates are included. Types and districts match whatever their letter case.
    """

    start: date | None = None
    end: date | None = None
    types: tuple[str, ...] = ()
    districts: tuple[str, ...] = ()

    @classmethod
    def parse(
        cls,
        from_: str | date | None = None,
        to: str | date | None = None,
        type: str | Sequence[str] = (),
        district: str | Sequence[str] = (),
    ) -> "Filters":
        start, end = parse_day(from_, "--from"), parse_day(to, "--to", last=True)
        if start and end and start > end:
            raise UsageError(f"--from {start} is after --to {end}.")
        types, districts = (
            tuple(map(str, [given] if isinstance(given, str | int) else given or ()))
            for given in (type, district)
        )
        return cls(start, end, types, districts)

    def __bool__(self) -> bool:
        return self != Filters()

    def __str__(self) -> str:
        named = {
            "type": " or ".join(self.types),
            "district": " or ".join(self.districts),
            "from": self.start,
            "to": self.end,
        }
        return ", ".join(f"{name} {value}" for name, value in named.items() if value)

    def condition(self) -> str:
        """The filters as a SQL condition."""
        conditions = [f"occurred_at >= TIMESTAMP '{self.start} 00:00:00'"] if self.start else []
        conditions += [f"occurred_at <= TIMESTAMP '{self.end} 23:59:59.999999'"] if self.end else []
        for column, values in (("offense_type", self.types), ("district", self.districts)):
            conditions += [f"{column} IN ({', '.join(map(literal, values))})"] if values else []
        return " AND ".join(conditions) or "true"

    def covers(self, first: date, last: date) -> bool:
        return (self.start or first) <= first and last <= (self.end or last)


def parse_day(given: str | date | None, option: str, *, last: bool = False) -> date | None:
    """Parses a date. A month or a year stands for its first day, or with `last` its last."""
    if not given:
        return None
    found = re.fullmatch(
        r"(\d{4})(?:-(\d\d?)(?:-(\d\d?))?)?", str(given)[:10] if isinstance(given, date) else str(given)
    )
    try:
        if not found:
            raise ValueError
        day = date(int(found[1]), int(found[2] or (12 if last else 1)), int(found[3] or 1))
    except ValueError:
        raise UsageError(
            f"{option} is {given}; write a date as 2024-03-31, a month as 2024-03 or a year as 2024."
        ) from None
    return month_end(day) if last and not found[3] else day
