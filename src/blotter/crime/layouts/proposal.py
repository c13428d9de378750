"""A layout file for an export that Blotter does not know, for its user to check."""

import re
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from blotter.crime.layouts.layout import BLANKS
from blotter.crime.layouts.mapping import seconds_of_day
from blotter.errors import DataError
from blotter.formats.file import File
from blotter.jobs.toml import spell
from blotter.sources.samples import guess_type, order_setting, sample_table
from blotter.values.batch import whole
from blotter.values.numbers import to_doubles
from blotter.wording import listed, printable


def _is_date(values: pa.Array) -> bool:
    return guess_type(values, tolerance=0.05) in ("date", "timestamp")


def _is_time(values: pa.Array) -> bool:
    return sum(seconds_of_day(value) is not None for value in values.to_pylist()) >= 0.95 * len(values)


def _is_degrees(limit: int) -> Callable[[pa.Array], bool]:
    return lambda values: bool(
        pc.less_equal(pc.abs(to_doubles(values, ".")), limit).true_count >= 0.8 * len(values)
    )


def _distinct(low: float, high: float) -> Callable[[pa.Array], bool]:
    return lambda values: bool(len(values) < 50 or low <= len(values.unique()) / len(values) <= high)


# For each role: patterns for its column's name, best first, and a test of the values.
CLUES: dict[str, tuple[list[str], Callable[[pa.Array], bool]]] = {
    "date": (
        [
            "occ|start|from|begin|hecho",
            "incident|offen[sc]e|crime",
            "^(?!.*(rep|rpt|updat|end|clos|clear))",
            "",
        ],
        _is_date,
    ),
    "time": (
        ["(occ|start|from|incident|offen[sc]e).*(time|tm)|time.*occ", "^(time|hora|heure|zeit)$"],
        _is_time,
    ),
    "lat": ([r"\blat", "^y$", r"\by\b"], _is_degrees(90)),
    "lng": ([r"\b(lon|lng)", "^x$", r"\bx\b"], _is_degrees(180)),
    # An export's row numbers start again in every download, and would make unrelated records one.
    "id": (
        [r"^(?!.*(object|index|\bfid|^ id)).*\b(u?id|key)$", r"\b(number|num|nbr|no)$"],
        lambda values: len(values.unique()) == len(values) and pc.min(pc.utf8_length(values)).as_py() > 3,
    ),
    "incident": ([r"(incident|case|report|event|complaint).*(id|number|num|nbr|no)$"], _distinct(0.4, 1)),
    "district": (
        [
            "dist|precinct|pct",
            "division|borough|boro|comuna",
            "area|zone|sector|ward|beat|neighbou?rhood|barrio",
        ],
        _distinct(0, 0.3),
    ),
    "offense_type": (
        [
            r"^(?!.*(code|cd|id)$).*((offen[sc]e|crime|primary|incident|call).*(type|categ|group)|delito)",
            r"^(offen[sc]e|crime|category|type|nature|tipo|modalidad)$",
            r"^(?!.*(code|cd|id)$).*(offen[sc]e|crime|nibrs|ucr)",
        ],
        _distinct(0, 0.5),
    ),
    "description": (
        [r"^(?!.*(loc|prem|weap|stat)).*desc"],
        _distinct(0, 0.5),
    ),  # not narratives, which are all different
}


def proposal_for(files: list[File]) -> DataError:
    """Writes the layout beside the user, never over a file, and returns the error that says so."""
    file, sample = next(
        ((file, sample) for file in files if len(sample := sample_table(file))), (files[0], None)
    )
    if sample is None:
        return DataError(f"{file.name} holds no records.")
    columns = propose_columns(sample)
    unknown = f"{file.name} is not in a layout that Blotter knows (see `blotter cities`)."
    if "date" not in columns:
        return DataError(
            f"{unknown} None of its columns reads as a date: {listed(sample.column_names, 40)}. "
            "If one is, write a layout file that names it, with its date_format."
        )
    stem = re.sub(r"[^\w-]+", "-", Path(file.name).name.split(".")[0]).strip("-") or "city"
    path, text = Path(f"{stem}.layout.toml"), _layout_text(stem, columns, sample)
    mapping = "\n".join(f"  {role:<12} <- {name}" for role, name in columns.items())
    try:
        with path.open("x", encoding="utf-8") as draft:
            draft.write(text)
    except FileExistsError:
        return DataError(
            f"{unknown} If {path} is its layout, run again with --city {path}; if not, remove that file."
        )
    except OSError:
        return DataError(
            f"{unknown} Save this proposed layout as a file, check it, and pass it with --city:\n\n{text}"
        )
    return DataError(
        f"{unknown} A proposed one is in {path}:\n{mapping}\nCheck it, then run again with --city {path}"
    )


def propose_columns(sample: pa.Table) -> dict[str, str]:
    """Each role's column, where a name suggests one and the values bear it out."""
    free = {}
    for name in sample.column_names:
        values = pc.utf8_trim_whitespace(whole(sample[name])).drop_null()
        if len(values := values.filter(pc.invert(pc.is_in(values, pa.array(["", *BLANKS]))))):
            free[name] = values
    chosen = {}
    for role, (patterns, fits) in CLUES.items():
        named = (name for pattern in patterns for name in free if re.search(pattern, _words(name)))
        if best := next((name for name in named if fits(free[name])), None):
            chosen[role] = best
            del free[best]
    return chosen


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).lower().rstrip()


def _layout_text(title: str, columns: dict[str, str], sample: pa.Table) -> str:
    lines = [
        "# Proposed from the column names and values. Check each line before you rely on it.",
        f"title = {spell(title)}",
        '# timezone = "America/Chicago"  # if set, times with an offset or a Z are converted to it',
        "# bounds = [41.6, 42.1, -88.0, -87.5]  # south, north, west, east; a position outside is ignored",
        *order_setting(whole(sample[columns["date"]])),
        "",
        "[columns]",
    ]
    for role in CLUES:
        if role in columns:
            examples = sample[columns[role]].drop_null().unique()[:2].to_pylist()
            lines.append(f"{role} = {spell(columns[role])}  # such as {printable(listed(examples))}")
        else:
            lines.append(f'# {role} = ""')
    unused = [name for name in sample.column_names if name not in columns.values()]
    return "\n".join([*lines, "", f"# Other columns: {printable(listed(unused, 80)) or 'none'}", ""])
