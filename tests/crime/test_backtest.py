import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

backtest = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/backtest.py")))

ASSAULTS = """
title = "Chicago"

[columns]
date = "date"
district = "district"
"""


@pytest.mark.parametrize("name", ["seattle/robberies.csv", "chicago/assaults-2010-2019.csv.gz"])
def test_real_summers_are_not_flagged_for_being_summers(shared, tmp_path, name):
    layout = tmp_path / "assaults.toml"
    layout.write_text(ASSAULTS)
    weeks = backtest.alerts_by_week(shared / "data" / name, layout if "chicago" in name else None, every=3)
    assert len(weeks) > 130
    assert len(backtest.years_flagged_in_summer(weeks)) <= 3
    assert max(backtest.by_month(weeks).values()) < 0.5
    assert sum(map(bool, weeks.values())) / len(weeks) <= 0.075
