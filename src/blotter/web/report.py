"""The dashboard's views as one file, to mail or to print."""

import base64
import hashlib
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from markupsafe import Markup

from blotter.crime.opening import CityOptions, open_offenses
from blotter.errors import UsageError
from blotter.result import Result
from blotter.sinks.destinations import Place
from blotter.sinks.files import replacing
from blotter.sources.files import Input, as_list
from blotter.web.drawing.maps import Basemap
from blotter.web.panels.city import city_site
from blotter.web.rendering import page_around, show, stylesheet


def report(
    inputs: Input | Sequence[Input], *, output: Place, boundaries: Place | None = None, **options: Any
) -> Result:
    """Writes a page that needs no other file, no script and no network, and returns the tables on it.

    The other options are those of `CityOptions`.
    """
    path = Path(output)
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"A report is a web page, and -o is {output}. Name a file that ends in .html.")
    named = [Path(each) for each in as_list(inputs) if isinstance(each, str | Path)]
    if path.resolve() in map(Path.resolve, named):
        raise UsageError(f"{output} is an input, and writing to it would lose it. Name another file.")
    basemap, settings = Basemap.of(boundaries), CityOptions(**options)
    with open_offenses(inputs, settings) as offenses:
        site = city_site(offenses.layout.title, lambda: nullcontext(offenses), basemap)
        panels = [panel for panel in site.page("") or () if panel.path != "filters"]
        shown = [show(panel, panel.heeded(offenses.filters), mailed=True) for panel in panels]
        about = offenses.result({})
        settings.account_for(about, offenses.dataset.rejects)
    style = stylesheet()
    mailed = {
        "style": Markup(style),
        "hash": base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    }
    before, after = page_around(site, "", offenses.filters, mailed=mailed)
    with replacing(path) as file:
        file.write("".join([before, *(each.html for each in shown), after]).encode())
    tables = {name: table for each in shown if each.result for name, table in each.result.tables.items()}
    return replace(about, tables=tables)
