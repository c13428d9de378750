"""Rendering panels and pages as HTML."""

import base64
import hashlib
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from blotter.crime.filters import Filters
from blotter.errors import BlotterError
from blotter.result import Result
from blotter.web.downloads import to_csv
from blotter.web.drawing import cells, charts, figures, sheets
from blotter.web.panels.site import Panel, Site, query_of

HERE = Path(__file__).parent
PANELS_GO_HERE = Markup("<!-- panels -->")

templates = Environment(
    loader=FileSystemLoader(HERE / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters |= {"number": cells.number, "cell": cells.cell, "percent": cells.percent}
templates.globals |= {"cells": cells, "charts": charts, "figures": figures, "sheets": sheets}


@dataclass(frozen=True)
class Shown:
    """A rendered panel, with its result or the reason that it has none."""

    html: str
    stamp: str  # differs whenever the HTML does
    result: Result | None = None
    problem: str | None = None
    is_fault: bool = False


def show(panel: Panel, filters: Filters, *, mailed: bool = False) -> Shown:
    """Computes and renders a panel. If the data cannot support the analysis, the panel says why."""
    try:
        result = panel.compute(filters)
    except BlotterError as error:
        html = _section(
            panel, "unavailable.html", problem=_without_options(str(error), panel), is_fault=False
        )
        return Shown(*html, problem=str(error))

    def csv_link(table: str) -> str:
        if mailed:
            return "data:text/csv;base64," + base64.b64encode(to_csv(result[table])).decode()
        which = {} if table == next(iter(result.tables)) else {"table": table}
        return f"/{panel.path}.csv{query_of(filters, **which)}"

    def narrowed(name: str, value: str) -> str | None:
        return None if mailed else query_of(filters, **{name: value})

    context = {
        "result": result,
        "facts": result.facts,
        "notes": [note for note in result.notes if note not in result.facts.get("_page_notes", ())],
        "filters": filters,
        "csv_link": csv_link,
        "json_link": None if mailed else f"/{panel.path}.json{query_of(filters)}",
        "narrowed": narrowed,
    }
    return Shown(*_section(panel, panel.template, **context), result)


def failed(panel: Panel, problem: str) -> Shown:
    """Renders a panel whose computation failed unexpectedly."""
    return Shown(*_section(panel, "unavailable.html", problem=problem, is_fault=True), None, problem, True)


def page_around(site: Site, path: str, filters: Filters, **context: Any) -> tuple[str, str]:
    """The HTML of a page before its panels, and after them."""
    context = {"site": site, "path": path, "query": query_of(filters), "mailed": None} | context
    page = templates.get_template("page.html").render(context, panels=PANELS_GO_HERE)
    before, after = page.split(PANELS_GO_HERE)
    return before, after


@cache
def asset(name: str) -> str:
    return (HERE / "static" / name).read_text(encoding="utf-8")


def stylesheet() -> str:
    return "".join(map(asset, ("page.css", "panels.css", "media.css")))


def _without_options(message: str, panel: Panel) -> str:
    """Rewords an analysis's message for the dashboard, which has filters and no command-line options."""
    message = re.sub(r", or [^.,]*--as-of", ", or change the dates", message)
    return message.replace(f"{panel.path} needs", "This needs", 1)


def _section(panel: Panel, template: str, **context: Any) -> tuple[str, str]:
    """Renders a panel's <section>, and returns it with its stamp."""
    inner = templates.get_template(template).render(context, panel=panel)
    stamp = hashlib.blake2s((panel.id + inner).encode(), digest_size=6).hexdigest()
    section = Markup('<section id="{}" class="{}" aria-label="{}" data-stamp="{}">{}</section>\n')
    kind = template.removesuffix(".html")
    return section.format(panel.id, kind, panel.title, stamp, Markup(inner)), stamp
