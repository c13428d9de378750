"""Matching fields to the names in a header or in JSON."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain

Wanted = Mapping[str, Sequence[str]]  # each field, with the names it may go by


@lru_cache(maxsize=10_000)
def normalized(name: str) -> str:
    """Returns a name as it is compared.

    Letter case and outer spaces do not count, and an API writes inner spaces as underscores.
    """
    return re.sub(r"\s+", "_", name.strip().strip('\ufeff"').casefold())


def locate(wanted: Wanted, header: Sequence[str]) -> dict[str, int]:
    """The column of each field that the header has."""
    columns = {normalized(name): index for index, name in reversed(list(enumerate(header)))}
    if columns.keys().isdisjoint(map(normalized, chain(*wanted.values()))):
        return {}
    found = {
        field: [columns[normalized(n)] for n in names if normalized(n) in columns]
        for field, names in wanted.items()
    }
    return {field: indexes[0] for field, indexes in found.items() if indexes}
