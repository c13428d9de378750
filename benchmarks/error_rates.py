"""Measure how often the statistics cry wolf, and how often they find what was planted.

`python benchmarks/error_rates.py` prints the tables of docs/methods.md. The tests run the same functions.
"""

from functools import cache
from itertools import product

import h3.api.basic_int as h3
import numpy as np

from blotter.crime.spatial import hexagons
from blotter.crime.statistics import changes, surges
from blotter.crime.statistics.clusters import find_clusters
from blotter.crime.statistics.significance import dispersion

MEANS = (2, 5, 20, 50, 200)
VARIANCE_RATIOS = (1, 2, 4)
SEASONS = (0, 0.3)
DENSITIES = (0.05, 0.2, 1, 2, 5, 20, 200)
CITIES = 400
SERIES_IN_CITY = 50
WEEKS = 104
MAPS = 400


def draw(random, mean, ratio):
    """Counts whose variance is `ratio` times their mean."""
    counts = random.poisson(mean) if ratio == 1 else random.negative_binomial(mean / (ratio - 1), 1 / ratio)
    return counts.astype(float)


def verdict_share(weekly, weeks):
    """The share of series whose last weeks are called up or down on the year before."""
    now, before = weekly[:, -weeks:].sum(axis=1), weekly[:, -52 - weeks : -52].sum(axis=1)
    p_values = changes.compare_counts(now, before, dispersion(weekly[:, -changes.DISPERSION_WEEKS :]))
    return np.mean(p_values <= changes.LEVEL)


def trend_share(weekly):
    months = np.add.reduceat(weekly.reshape(-1, 2, 52), np.arange(12) * 52 // 12, axis=2)
    return np.mean(changes.compare_years(months[:, 1], months[:, 0]) <= changes.LEVEL)


def expect(weekly):
    return surges.expect(weekly, np.ones(weekly.shape[-1], bool))


@cache
def series_rates(mean, ratio, season):
    """Shares of series flagged: unchanged, and with the period under test doubled."""
    random = np.random.default_rng([mean, ratio, round(100 * season)])
    # Each city's two years end at another time of year.
    years = np.arange(WEEKS) / surges.WEEKS_IN_YEAR + np.arange(CITIES)[:, None] / CITIES
    level = np.repeat(mean * (1 + season * np.sin(2 * np.pi * years)), SERIES_IN_CITY, axis=0)
    weekly = draw(random, level, ratio)
    extra = draw(random, level[:, -52:], ratio)

    def doubled(weeks):
        return np.hstack([weekly[:, :-weeks], weekly[:, -weeks:] + extra[:, -weeks:]])

    cities = weekly.reshape(CITIES, SERIES_IN_CITY, WEEKS)
    usual, quiet, surged = expect(cities), cities[..., -1], doubled(1)[:, -1].reshape(CITIES, -1)
    # Ten series in turn are the one that doubles in their city.
    one_surged = np.where(np.eye(10, SERIES_IN_CITY, dtype=bool)[:, None], surged, quiet)
    return {
        "false week": verdict_share(weekly, 1),
        "false 28 days": verdict_share(weekly, 4),
        "false half year": verdict_share(weekly, 26),
        "false trend": trend_share(weekly),
        "false alert": usual.unusual(quiet).mean(),
        "false alert, one year of history": expect(cities[..., -52:]).unusual(quiet).mean(),
        "false list": usual.discoveries(quiet).any(axis=1).mean(),
        "found week": verdict_share(doubled(1), 1),
        "found 28 days": verdict_share(doubled(4), 4),
        "found half year": verdict_share(doubled(26), 26),
        "found trend": trend_share(doubled(52)),
        "found alert": usual.unusual(surged).mean(),
        "found list": usual.discoveries(one_surged).diagonal(axis1=0, axis2=2).mean(),
    }


@cache
def town():
    """An L-shaped town of about 600 cells: the cells, the share of each on land, and a central cell."""
    steps = np.linspace(0, 1, 300)
    lattice = [(y, x) for y, x in product(steps, steps) if min(y, x) < 0.55]
    cells = [h3.latlng_to_cell(40 + 0.08 * y, -83 + 0.1 * x, 9) for y, x in lattice]
    cells, points = np.unique(cells, return_counts=True)
    return cells, np.minimum(points / np.median(points), 1), h3.latlng_to_cell(40.022, -82.972, 9)


def hot_cells(cells, counts):
    """As the command finds them, with the town's outline worked out from the events."""
    found = dict(zip(cells[counts > 0].tolist(), counts[counts > 0], strict=True))
    area = hexagons.study_area(found)
    clusters = find_clusters(np.array([found.get(cell, 0.0) for cell in area]), hexagons.neighborhoods(area))
    return set(np.array(area)[clusters.hot].tolist())


def map_rate(density, factor=1, ratio=1, maps=MAPS):
    """The share of maps with any hot cell; or, with seven cells raised by `factor`, with one of those."""
    random = np.random.default_rng([round(100 * density), factor, ratio])
    cells, land, center = town()
    cluster = set(h3.grid_disk(center))
    level = density * land * np.where(np.isin(cells, list(cluster)), factor, 1)
    hot = [hot_cells(cells, draw(random, level, ratio)) for _ in range(maps)]
    return np.mean([bool(found & cluster if factor > 1 else found) for found in hot])


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|")
    print()


def main():
    def span(name, season):
        rates = [series_rates(mean, ratio, season)[name] for mean, ratio in product(MEANS, VARIANCE_RATIOS)]
        return f"{100 * min(rates):.1f} to {max(rates):.1%}"

    false = {
        "false week": ("Verdict, week", "5%"),
        "false 28 days": ("Verdict, 28 days", "5%"),
        "false half year": ("Verdict, year to date (26 weeks)", "5%"),
        "false trend": ("Trend, twelve months", "5%"),
        "false alert": ("Alert, one series", "1%"),
        "false list": (f"Any alert among {SERIES_IN_CITY} series", "5%"),
        "false alert, one year of history": ("Alert, one series, only one year of history", "1%"),
    }
    print_table(
        ["False findings", "Stated", "No seasons", "Seasons"],
        [[*labels, *(span(name, season) for season in SEASONS)] for name, labels in false.items()],
    )
    found = {
        "found week": "Week",
        "found 28 days": "28 days",
        "found half year": "Year to date",
        "found trend": "Trend",
        "found alert": "Alert, alone",
        "found list": f"Alert, among {SERIES_IN_CITY}",
    }
    print_table(
        ["Weekly mean", "Variance / mean", *found.values()],
        [
            [mean, ratio]
            + [
                " / ".join(f"{100 * series_rates(mean, ratio, s)[name]:.0f}" for s in SEASONS)
                for name in found
            ]
            for mean, ratio in product(MEANS, (1, 4))
        ],
    )
    print_table(
        ["Offenses a cell", "Noise", "Clumped x2", "Clumped x4", "Found x2", "Found x3", "Found x10"],
        [
            [density]
            + [f"{map_rate(density, ratio=ratio):.1%}" for ratio in VARIANCE_RATIOS]
            + [f"{map_rate(density, factor, maps=100):.0%}" for factor in (2, 3, 10)]
            for density in DENSITIES
        ],
    )


if __name__ == "__main__":
    main()
