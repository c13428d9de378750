"""A first look, with no data of one's own."""

from dataclasses import replace
from typing import Any

from blotter.crime.analyses.districts import districts
from blotter.crime.layouts.layout import Layout, bundled_layouts
from blotter.result import Result
from blotter.sources.files import expand
from blotter.tools.synthetic import offenses

RECORDS = 60_000


def synthetic_layout() -> Layout:
    """The made-up city has Boston's columns, and must not pass for Boston."""
    return replace(
        bundled_layouts()["boston"],
        title="Synthetic City",
        cautions=["These records are made up."],
        system_changes=[],
    )


def demo(**options: Any) -> Result:
    """The district report of a synthetic city."""
    return districts(
        replace(expand(offenses(RECORDS))[0], name="a seeded generator"), city=synthetic_layout(), **options
    )
