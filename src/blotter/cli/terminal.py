"""What a person at the terminal sees besides the result: notes, errors and a progress bar."""

import logging
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from blotter.cli.options import for_library, stdout_format
from blotter.wording import printable

if TYPE_CHECKING:
    from blotter.result import Result

log = logging.getLogger("blotter")

QUICK_SECONDS = 0.7  # a read that ends sooner shows no bar


class Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = {logging.WARNING: "Warning: ", logging.ERROR: "Error: "}.get(record.levelno, "")
        print(
            prefix + "\n".join(map(printable, record.getMessage().split("\n"))), file=sys.stderr, flush=True
        )


def call(
    function: "Callable[..., Result]", *arguments: Any, options: Mapping[str, Any], **more: Any
) -> "Result":
    """Calls a library function with a command's options, showing a bar if the read is long."""
    with progress_bar() as on_read:
        return function(*arguments, **for_library(options), on_read=on_read, **more)


def show(result: "Result", options: Mapping[str, Any]) -> None:
    """Prints the first table on stdout, and the notes and the ledger on stderr."""
    from blotter.sinks.console import print_table

    if format := stdout_format(options):
        print_table(result.table, format)
    conclude(result, options)


def conclude(result: "Result", options: Mapping[str, Any]) -> None:
    for note in result.notes:
        log.info("%s", note)
    log.info("%s.", result.ledger)
    for reason, count in sorted(result.ledger.reasons.items(), key=lambda each: -each[1])[:5]:
        log.info("  %s rejected: %s", f"{count:,}", reason)
    if result.ledger.rejected and not options.get("rejects"):
        log.info("  --rejects FILE lists them.")
    for output in options.get("output") or ():
        log.info("Wrote %s", output)


def stop_on_signals() -> threading.Event:
    """Returns an event that Ctrl-C and SIGTERM set, so that the batch in hand finishes. A second Ctrl-C does not wait."""
    stop = threading.Event()

    def request_stop(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        # From another thread: the interrupted one may hold the event's lock.
        threading.Thread(target=stop.set).start()

    signal.signal(signal.SIGINT, request_stop)
    signal.signal(signal.SIGTERM, request_stop)
    return stop


@contextmanager
def progress_bar(title: str = "Reading") -> Iterator[Callable[[int, int], None]]:
    started = time.monotonic()
    bars: list[Any] = []

    def advance(done: int, total: int) -> None:
        if not bars and sys.stderr.isatty() and time.monotonic() - started > QUICK_SECONDS:
            from rich.console import Console
            from rich.progress import Progress

            bar = stack.enter_context(
                Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            )
            bars.extend([bar, bar.add_task(title)])
        if bars:
            bars[0].update(bars[1], completed=done, total=total)

    with ExitStack() as stack:
        yield advance
