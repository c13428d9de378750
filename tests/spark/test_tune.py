"""The tuner measures real runs, and touches nothing of the user's."""

import json
import re

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import blotter as command

import blotter
from blotter.tools.synthetic import tick_block
from blotter.tools.tune.advice import PYTHON_MEBIBYTES, executor_sizes, recommend
from blotter.tools.tune.chart import write_chart


def test_the_command_sweeps_a_file_and_writes_only_the_chart(tmp_path):
    (tmp_path / "ticks.txt").write_text("\n".join(tick_block(0, 6000).to_pylist()))
    sweep = ["--max-batch", "20,2000", "--repeats", 2, "--trial", "300ms", "--chart", "chart.html"]
    cluster = ["--nodes", 4, "--cores", 16, "--memory", "64g"]
    done = command("tune", "ticks", "ticks.txt", *sweep, *cluster, "--format", "json", cwd=tmp_path)
    small, large = json.loads(done.stdout)
    assert (small["max_batch"], small["trials"], large["max_batch"]) == (20, 2, 2000)
    assert small["rate_low"] <= small["records_per_second"] <= small["rate_high"] < large["rate_low"]
    assert "--max-batch 2000 (" in done.stderr
    assert "spark.executor.instances=12 --conf spark.executor.cores=5" in done.stderr
    assert "Milliseconds a batch" in (tmp_path / "chart.html").read_text()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["chart.html", "ticks.txt"]


def test_shuffle_partitions_are_a_real_setting_on_spark(topic):
    blotter.produce(None, topic, synthetic="ticks", count=3000)
    result = blotter.tune(
        "ticks", topic, engine="spark", max_batch=[1000], shuffle_partitions=[1, 200], repeats=1
    )
    few, many = result["settings"].to_pylist()
    assert few["batch_ms"] < many["batch_ms"]
    assert result["recommended"]["options"].to_pylist() == [
        "--max-batch 1000 --conf spark.sql.shuffle.partitions=1"
    ]


def test_three_goals_get_their_own_settings_and_a_close_call_is_flagged():
    names = ["max_batch", "records_per_second", "rate_low", "rate_high", "batch_ms"]
    rows = [(1, 10, 9, 11, 1), (2, 60, 50, 70, 5), (3, 95, 90, 99, 30), (4, 100, 96, 105, 90)]
    chosen, notes = recommend(pa.Table.from_pylist([dict(zip(names, row, strict=True)) for row in rows]))
    assert chosen.select(["goal", "max_batch"]).to_pydict() == {
        "goal": ["latency", "balance", "throughput"],
        "max_batch": [1, 2, 4],
    }
    assert "1 other setting(s) overlap" in notes[-1]


@given(st.integers(1, 50), st.integers(1, 128), st.integers(3, 1024))
def test_suggested_executors_fit_their_nodes(nodes, cores, gibibytes):
    instances, each, heap, beside = (
        int(v.rstrip("m")) for v in executor_sizes(nodes, cores, f"{gibibytes}g").values()
    )
    assert instances % nodes == 0
    assert 1 <= instances // nodes * each <= cores
    assert instances // nodes * (heap + beside) < gibibytes * 1024
    assert beside > each * PYTHON_MEBIBYTES


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shuffle_partitions": [2]}, "Only Spark"),
        ({"nodes": 3}, "all three"),
        ({"nodes": 3, "cores": 4, "memory": "1g"}, "no room"),
        ({"max_batch": [0]}, "1 or more"),
        ({"engine": "spark", "conf": {"spark.streaming.kafka.maxRatePerPartition": "10"}}, "--max-batch"),
    ],
)
def test_wrong_options_are_refused_before_any_trial(options, message):
    with pytest.raises(blotter.UsageError, match=message):
        blotter.tune("ticks", "unread.txt", **options)


@pytest.mark.parametrize(
    "rows", [[(500, None, 0.0)], [(20, 2, 3.5), (20, 200, 90), (2000, 2, 40), (2000, 200, 7e4)]]
)
def test_the_chart_draws_every_setting_in_view_and_needs_nothing_else(rows, tmp_path):
    measured = [
        {
            "max_batch": size,
            "shuffle_partitions": partitions,
            "batch_ms": ms,
            "ms_low": ms / 2,
            "ms_high": 2 * ms,
        }
        | dict.fromkeys(["records_per_second", "rate_low", "rate_high"], 1000)
        for size, partitions, ms in rows
    ]
    write_chart(pa.Table.from_pylist(measured), tmp_path / "chart.html")
    page = (tmp_path / "chart.html").read_text(encoding="utf-8")
    points = re.findall(r'<circle cx="(.+?)" cy="(.+?)"', page)
    assert len(points) == 2 * len(rows)
    assert all(80 <= float(x) <= 490 and 10 <= float(y) <= 290 for x, y in points)
    assert ("200 shuffle partitions" in page) == (len(rows) > 1)
    assert not re.search("<script|src=|href=", page)
