"""Reducing Arrow's many layouts of the same values to those that every kernel and DuckDB take."""

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types


def simplified(column: pa.Array) -> pa.Array:
    """Returns the same values with no views, dictionaries, run ends or 64-bit offsets, at any depth."""
    kind = column.type
    if types.is_dictionary(kind):
        return simplified(column.dictionary).take(column.indices)
    if types.is_run_end_encoded(kind):
        return simplified(pc.run_end_decode(column))
    if types.is_string_view(kind) or types.is_large_string(kind) or types.is_decimal256(kind):
        return column.cast(pa.string())
    if types.is_binary_view(kind) or types.is_large_binary(kind) or types.is_fixed_size_binary(kind):
        return column.cast(pa.binary())
    if types.is_float16(kind):
        return column.cast(pa.float32())
    if isinstance(kind, pa.BaseExtensionType) and kind != pa.uuid() and kind != pa.bool8():
        return simplified(column.storage)
    if types.is_struct(kind) and kind.num_fields:
        members = list(map(simplified, column.flatten()))
        return pa.StructArray.from_arrays(members, [each.name for each in kind], mask=column.is_null())
    if types.is_map(kind):
        entries = _simplified_list(column.cast(pa.list_(kind.field(0))))
        keys, items = entries.values.flatten()
        return pa.MapArray.from_arrays(entries.offsets, keys, items, mask=column.is_null())
    if types.is_nested(kind) and hasattr(kind, "value_type"):
        return _simplified_list(column)
    return column


def _simplified_list(column: pa.Array) -> pa.ListArray:
    lengths = pc.list_value_length(column).fill_null(0).cast(pa.int32())
    offsets = pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum(lengths)])
    return pa.ListArray.from_arrays(offsets, simplified(column.flatten()), mask=column.is_null())
