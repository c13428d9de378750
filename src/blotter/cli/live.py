"""A stream on a terminal: its result redrawn in place, above its rate and lag."""

from typing import Self

import pyarrow as pa
from rich.console import Group, RenderableType
from rich.live import Live
from rich.text import Text

from blotter.runner.report import BatchReport
from blotter.sinks.callbacks import LatestRows
from blotter.sinks.console import rich_table

ROOM_FOR_THE_REST = 7  # lines


class LiveTable:
    def __init__(self) -> None:
        self._table: pa.Table | None = None
        self._shows_latest = False
        self._drawn: tuple[pa.Table | None, RenderableType] = (None, Text("Waiting for messages…"))
        self._report: BatchReport | None = None
        self._batch_seconds = 0.0
        self._live = Live(get_renderable=self._draw, refresh_per_second=4)

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def show_table(self, table: pa.Table) -> None:
        is_row_by_row = LatestRows.MARK in (table.schema.metadata or {})
        self._shows_latest = is_row_by_row or pa.types.is_temporal(table.schema.types[0])
        self._table = table

    def show_report(self, report: BatchReport) -> None:
        self._report = report
        self._batch_seconds = report.seconds if report.rows else self._batch_seconds

    def _draw(self) -> RenderableType:
        table, report = self._table, self._report
        if table is not None and table is not self._drawn[0]:
            room = max(self._live.console.height - ROOM_FOR_THE_REST, 3)
            shown = rich_table(table[-room:] if self._shows_latest else table[:room], wrap=False)
            if len(table) > room:
                shown.caption = f"the {'last' if self._shows_latest else 'first'} {room} rows"
            self._drawn = (table, shown)
        if report is None:
            return self._drawn[1]
        status = f"{report.rate:,.0f} rows/s · lag {sum(report.lag.values()):,} · batch {self._batch_seconds * 1000:,.0f} ms"
        health = (
            Text(status, "bold")
            if report.connected
            else Text("The broker is not answering; waiting.", "bold red")
        )
        return Group(self._drawn[1], Text(), health, Text(f"{report.ledger}. Ctrl-C stops.", "dim"))
