"""Which cells of a map, with their neighbors, hold more than an even spread would give them."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from blotter.crime.statistics import Flags, Floats, Integers
from blotter.crime.statistics.significance import false_discovery_rates, negative_binomial_tail

FALSE_DISCOVERY_RATE = 0.05
OUTSIDE = -1


@dataclass(frozen=True)
class Clusters:
    """For each cell: the events in its neighborhood, their even share, Gi*, and the largest adjusted p."""

    nearby: Floats
    expected: Floats
    z: Floats
    p_value: Floats

    @property
    def hot(self) -> Flags:
        return self.p_value <= FALSE_DISCOVERY_RATE


def find_clusters(counts: Floats, neighborhoods: Integers) -> Clusters:
    """Tests each cell by Getis-Ord Gi*, an exact binomial test and a negative binomial one. All must agree.

    Gi* alone sees spots in sparse noise, and the first two together see them where events come in clumps.
    A row of `neighborhoods` lists a cell and its neighbors by position, padded with OUTSIDE.
    """
    inside = neighborhoods != OUTSIDE
    cells, total, size = len(counts), counts.sum(), inside.sum(axis=1)
    nearby = (counts[neighborhoods] * inside).sum(axis=1)
    expected = size * total / cells
    deviation = counts.std() * np.sqrt(size * (cells - size) / max(cells - 1, 1))
    z = np.divide(nearby - expected, deviation, out=np.zeros(cells), where=deviation > 0)
    # Cells on the border lie about half outside the city. Counted whole, they would make the rest look busy.
    land = cells - np.count_nonzero(~inside.all(axis=1)) / 2
    share = np.minimum(size / land, 1)
    binomial = np.where(nearby > 0, special.betainc(np.maximum(nearby, 1), total - nearby + 1, share), 1.0)
    p_value = np.maximum(false_discovery_rates(special.ndtr(-z)), false_discovery_rates(binomial))
    variance_ratio = _local_dispersion(counts, neighborhoods, background=p_value > FALSE_DISCOVERY_RATE)
    overdispersed = false_discovery_rates(negative_binomial_tail(nearby, total * share, variance_ratio))
    return Clusters(nearby, expected, z, np.maximum(p_value, overdispersed))


def _local_dispersion(counts: Floats, neighborhoods: Integers, background: Flags) -> float:
    """Variance over mean, from the differences between touching cells away from any likely hot spot."""
    own = np.arange(len(counts))[:, None]
    pairs = (neighborhoods != OUTSIDE) & (neighborhoods != own) & background[own] & background[neighborhoods]
    gaps, sums = (counts[own] - counts[neighborhoods])[pairs], (counts[own] + counts[neighborhoods])[pairs]
    return max(float((gaps**2).sum() / max(sums.sum(), 1)), 1)
