"""The failures that users are told about, each with the exit status of the command."""


class BlotterError(Exception):
    """The message says what failed, what was found and what to try."""

    exit_status = 1


class DataError(BlotterError):
    """The data, a store or a service failed."""


class TooManyRejects(DataError):
    """Too little of a file was usable."""


class UsageError(BlotterError):
    """An option or a job file is wrong."""

    exit_status = 2


class QueryError(DataError):
    """A result's SQL failed on the data."""

    def __init__(self, result: str, cause: str, place: str = "") -> None:
        super().__init__(f"The result {result} failed{place}. {cause}")
        self.result = result
        self.cause = cause
        self.place = place

    def __reduce__(self) -> tuple[type, tuple[str, ...]]:
        return QueryError, (self.result, self.cause, self.place)

    def on_offsets(self, first: dict[int, int], ends: dict[int, int]) -> "QueryError":
        """Returns the error with the messages that it happened on: in each partition, from `first` to `ends`."""
        spans = (
            f"partition {partition}, offsets {first.get(partition, 0)} to {end - 1}"
            for partition, end in sorted(ends.items())
            if end > first.get(partition, 0)
        )
        place = "; ".join(spans)
        return (
            QueryError(self.result, self.cause, f" on {place}, which were not committed") if place else self
        )
