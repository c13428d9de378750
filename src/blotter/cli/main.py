"""The `blotter` command: its list of commands, and how it starts and ends."""

import ctypes
import gc
import io
import logging
import os
import signal
import sys
from collections import Counter
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from blotter.cli import crime, jobs, kafka, tune, web, weekly
from blotter.cli.terminal import Notes
from blotter.errors import BlotterError, UsageError

log = logging.getLogger("blotter")

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3


class _Command(TyperCommand):
    """Refuses an option that takes one value and is given twice, where the last would silently win."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = Counter(self.make_parser(ctx).parse_args(list(args))[2])
        for option, count in given.items():
            if count > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
                raise UsageError(f"{option.opts[-1]} is given {count} times, and takes one value.")
        return super().parse_args(ctx, args)


app = typer.Typer(
    add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
)

for command in (
    crime.demo,
    jobs.run,
    jobs.jobs,
    jobs.new,
    kafka.produce,
    kafka.broker,
    tune.tune,
    crime.districts,
    weekly.compstat,
    weekly.trend,
    weekly.alerts,
    weekly.hotspots,
    weekly.clock,
    web.serve,
    web.report,
    crime.audit,
    crime.query,
    crime.load,
    crime.cities,
):
    app.command(cls=_Command)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"blotter {version('crime-blotter')}")
        raise typer.Exit


@app.callback()
def blotter(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Show a traceback with an error.")] = False,
) -> None:
    """Statistics from police records and other event feeds, from files and from Kafka."""


def main() -> None:
    _tune_process()
    log.addHandler(Notes())
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that cleanups run
    arguments = [argument for argument in sys.argv[1:] if argument != "--debug"]  # it may stand anywhere
    try:
        app(arguments, prog_name="blotter")
    except Exception as error:
        if "--debug" in sys.argv:
            raise
        known = isinstance(error, BlotterError)
        log.error("%s", error if known else f"{type(error).__name__}: {error}\nAdd --debug to see where.")
        sys.exit(error.exit_status if isinstance(error, BlotterError) else 1)
    finally:
        gc.freeze()  # collecting on the way out would only delay the exit


def _tune_process() -> None:
    """Makes settings for the whole process, which the library must leave to its caller."""
    gc.set_threshold(200_000)  # imports and batches of messages make many objects and few cycles
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # By default glibc returns each batch's memory and faults it in again, at a tenth of the run's time.
        for setting, mebibytes in ((M_TRIM_THRESHOLD, 128), (M_TOP_PAD, 16), (M_MMAP_THRESHOLD, 32)):
            mallopt(setting, mebibytes << 20)
    if not any("spark" in argument for argument in sys.argv[1:]):
        sys.meta_path.insert(0, _WithoutPandas())


class _WithoutPandas:
    """Hides pandas. Where it is installed, PyArrow spends half a second importing it, only to check arguments."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The command does not use pandas.", name=name)
