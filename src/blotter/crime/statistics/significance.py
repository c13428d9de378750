"""Corrections to p-values: for overdispersion, for having estimated it, and for multiple tests."""

import numpy as np
from scipy import special

from blotter.crime.statistics import Floats


def dispersion(counts: Floats) -> Floats:
    """Sample variance over mean along the last axis, and at least 1, as for independent events."""
    mean = counts.mean(axis=-1)
    ratio: Floats = counts.var(axis=-1, ddof=1) / np.where(mean > 0, mean, 1)
    return np.maximum(ratio, 1)


def paired_dispersion(current: Floats, earlier: Floats) -> Floats:
    """The dispersion left when two runs of counts share a shape, such as a season, but not a level.

    This is Pearson's chi-squared for the two rows, over its degrees of freedom.
    """
    both = current + earlier
    share = current.sum(axis=-1, keepdims=True) / np.maximum(both.sum(axis=-1, keepdims=True), 1)
    variance = both * share * (1 - share)
    residuals: Floats = (current - both * share) ** 2 / np.where(variance > 0, variance, 1)
    ratio: Floats = residuals.sum(axis=-1) / np.maximum(np.count_nonzero(both, axis=-1) - 1, 1)
    return np.maximum(ratio, 1)


def negative_binomial_tail(observed: Floats, mean: Floats, variance_ratio: Floats | float) -> Floats:
    """The chance of at least the observed count, from a negative binomial."""
    excess = np.maximum(variance_ratio - 1, 1e-9)
    chance = special.betainc(np.maximum(observed, 1), mean / excess, excess / (1 + excess))
    return np.where(observed > 0, chance, 1.0)


def allow_for_estimation(tail: Floats, degrees_of_freedom: int) -> Floats:
    """Widens a one-sided p-value by Student's t, since the dispersion behind it was only an estimate."""
    widened: Floats = special.stdtr(degrees_of_freedom, special.ndtri(tail))
    return widened


def false_discovery_rates(p_values: Floats) -> Floats:
    """Benjamini-Hochberg adjusted p-values along the last axis."""
    tests = p_values.shape[-1]
    order = np.argsort(-p_values, axis=-1)
    scaled = np.take_along_axis(p_values, order, axis=-1) * tests / np.arange(tests, 0, -1)
    adjusted: Floats = np.empty_like(scaled)
    np.put_along_axis(adjusted, order, np.minimum.accumulate(scaled, axis=-1), axis=-1)
    return adjusted
