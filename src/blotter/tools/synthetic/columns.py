"""Arrow columns from NumPy. They are built from buffers because `pa.array` imports pandas if it can."""

from collections.abc import Iterable
from string import Template
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Vector = NDArray[Any]

# Records are made in blocks, each seeded by its place, so the number of threads cannot change them.
BLOCK = 10_000


def column(values: Vector, valid: Vector | None = None) -> pa.Array:
    bitmap = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(values.dtype), len(values), [bitmap, pa.py_buffer(values)]
    )


def strings(choices: Iterable[str]) -> pa.Array:
    encoded = [choice.encode() for choice in choices]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.Array.from_buffers(
        pa.string(), len(encoded), [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    )


def pick(choices: Iterable[str], indices: Vector, valid: Vector | None = None) -> pa.Array:
    return strings(choices).take(column(indices, valid))


def timestamps(seconds: Vector) -> pa.Array:
    """Formats seconds since 1970 as `2025-08-31 23:59:00`."""
    return column(seconds.astype("datetime64[s]")).cast(pa.string())


def fill(template: str, **columns: pa.Array) -> pa.Array:
    """Fills in the template for each row, replacing every `$name` by that column's value."""
    texts = {name: values.cast(pa.string()) for name, values in columns.items()}
    pieces = Template(template).substitute({name: f"\0{name}\0" for name in columns}).split("\0")
    parts = [texts[piece] if place % 2 else strings([piece])[0] for place, piece in enumerate(pieces)]
    return pc.binary_join_element_wise(*parts, strings([""])[0])


def draw(random: np.random.Generator, weights: Iterable[float], size: int) -> Vector:
    """Draws indices into `weights`, each as likely as its share."""
    shares = np.fromiter(weights, float)
    return random.choice(len(shares), size, p=shares / shares.sum())
