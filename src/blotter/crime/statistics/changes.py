"""Whether two counts differ by more than chance."""

from functools import cache

import numpy as np
from scipy import special

from blotter.crime.statistics import Floats
from blotter.crime.statistics.significance import allow_for_estimation, paired_dispersion

LEVEL = 0.05
DISPERSION_WEEKS = 52
# Below this many independent events in the two periods, the normal curve is too rough a guide.
FEW_EVENTS = 20


@cache
def e_test(first: int, second: int) -> float:
    """Krishnamoorthy and Thomson's two-sided test that two Poisson counts share a mean."""
    if first == second:
        return 1.0
    mean = (first + second) / 2
    counts = np.arange(int(mean + 10 * mean**0.5) + 20)
    chance = np.exp(counts * np.log(mean) - mean - special.gammaln(counts + 1))
    gap, total = np.subtract.outer(counts, counts), np.add.outer(counts, counts)
    # The score statistics are compared in whole numbers, so that ties are exact.
    as_extreme = (gap**2 * (first + second) >= (first - second) ** 2 * total) & (total > 0)
    return float(np.outer(chance, chance)[as_extreme].sum())


def compare_counts(current: Floats, earlier: Floats, dispersion: Floats) -> Floats:
    """Two-sided p-values for pairs of counts over periods of the same length."""
    current, earlier = current / dispersion, earlier / dispersion
    z = np.sqrt(2) * (np.sqrt(current) - np.sqrt(earlier))
    p_values: Floats = 2 * special.ndtr(-np.abs(z))
    few = current + earlier < FEW_EVENTS
    pairs = np.rint([current[few], earlier[few]]).astype(int).T.tolist()
    p_values[few] = [e_test(*pair) for pair in pairs]
    return p_values


def compare_years(current: Floats, earlier: Floats) -> Floats:
    """Two-sided p-values for the totals of two years, each given as series by months.

    Chance is measured by how unevenly the change is spread over the months, so neither the season
    nor the change itself passes for noise.
    """
    spread = paired_dispersion(current, earlier)
    p_values = compare_counts(current.sum(axis=-1), earlier.sum(axis=-1), spread)
    return 2 * allow_for_estimation(p_values / 2, current.shape[-1] - 1)


def verdict(current: float, earlier: float, p_value: float) -> str:
    if p_value > LEVEL:
        return "no clear change"
    return "up" if current > earlier else "down"
