"""Whether the last of a run of weekly counts is unusually high."""

from dataclasses import dataclass, replace

import numpy as np

from blotter.crime.statistics import Flags, Floats, Integers
from blotter.crime.statistics.significance import (
    allow_for_estimation,
    dispersion,
    false_discovery_rates,
    negative_binomial_tail,
    paired_dispersion,
)

LEVEL = 0.01
FALSE_DISCOVERY_RATE = 0.05
LARGEST_MARGIN = 0.5
BASELINE_WEEKS = 26
# Left out before the tested week, so that a rise which began there does not hide itself.
GUARD_WEEKS = 2
SEASON_NEEDS_WEEKS = 104
SEASON_YEARS = 5
SEASON_WINDOW = np.arange(-2, 3)
# Added to both sides of the seasonal ratio, so that a handful of events cannot make a season.
SEASON_PRIOR_EVENTS = 5
SEASON_SHAPE_EVENTS = 10 * BASELINE_WEEKS
WEEKS_IN_YEAR = 365.25 / 7
HISTORY_WEEKS = round(SEASON_YEARS * WEEKS_IN_YEAR) + BASELINE_WEEKS + GUARD_WEEKS + 1


@dataclass(frozen=True)
class Expectation:
    """What each series should hold in the tested week: a negative binomial."""

    mean: Floats
    variance_ratio: Floats
    season_years: int

    def tail(self, observed: Floats) -> Floats:
        """The chance of at least the observed count."""
        return negative_binomial_tail(observed, self.mean, self.variance_ratio)

    def unusual(self, observed: Floats) -> Flags:
        """Which series pass the test, each taken alone."""
        return allow_for_estimation(self.tail(observed), BASELINE_WEEKS - 1) <= LEVEL

    def discoveries(self, observed: Floats) -> Flags:
        """Which series pass, and still stand out given how many were tested along the last axis."""
        # This step relies on the far tail, where a baseline of few events understates their dispersion.
        margin = np.minimum(2 / np.sqrt(self.mean * BASELINE_WEEKS), LARGEST_MARGIN)
        cautious = replace(self, variance_ratio=self.variance_ratio * (1 + margin)).tail(observed)
        rates = false_discovery_rates(allow_for_estimation(cautious, BASELINE_WEEKS - 1))
        return self.unusual(observed) & (rates <= FALSE_DISCOVERY_RATE)


def baseline_weeks(complete: Flags) -> Integers:
    """The positions of the latest complete weeks before the guard; too few if the history is short."""
    return np.flatnonzero(complete[: -GUARD_WEEKS - 1])[-BASELINE_WEEKS:]


def expect(weekly: Floats, complete: Flags) -> Expectation:
    """The expectation for the last column of series by weeks, from the weeks marked complete."""
    weeks = baseline_weeks(complete)
    baseline = weekly[..., weeks]
    mean = (baseline.sum(axis=-1) + 0.5) / BASELINE_WEEKS
    variance_ratio = dispersion(baseline)
    lags = _season_lags(complete, weeks)
    if not lags.size:
        return Expectation(mean, variance_ratio * (1 + 1 / BASELINE_WEEKS), 0)

    same_weeks = np.add.outer(len(complete) - 1 - lags, SEASON_WINDOW).ravel()
    earlier = weekly[..., np.add.outer(-lags, weeks)].sum(axis=-2)
    # The season's own swing is not noise. It is taken out where earlier years are full enough to show it.
    shows_season = earlier.sum(axis=-1) >= np.maximum(baseline.sum(axis=-1) / 2, SEASON_SHAPE_EVENTS)
    variance_ratio = np.where(shows_season, paired_dispersion(baseline, earlier), variance_ratio)
    scale = len(SEASON_WINDOW) / BASELINE_WEEKS
    in_season = weekly[..., same_weeks].sum(axis=-1) + SEASON_PRIOR_EVENTS
    before_season = earlier.sum(axis=-1) * scale + SEASON_PRIOR_EVENTS
    season = in_season / before_season
    # The ratio is itself made of counts, and their noise widens the expectation.
    noise = season / BASELINE_WEEKS + mean * season * (1 / in_season + scale / before_season)
    return Expectation(mean * season, variance_ratio * (1 + noise), len(lags))


def _season_lags(complete: Flags, baseline: Integers) -> Integers:
    """How many weeks back lie the earlier years that hold both this time of year and its baseline."""
    needed = np.concatenate([baseline, len(complete) - 1 + SEASON_WINDOW])
    years = SEASON_YEARS if complete.sum() >= SEASON_NEEDS_WEEKS else 0
    lags = [round(year * WEEKS_IN_YEAR) for year in range(1, years + 1)]
    return np.array([lag for lag in lags if lag <= baseline[0] and complete[needed - lag].all()], dtype=int)
