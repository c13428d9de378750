"""The types of the library's arguments."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

if TYPE_CHECKING:
    import pyarrow as pa


class DataFrame(Protocol):
    """A table of pandas, Polars, Arrow, DuckDB or any other library that can hand its rows to Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Place: TypeAlias = str | os.PathLike[str]  # a path or an address
Places: TypeAlias = Place | Sequence[Place]
Table: TypeAlias = Place | DataFrame
Inputs: TypeAlias = Table | Sequence[Table]
JobGiven: TypeAlias = Place | Mapping[str, Any]  # a bundled job's name, a job file, or such a file's settings
Names: TypeAlias = str | Sequence[str]

OnRead: TypeAlias = Callable[[int, int], object]  # the bytes of the files read so far, and in all
OnRows: TypeAlias = Callable[["pa.Table"], object]
OnChanges: TypeAlias = Callable[["pa.Table", "pa.Table"], object]  # the upserted rows, and the deleted keys
