"""The weekly analyses, laid out for a person at a terminal."""

from rich.console import Console

from blotter.cli.briefing import charts, lists, sheet
from blotter.result import Result

VIEWS = {
    "compstat": sheet.compstat,
    "trend": charts.trend,
    "alerts": lists.alerts,
    "hotspots": lists.hotspots,
    "clock": charts.clock,
}


def print_view(result: Result) -> None:
    console = Console(highlight=False)
    for piece in VIEWS[next(iter(result.tables))](result, console.width):
        # In a pipe or a file a sentence stays on one line, to be copied whole.
        console.print(piece, soft_wrap=not console.is_terminal)
    console.print()
