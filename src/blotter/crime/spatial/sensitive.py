"""Offenses that count in totals but stay off maps, where a place could point to a victim."""

import re

SENSITIVE = re.compile(
    r"\brape|\bsex|indecen|incest|molest|porn|obscen|lewd|sodom|fondl|copulat|penetrat|voyeur|peep|accosting"
    r"|prostitut|\bpimp|pander|human traffick|servitude"
    r"|child|\bchld|juvenile|\bminors?\b(?! injur| damage)|under ?age|\bchins\b|runaway|truan",
    re.IGNORECASE,
)


def is_sensitive(*names: str | None) -> bool:
    """Whether an offense's type or description marks it as sexual or child-related."""
    return any(name and SENSITIVE.search(name) for name in names)
