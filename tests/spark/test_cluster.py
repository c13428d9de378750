"""A master, two workers and HDFS. These take minutes, so they run only with BLOTTER_TEST_CLUSTER=1."""

import os
import subprocess
import sys

import pyarrow.csv
import pyarrow.parquet
import pytest
from cluster import SPARK_HOME, Cluster
from feeds import assert_same_rows, read_jsonl, wait_until, write_job
from support import COMMAND
from support import blotter as command

import blotter
from blotter.jobs.job import load_job
from blotter.tools import synthetic

pytestmark = pytest.mark.skipif(
    not os.environ.get("BLOTTER_TEST_CLUSTER"), reason="set BLOTTER_TEST_CLUSTER=1"
)

SECONDS = 900


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    running = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        running.start()
        yield running
    finally:
        running.stop()


def on(cluster):
    sizes = ["spark.executor.cores=1", "spark.executor.memory=700m", "spark.driver.memory=1g"]
    settings = [*sizes, "spark.hadoop.dfs.replication=1"]
    return ["--engine", "spark", "--master", cluster.master, *(f"--conf={each}" for each in settings)]


def test_spark_submit_gives_the_boston_report_from_hdfs_to_hdfs(cluster, tmp_path, request):
    offenses = synthetic.offenses(150_000)
    pyarrow.csv.write_csv(offenses, tmp_path / "crime.csv")
    assert (tmp_path / "crime.csv").stat().st_size > 20 << 20  # so that it is cut in two
    pyarrow.csv.write_csv(offenses[:500], tmp_path / "again.csv")  # only the driver has this one
    cluster.dfs("-put", tmp_path / "crime.csv", "/crime.csv")
    submit = [
        *(SPARK_HOME / "bin" / "spark-submit", "--master", cluster.master),
        *("--executor-cores", "1", "--executor-memory", "700m", "--driver-memory", "1g"),
        *("--conf", f"spark.pyspark.python={sys.executable}", "--conf", "spark.hadoop.dfs.replication=1"),
        request.config.rootpath / "examples" / "submit.py",
        *("districts", f"{cluster.hdfs}/crime.csv", tmp_path / "again.csv", "--engine", "spark"),
        *("-o", f"{cluster.hdfs}/districts.parquet"),
    ]
    done = subprocess.run(
        submit, capture_output=True, text=True, env=os.environ | cluster.environment, timeout=SECONDS
    )
    assert done.returncode == 0, done.stdout + done.stderr[-3000:]
    expected = blotter.districts([tmp_path / "crime.csv", tmp_path / "again.csv"])
    assert str(expected.ledger) in done.stdout
    cluster.dfs("-get", "/districts.parquet", tmp_path)
    found = pyarrow.parquet.read_table(tmp_path / "districts.parquet")
    assert_same_rows(found.to_pylist(), expected.table.to_pylist(), ordered=True)
    assert [application["name"] for application in cluster.status()["completedapps"]] == ["submit.py"]


def test_ticks_stay_exact_when_a_worker_is_killed_mid_stream(cluster, topic, tmp_path):
    blotter.produce(None, topic, synthetic="ticks", count=60_000, partitions=4)
    ticks = load_job("ticks")
    fields = {"source": "text", "traded_at": '{type = "timestamp", format = "%Y%m%d %H%M%S"}'}
    job = write_job(
        tmp_path,
        fields | {"price": "double", "volume": "integer"},
        ticks.results | {"large": "SELECT * FROM events WHERE volume > 300"},
        'format = "delimited"\ndelimiter = ";"',
    )
    progress = tmp_path / "progress.jsonl"
    options = ["--store", tmp_path / "store", "-o", f"{cluster.hdfs}/ticks", "--progress", progress]
    arguments = ["run", job, topic, "--until-end", "--max-batch", "5000", *options, *on(cluster)]
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True) as driver:
        try:
            wait_until(
                lambda: driver.poll() or (progress.exists() and progress.read_text().count("\n") > 2),
                seconds=SECONDS,
            )
            assert [worker["coresused"] for worker in cluster.status()["workers"]] == [1, 1]
            cluster.kill(cluster.workers[0])
            assert read_jsonl(progress)[-1]["lag"] > 10_000
            assert driver.wait(SECONDS) == 0, driver.stderr.read()
        finally:
            driver.kill()
    assert cluster.status()["aliveworkers"] == 1
    cluster.dfs("-get", "/ticks", tmp_path)
    expected = blotter.run(job, topic, until_end=True)
    for name, path in {"by_source": "by_source.parquet", "large": "large"}.items():
        assert_same_rows(
            pyarrow.parquet.read_table(tmp_path / "ticks" / path).to_pylist(), expected[name].to_pylist()
        )


def test_a_missing_file_on_hdfs_is_named_without_a_trace(cluster):
    done = command(
        "run", "ticks", f"{cluster.hdfs}/missing.txt", "--engine", "spark", check=False, timeout=SECONDS
    )
    assert done.returncode == 1
    assert done.stderr.splitlines() == [
        f"Error: There is no file {cluster.hdfs}/missing.txt. Check the name and the folder you are in."
    ]
