"""Measure Blotter against its peers, and print the verdicts as Markdown."""

import argparse
import compileall
import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import blotter
from benchmarks.bench import Bench, Run
from benchmarks.contests import CONTESTS
from benchmarks.processes import Failure
from benchmarks.report import markdown
from benchmarks.results import Results, Series, hardware, versions
from benchmarks.targets import TARGETS

log = logging.getLogger("benchmarks")

NAMES = list(dict.fromkeys(target.name for target in TARGETS))
LONG_SECONDS, LONG_REPEATS = 45, 3
FAILURES = (Failure, blotter.BlotterError, subprocess.CalledProcessError)


def main() -> int:
    options = _options()
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    log.setLevel(logging.INFO)
    results = Results.load(options.report) if options.report else _measure(options)
    print(markdown(results))
    return any(series.fault for contest in results.contests.values() for series in contest.values())


def _options() -> argparse.Namespace:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("targets", nargs="*", metavar="TARGET", help=f"any of {', '.join(NAMES)} (default: all)")
    add("--repeats", type=int, default=5, help="runs of each contender (default: 5; 3 for long runs)")
    add("--scale", type=float, default=1, help="the size of the inputs, such as 0.04 (default: 1)")
    add("--without", action="append", default=[], metavar="PEER", help="leave out a peer, such as Quix")
    add("--work", type=Path, default=cache / "blotter-benchmarks", metavar="DIR", help="default: %(default)s")
    add("--report", type=Path, metavar="FILE", help="print the tables of saved results, and measure nothing")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(NAMES):
        parser.error(f"there is no target {min(unknown)}; choose from {', '.join(NAMES)}")
    if unknown := set(options.without) - (peers := {peer for target in TARGETS for peer in target.peers}):
        parser.error(f"there is no peer {min(unknown)}; choose from {', '.join(sorted(peers))}")
    if options.repeats < 1 or options.scale <= 0:
        parser.error("--repeats and --scale must be above zero")
    return options


def _measure(options: argparse.Namespace) -> Results:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    compileall.compile_dir(Path(blotter.__file__).parent, quiet=2)
    with Bench(options.work.resolve(), options.scale) as bench:
        about = {"Hardware": hardware(), "Versions": versions(), "Calls": bench.inputs.calls_origin}
        if options.scale != 1:
            about["Scale"] = f"**{options.scale:g} times the sizes named, so the verdicts do not count**"
        results = Results(options.targets or NAMES, about)
        path = bench.work / time.strftime("results-%Y%m%d-%H%M%S.json")
        log.info("Saving to %s", path)
        with suppress(KeyboardInterrupt):  # what was measured is still reported
            for contest in CONTESTS:
                for _ in _hold(contest, bench, results, options):
                    results.save(path)
    return results


def _hold(contest: str, bench: Bench, results: Results, options: argparse.Namespace) -> Iterator[None]:
    """Runs the contenders that the targets need, in turn, and yields after each run."""
    targets = [each for each in TARGETS if each.contest == contest and each.name in results.targets]
    needed = {name for each in targets for name in (each.subject, *each.peers)} - set(options.without)
    if not needed:
        return
    try:
        contenders = {
            name: run for name, run in CONTESTS[contest].contenders(bench).items() if name in needed
        }
    except FAILURES as failure:
        log.error("%s, Blotter: %s", contest, failure)
        results.contests[contest] = {"Blotter": Series(fault=str(failure))}
        yield
        return
    all_series = results.contests[contest] = {name: Series() for name in contenders}
    for turn in range(options.repeats):
        for name, series in all_series.items():
            if series.fault or (turn >= LONG_REPEATS and min(series.seconds) >= LONG_SECONDS):
                continue
            _add_run(series, contenders[name])
            outcome = series.fault or f"{series.figures[-1]:,.2f} {CONTESTS[contest].unit}"
            log.info("%s, run %d, %s: %s", contest, turn + 1, name, outcome)
            yield


def _add_run(series: Series, contender: Callable[[], Run]) -> None:
    try:
        run = contender()
        if not series.figures and (difference := run.difference()):
            series.fault = f"its answer has {difference}"
    except FAILURES as failure:
        series.fault = str(failure)
        return
    series.figures.append(run.figure)
    series.seconds.append(run.usage.seconds)
    series.peak_mb.append(run.usage.peak_bytes / 1e6)


if __name__ == "__main__":
    sys.exit(main())
