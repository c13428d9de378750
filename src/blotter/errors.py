"""The failures that users are told about, each with the exit status of the command."""


class BlotterError(Exception):
    """The message says what failed, what was found and what to try."""

    exit_status = 1


class DataError(BlotterError):
    """The data, a store or a service failed."""


class UsageError(BlotterError):
    """An option or a job file is wrong."""

    exit_status = 2
