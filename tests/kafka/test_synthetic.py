import json
import re

import duckdb
import pytest

from blotter.tools.synthetic import BLOCK, call_block, offenses, tick_block


@pytest.fixture(scope="module")
def ask():
    database = duckdb.connect()
    database.register("raw", offenses(60_000, seed=3))
    database.execute("CREATE TABLE city AS SELECT *, OCCURRED_ON_DATE::TIMESTAMP AS time FROM raw")
    return lambda sql: database.execute(sql).fetchone()


@pytest.mark.parametrize("count", [0, 1, BLOCK, BLOCK + 1])
def test_the_count_is_exact(count):
    assert len(offenses(count)) == count


@pytest.mark.parametrize(
    "make",
    [offenses, lambda size, seed: tick_block(0, size, seed), lambda size, seed: call_block(0, size, seed)],
)
def test_the_seed_alone_decides_the_records(make):
    assert make(500, 1) == make(500, 1)
    assert make(500, 1) != make(500, 2)


def test_ticks_have_the_layout_of_the_bundled_job():
    ticks = tick_block(0, 2000).to_pylist()
    assert all(re.fullmatch(r"[A-Z]{4};20250106 09300[01];\d+(\.\d\d?)?;[1-9]\d*", tick) for tick in ticks)


def test_calls_have_the_keys_of_the_real_feed(shared):
    real = (shared / "data/sf/radio_code.json").read_bytes()
    columns = duckdb.read_json(str(shared / "data/sf/calls-for-service.json.gz"), sample_size=10).columns
    calls = list(map(json.loads, call_block(0, 500).to_pylist()))
    assert list(calls[0]) == columns
    codes = {row["disposition_code"] for row in json.loads(real)}
    assert {call["disposition"] for call in calls} - codes == {"Not recorded"}


def test_the_city_has_the_flaws_of_a_real_export_but_few_of_them(ask):
    shares = ask(
        """
        SELECT avg((DISTRICT IS NULL)::INT), avg((Lat = -1 AND Long = -1)::INT),
               1 - count(DISTINCT (INCIDENT_NUMBER, OFFENSE_CODE)) / count(*),
               1 - count(DISTINCT INCIDENT_NUMBER) / count(DISTINCT (INCIDENT_NUMBER, OFFENSE_CODE))
        FROM city
        """
    )
    assert all(0.001 < share < 0.06 for share in shares)


def test_the_city_fills_three_years_inside_bostons_bounds(ask):
    assert ask(
        """
        SELECT count(DISTINCT time::DATE), dayname(max(time)),
               bool_and(Lat = -1 OR Lat BETWEEN 42.0 AND 42.6 AND Long BETWEEN -71.4 AND -70.8),
               bool_and((YEAR, MONTH, DAY_OF_WEEK) = (year(time), month(time), dayname(time)))
        FROM city
        """
    ) == (1096, "Sunday", True, True)


def test_auto_theft_rises_in_one_district_in_the_last_week(ask):
    last_week, usual_week = ask(
        """
        SELECT count(*) FILTER (time >= '2025-08-25'), count(*) FILTER (time < '2025-08-25') / 155
        FROM city WHERE DISTRICT = 'Dogwood' AND OFFENSE_DESCRIPTION = 'AUTO THEFT'
        """
    )
    assert last_week > 5 * usual_week > 0
