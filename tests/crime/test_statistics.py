from datetime import date, timedelta

import h3.api.basic_int as h3
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from blotter.crime.spatial import hexagons
from blotter.crime.statistics import changes, significance, surges
from blotter.crime.statistics.clusters import find_clusters
from blotter.crime.statistics.periods import Window, last_sunday, periods

BASELINE = [12, 7, 15, 9, 4, 11, 18, 8, 10, 6, 14, 9, 13] * 2
CENTER = h3.latlng_to_cell(42.3, -71.1, 9)


def compare(current, earlier, dispersion=1):
    return changes.compare_counts(*np.array([[current], [earlier], [dispersion]], float))[0]


def expect(*series):
    return surges.expect(np.array(series, float), np.ones(len(series[0]), bool))


@pytest.mark.parametrize(("counts", "p"), [((6, 2), 0.174875), ((0, 3), 0.088379), ((25, 16), 0.164796)])
def test_the_e_test_gives_the_worked_examples(counts, p):
    assert changes.e_test(*counts) == approx(p, abs=1e-6)


def test_the_two_count_tests_agree_with_statsmodels():
    from statsmodels.stats.rates import test_poisson_2indep as oracle

    for first, second in [(0, 1), (1, 7), (12, 3), (9, 10), (0, 19), (5, 5), (2, 11)]:
        assert compare(first, second) == approx(oracle(first, 1, second, 1, method="etest").pvalue, abs=1e-6)
    for first, second in [(20, 0), (130, 100), (900, 1000)]:
        expected = 2 * stats.norm.sf(abs(2 * (first**0.5 - second**0.5) / 2**0.5))
        assert compare(first, second) == approx(expected)
    assert compare(900, 1000) == approx(oracle(900, 1, 1000, 1, method="sqrt").pvalue, rel=0.01)


def test_clumped_counts_weigh_as_fewer_events():
    assert compare(19, 6, dispersion=3) == changes.e_test(6, 2)
    assert compare(400, 300, dispersion=4) == compare(100, 75)


def test_paired_dispersion_is_pearsons_statistic_over_its_degrees_of_freedom():
    table = np.array([BASELINE, BASELINE[::-1]], float) ** 2
    oracle = stats.chi2_contingency(table)
    assert significance.paired_dispersion(*table) == approx(oracle.statistic / oracle.dof)


def test_adjusted_p_values_agree_with_statsmodels():
    from statsmodels.stats.multitest import multipletests

    p_values = np.random.default_rng(1).random(200).round(2) ** 3
    assert significance.false_discovery_rates(p_values) == approx(multipletests(p_values, method="fdr_bh")[1])


@pytest.mark.parametrize(("observed", "p", "alert"), [(22, 0.00740, False), (23, 0.00441, True)])
def test_alerts_give_the_worked_example(observed, p, alert):
    expectation, week = expect([*BASELINE, 99, 99, observed]), np.array([observed], float)
    assert expectation.mean == approx(10.4808, abs=1e-4)
    assert expectation.variance_ratio == approx(1.4012 * (1 + 1 / 26), abs=1e-4)
    assert expectation.tail(week) == approx(p, abs=5e-6)
    assert expectation.discoveries(week).tolist() == [alert]


def test_the_cut_for_one_percent_allows_for_the_estimated_dispersion():
    assert significance.allow_for_estimation(np.array(0.006476), 25) == approx(0.01, abs=1e-6)


def test_a_borderline_week_is_no_discovery_among_many_series():
    expectation = expect(*[[*BASELINE, 0, 0, 0]] * 200)
    observed = np.array([23, 45, *[10] * 198], float)
    assert np.flatnonzero(expectation.discoveries(observed)).tolist() == [1]


def test_a_rise_that_comes_every_year_is_expected_once_there_are_two_years():
    weeks = ([50] * 40 + [100] * 12) * 3
    seasonal, short = expect(weeks[:148]), expect(weeks[80:148])
    assert (seasonal.season_years, short.season_years) == (2, 0)
    assert seasonal.mean == approx(100, rel=0.02)
    assert short.mean < 70


def test_incomplete_weeks_are_left_out_of_the_baseline():
    weekly = np.array([[*BASELINE[:20], 0, 0, *BASELINE[20:], 9, 9, 23]], float)
    assert surges.expect(weekly, weekly[0] > 0).mean == approx(10.4808, abs=1e-4)


def test_gi_star_gives_the_worked_example():
    cells = hexagons.study_area(h3.grid_disk(CENTER, 3))
    rings = np.array([h3.grid_distance(CENTER, cell) for cell in cells])
    clusters = find_clusters(np.array([20.0, 10, 2, 1])[rings], hexagons.neighborhoods(cells))
    assert len(cells) == 37
    assert clusters.z[rings == 0] == approx(5.5642, abs=1e-4)
    assert clusters.z[rings == 1] == approx(3.2180, abs=1e-4)
    assert (clusters.hot == (rings <= 1)).all()


def test_gi_star_agrees_with_esda():
    from esda import G_Local
    from libpysal.weights import W

    cells = sorted(h3.grid_disk(CENTER, 6))
    counts = np.random.default_rng(1).negative_binomial(1, 0.2, len(cells)).astype(float)
    touching = {cell: [other for other in h3.grid_ring(cell) if other in cells] for cell in cells}
    oracle = G_Local(counts, W(touching), transform="B", star=True, permutations=0)
    assert find_clusters(counts, hexagons.neighborhoods(cells)).z == approx(oracle.Zs)


@pytest.mark.parametrize("rings", [0, 1, 4])
def test_an_even_map_has_no_hot_cell(rings):
    cells = sorted(h3.grid_disk(CENTER, rings))
    assert not find_clusters(np.full(len(cells), 50.0), hexagons.neighborhoods(cells)).hot.any()


def test_periods_give_the_worked_example():
    week, four_weeks, year = periods(date(2024, 3, 3))
    assert (week.current.start, four_weeks.current.start) == (date(2024, 2, 26), date(2024, 2, 5))
    assert week.last_year == Window(date(2023, 2, 25), date(2023, 3, 3))
    assert (year.current.days, year.last_year.days) == (63, 62)


def test_the_leap_day_is_compared_with_the_28th():
    assert {period.last_year.end for period in periods(date(2024, 2, 29))} == {date(2023, 2, 28)}


@settings(derandomize=True)
@given(st.dates(date(1990, 1, 1), date(2100, 1, 1)))
def test_periods_are_compared_with_windows_of_their_own_length(day):
    assert last_sunday(day).isoweekday() == 7
    assert 0 <= (day - last_sunday(day)).days < 7
    for period in periods(day):
        assert period.previous.end + timedelta(1) == period.current.start
        assert period.previous.days == period.current.days
        assert abs(period.last_year.days - period.current.days) <= (period.name == "year_to_date")
