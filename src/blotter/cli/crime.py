"""The commands for a city's records."""

from typing import Any

import blotter
from blotter.cli.options import ANALYSIS, OUTPUT, Inputs, takes
from blotter.cli.terminal import call, show


@takes(OUTPUT)
def demo(**options: Any) -> None:
    """Make a synthetic city and print its district report.

    Example: blotter demo
    """
    show(call(blotter.demo, options=options), options)


@takes(*ANALYSIS)
def districts(inputs: Inputs, **options: Any) -> None:
    """Offenses, typical month and commonest types, by district.

    Example: blotter districts crime.csv --codes offense_codes.csv -o result.parquet
    """
    show(call(blotter.districts, inputs, options=options), options)
