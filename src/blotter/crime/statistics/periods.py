"""The windows of a CompStat sheet."""

from dataclasses import dataclass
from datetime import date, timedelta


@dataclass(frozen=True)
class Window:
    """A run of days, both ends included."""

    start: date
    end: date

    @classmethod
    def ending(cls, end: date, days: int) -> "Window":
        return cls(end - timedelta(days - 1), end)

    @property
    def days(self) -> int:
        return (self.end - self.start).days + 1

    def before(self) -> "Window":
        return Window.ending(self.start - timedelta(1), self.days)

    def __str__(self) -> str:
        return f"{self.start} to {self.end}"


@dataclass(frozen=True)
class Period:
    name: str
    current: Window
    previous: Window
    last_year: Window


def last_sunday(day: date) -> date:
    """The latest Sunday on or before the day."""
    return day - timedelta(day.isoweekday() % 7)


def year_before(day: date) -> date:
    return date(day.year - 1, day.month, 28 if (day.month, day.day) == (2, 29) else day.day)


def periods(anchor: date) -> list[Period]:
    """The week, the 28 days and the year to date that end on the anchor."""
    then = year_before(anchor)
    windows = {
        "week": (Window.ending(anchor, 7), Window.ending(then, 7)),
        "28_days": (Window.ending(anchor, 28), Window.ending(then, 28)),
        "year_to_date": (Window(date(anchor.year, 1, 1), anchor), Window(date(then.year, 1, 1), then)),
    }
    return [Period(name, now, now.before(), last_year) for name, (now, last_year) in windows.items()]
