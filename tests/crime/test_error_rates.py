import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

simulation = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/error_rates.py")))

STATED = {
    "false week": 0.05,
    "false 28 days": 0.05,
    "false half year": 0.05,
    "false trend": 0.05,
    "false alert": 0.01,
    "false list": 0.05,
}


@pytest.mark.parametrize("season", simulation.SEASONS)
@pytest.mark.parametrize("ratio", [1, 4])
@pytest.mark.parametrize("mean", [2, 20, 200])
def test_false_findings_stay_within_one_and_a_half_times_the_stated_rate(mean, ratio, season):
    rates = simulation.series_rates(mean, ratio, season)
    assert {name: rates[name] for name, stated in STATED.items() if rates[name] > 1.5 * stated} == {}


@pytest.mark.parametrize("season", simulation.SEASONS)
def test_a_planted_doubling_is_found(season):
    assert simulation.series_rates(2, 1, season)["found half year"] > 0.9
    assert simulation.series_rates(20, 1, season)["found 28 days"] > 0.9
    assert simulation.series_rates(20, 1, season)["found alert"] > 0.65
    assert simulation.series_rates(200, 4, season)["found list"] > 0.85


@pytest.mark.parametrize(("density", "ratio"), [(0.05, 1), (0.2, 1), (0.2, 4), (2, 2), (5, 1), (200, 4)])
def test_noise_maps_seldom_have_a_hot_spot(density, ratio):
    assert simulation.map_rate(density, ratio=ratio, maps=100) <= 0.07


@pytest.mark.parametrize(("density", "factor"), [(0.2, 10), (5, 3), (20, 2)])
def test_a_planted_cluster_is_found(density, factor):
    assert simulation.map_rate(density, factor, maps=30) >= 0.7
