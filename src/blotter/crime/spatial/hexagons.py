"""The H3 cells that make up a city, and which of them touch."""

from collections.abc import Iterable
from itertools import chain

import h3.api.basic_int as h3
import numpy as np

from blotter.crime.statistics import Integers
from blotter.crime.statistics.clusters import OUTSIDE

# Gaps up to twice this many cells wide are taken for quiet blocks, wider ones for water or another town.
GAP_RINGS = 3


def around(cells: Iterable[int]) -> set[int]:
    """The cells and all that touch them."""
    return set(chain.from_iterable(map(h3.grid_disk, cells)))


def study_area(occupied: Iterable[int]) -> list[int]:
    """The occupied cells and the empty ones among them, sorted.

    A bounding box would add sea and suburbs, against which every inhabited block looks hot. So the
    occupied cells are grown until the gaps close, and the outer edge is then shrunk back.
    """
    area = set(occupied)
    edge = area
    for _ in range(GAP_RINGS):
        edge = around(edge) - area
        area |= edge
    edge = around(edge) - area
    for _ in range(GAP_RINGS):
        edge = around(edge) & area
        area -= edge
    return sorted(area)


def neighborhoods(cells: list[int]) -> Integers:
    """For each of the sorted cells, the positions of itself and its neighbors, or OUTSIDE."""
    # The zero stands in for the sixth neighbor that a pentagon lacks.
    disks = np.array([[*h3.grid_disk(cell), 0][:7] for cell in cells])
    known = np.array(cells)
    positions = np.searchsorted(known, disks).clip(max=len(cells) - 1)
    return np.where(known[positions] == disks, positions, OUTSIDE)


def touching_groups(cells: Iterable[int]) -> list[set[int]]:
    """Splits the cells into connected groups."""
    left = set(cells)
    groups = []
    while left:
        edge = {left.pop()}
        group = set(edge)
        while edge := around(edge) & left:
            left -= edge
            group |= edge
        groups.append(group)
    return groups


def mostly_isolated(occupied: set[int]) -> bool:
    """Whether most occupied cells touch no other: the sign of cells too small for the data."""
    alone = sum(occupied.isdisjoint(h3.grid_ring(cell)) for cell in occupied)
    return alone > len(occupied) / 2


def width_in_meters(cell: int) -> int:
    """A cell's width from side to side. Cells of one resolution differ in size around the globe."""
    return int(round((h3.cell_area(cell, "m^2") * 2 / 3**0.5) ** 0.5, -1))
