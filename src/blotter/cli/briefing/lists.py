"""Alerts and hot spots, as short ranked lists."""

from collections.abc import Iterator

from rich.text import Text

from blotter.cli.briefing.columns import Cell, day, heading, number, table
from blotter.result import Result

MOST_ROWS = 20


def alerts(result: Result, width: int) -> Iterator[Text]:
    week = f"the week to {day(result.facts['as_of'])}"
    if not len(result.table):
        yield heading(f"Nothing unusual in {week}.")
        return
    yield heading(f"Unusually high in {week}")
    yield Text()
    rows: list[list[Cell]] = [
        [
            row["district"],
            row["offense_type"],
            Text(number(row["observed"]), "bold red"),
            f"{row['expected']:,.1f}",
            _odds(row["p_value"]),
        ]
        for row in result.table[:MOST_ROWS].to_pylist()
    ]
    yield from table(["District", "Type", "Observed", "Expected", "By chance"], rows, width, [0, 1, 4], 1)
    yield from _more_rows_note(len(result.table))


def hotspots(result: Result, width: int) -> Iterator[Text]:
    spots, mapped = result["spots"], result.facts["mapped"]
    if not len(spots):
        yield heading("No hot spot: no place stands out from its city by more than chance.")
        return
    held = sum(spots["count"].to_pylist())
    found = f"{len(spots):,} hot spot{'s' * (len(spots) > 1)}"
    yield heading(f"{found}, with {held:,} of the {mapped:,} mapped ({held / mapped:.0%})")
    yield Text()
    rows: list[list[Cell]] = [
        [
            str(row["spot"]),
            row["district"] or "",
            f"{row['lat']:.4f}, {row['lng']:.4f}",
            number(row["cells"]),
            Text(number(row["count"]), "bold"),
            f"{row['expected']:,.1f}",
            Text("single point" * row["single_point"], "yellow"),
        ]
        for row in spots[:MOST_ROWS].to_pylist()
    ]
    header = ["Spot", "District", "Fullest cell", "Cells", "Count", "Expected", ""]
    yield from table(header, rows, width, [1, 2, 6], 1)
    yield from _more_rows_note(len(spots))
    yield Text()
    yield Text("--format csv lists the cells, and -o FILE.geojson draws them.", "dim")


def _more_rows_note(rows: int) -> Iterator[Text]:
    if rows > MOST_ROWS:
        yield Text(f"and {rows - MOST_ROWS:,} more, which --format csv includes", "dim")


def _odds(chance: float) -> str:
    return f"1 in {float(f'{1 / chance:.2g}'):,.0f}" if chance > 1e-6 else "under 1 in a million"
