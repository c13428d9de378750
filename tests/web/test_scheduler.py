"""Sharing and pacing the work, the feed's states, and the choice of charts."""

import time
from datetime import date, datetime

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blotter.crime.filters import Filters
from blotter.ledger import Ledger
from blotter.result import Result
from blotter.runner.report import BatchReport
from blotter.web.drawing.charts import Scale
from blotter.web.drawing.figures import choose
from blotter.web.drawing.sheets import Shading
from blotter.web.panels.feed import Feed
from blotter.web.panels.site import Lane, Panel, Site
from blotter.web.rendering import show
from blotter.web.server.scheduler import Scheduler


def batch(commit, rows=10, lag=0, connected=True):
    return BatchReport(commit, rows, 1, 0.01, 0.01, 10, {0: lag}, connected, Ledger(commit))


def panel_of(compute, path="p"):
    return Panel(path, "Panel", "result.html", compute, Lane.QUICK)


def rows(**columns):
    return Result({"p": pa.table(columns)}, Ledger())


def test_twenty_viewers_share_one_computation_for_each_commit():
    feed, calls = Feed("t"), []
    panel = panel_of(lambda _: calls.append(feed.version) or rows(n=[feed.version]))
    with Scheduler(Site("job", "", [], [panel], feed)) as scheduler:
        for commit in (1, 2):
            feed.record(batch(commit))
            slots = [scheduler.watch([panel], Filters(), fresh=True)[0] for _ in range(20)]
            assert {scheduler.wait(slot).result.table["n"][0].as_py() for slot in slots} == {commit}
    assert calls == [1, 2]


def test_while_the_stream_is_behind_pages_with_different_filters_take_little_of_its_time():
    feed, calls = Feed("t"), []
    panel = panel_of(lambda _: calls.append(time.sleep(0.02)) or rows(n=[1]))
    choices = [Filters(start=date(2024, 1, day)) for day in range(1, 21)]
    with Scheduler(Site("job", "", [], [panel], feed)) as scheduler:
        for filters in choices:
            scheduler.wait(scheduler.watch([panel], filters)[0])
        calls.clear()
        started = time.monotonic()
        for commit in range(50):
            feed.record(batch(commit, lag=1_000_000))
            for filters in choices:
                scheduler.watch([panel], filters, fresh=True)
            time.sleep(0.02)
        assert 0 < len(calls) * 0.02 < 0.1 * (time.monotonic() - started)


def test_a_panel_that_breaks_leaves_the_others_and_keeps_its_cause_off_the_page(caplog):
    broken, sound = panel_of(lambda _: {}["private"], "broken"), panel_of(lambda _: rows(n=[1]))
    with Scheduler(Site("job", "", [], [broken, sound])) as scheduler:
        first, second = map(scheduler.wait, scheduler.watch([broken, sound], Filters()))
    assert "could not be computed" in first.html and "private" not in first.html and "private" in caplog.text
    assert second.result.table["n"].to_pylist() == [1]


@pytest.mark.parametrize(
    ("reports", "now", "state", "words"),
    [
        ({}, 1, "starting", "Connecting"),
        ({1: batch(1)}, 2, "live", "Following"),
        ({1: batch(1, lag=50_000)}, 2, "behind", "50,000 messages"),
        ({1: batch(1), 2: batch(1, 0, connected=False)}, 2, "disconnected", "broker is not answering"),
        ({1: batch(1), 40: batch(1, 0)}, 41, "stalled", "No message has been read from t for 40 seconds"),
        ({1: batch(1)}, 301, "stalled", "not finished a batch for 5 minutes"),
        ({1: batch(1, 0, connected=False), 2: batch(2)}, 3, "live", "Following"),
    ],
)
def test_the_feed_says_how_it_is(reports, now, state, words):
    clock = [0]
    feed = Feed("t", clock=lambda: clock[0])
    for clock[0], report in reports.items():
        feed.record(report)
    clock[0] = now
    html = show(Panel("status", "Status", "status.html", lambda _: feed.health()), Filters()).html
    assert f'class="{state}"' in html and words in html


def test_a_chart_fits_the_columns():
    days = [date(2024, 1, 1), date(2024, 1, 2)]
    [by_hour] = choose(pa.table({"hour": [0, 1], "calls": [5, 10]}))
    assert [(bar.label, bar.width) for bar in by_hour.bars] == [("0", 50), ("1", 100)]
    counts, prices = choose(pa.table({"day": days, "n": [1, 2], "price": [1.5, 2.5]}))
    assert len(counts.plots[""].columns) == 2 and prices.plots[""].line
    assert choose(pa.table({"day": days[:1] * 2, "amount": [1, 2]})) == []
    assert choose(pa.table({"name": ["a"], "order_id": [7]})) == []


NUMBERS = st.none() | st.floats() | st.floats(-10, 10)


@given(
    st.lists(st.tuples(st.none() | st.datetimes(datetime(1900, 1, 1)), st.none() | st.text(), NUMBERS)),
    st.booleans(),
)
def test_any_result_can_be_drawn(values, timed):
    schema = pa.schema({"at": pa.timestamp("us"), "name": pa.string(), "value": pa.float64()})
    table = pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in values], schema)
    result = Result({"p": table if timed else table.drop_columns("at")}, Ledger())
    html = show(panel_of(lambda _: result), Filters()).html
    assert f"{len(values)} row" in html and "nan%" not in html


@given(st.lists(st.integers(-(10**12), 10**12) | st.floats(-1e9, 1e9), min_size=1), st.booleans())
def test_a_scale_holds_its_values_with_few_ticks(values, from_zero):
    scale = Scale.covering(values, from_zero=from_zero)
    assert all(0 <= scale.y(value) <= 100 for value in values) and 2 <= len(scale.ticks) <= 7


@given(st.lists(st.integers(5, 10**6), min_size=1))
def test_every_count_has_a_shade_that_the_key_names(counts):
    for shading in (Shading.even(counts), Shading.geometric(counts, 5)):
        shades = [shading.of(count) for count in sorted(counts)]
        assert shades == sorted(shades) and shades[-1] == len(shading.ranges) - 1 < 6
