"""The two stream jobs in Flink SQL, in one JVM: warm_flink.py CONNECTOR_JAR"""

import json
import os
import shutil
import sys
from collections import Counter
from pathlib import Path

import pyflink
from pyflink.common import Configuration
from pyflink.table import EnvironmentSettings, TableEnvironment
from warm import serve

SETTINGS = {
    "parallelism.default": str(os.cpu_count()),
    "pipeline.object-reuse": "true",
    "table.exec.mini-batch.enabled": "true",
    "table.exec.mini-batch.allow-latency": "5 s",
    "table.exec.mini-batch.size": "2500000",
    "table.optimizer.agg-phase-strategy": "TWO_PHASE",
    "table.local-time-zone": "UTC",
    "rest.bind-address": "127.0.0.1",
    "rest.address": "127.0.0.1",
    "jobmanager.bind-host": "127.0.0.1",
    "taskmanager.bind-host": "127.0.0.1",
}
SOURCE = """
CREATE TABLE events ({columns}) WITH (
  'connector' = 'kafka', 'properties.bootstrap.servers' = '{servers}', 'topic' = '{topic}',
  'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset',
  'properties.max.poll.records' = '10000', {format}
)
"""
SINK = (
    "CREATE TABLE changes ({}) WITH ('connector' = 'filesystem', 'path' = '{}', 'format' = 'debezium-json')"
)
FEEDS = {
    "calls": {
        "columns": "original_crime_type_name STRING, call_date_time TIMESTAMP(3)",
        "format": "'format' = 'json', 'json.timestamp-format.standard' = 'ISO-8601'",
        "result": "window_start TIMESTAMP(0), type STRING, calls BIGINT",
        "query": """
            SELECT FLOOR(call_date_time TO HOUR), original_crime_type_name, COUNT(*)
            FROM events GROUP BY FLOOR(call_date_time TO HOUR), original_crime_type_name
        """,
    },
    "ticks": {
        "columns": "source STRING, traded_at STRING, price DOUBLE, volume BIGINT",
        "format": "'format' = 'csv', 'csv.field-delimiter' = ';'",
        "result": "window_start STRING, source STRING, avg_price DOUBLE, total_volume BIGINT",
        "query": """
            SELECT FROM_UNIXTIME(start_second), source, AVG(price), SUM(volume)
            FROM (SELECT *, UNIX_TIMESTAMP(traded_at, 'yyyyMMdd HHmmss') / 2 * 2 AS start_second FROM events)
            GROUP BY start_second, source
        """,
    },
}


def drain(feed, servers, topic, state, out):
    """Only the job's own run counts, not its planning or the start of its cluster."""
    configuration, job = Configuration(), FEEDS[feed]
    for name, value in SETTINGS.items():
        configuration.set_string(name, value)
    settings = EnvironmentSettings.new_instance().in_streaming_mode().with_configuration(configuration)
    tables = TableEnvironment.create(settings.build())
    tables.execute_sql(SOURCE.format(servers=servers, topic=topic, **job))
    tables.execute_sql(SINK.format(job["result"], Path(state).as_uri()))
    client = tables.execute_sql(f"INSERT INTO changes {job['query']}").get_job_client()
    seconds = client.get_job_execution_result().result().get_net_runtime() / 1000

    rows = Counter()
    for part in Path(state).glob("part-*"):
        for change in map(json.loads, part.read_bytes().splitlines()):
            rows[tuple((change["after"] or change["before"]).values())] += 1 if change["after"] else -1
    Path(out).write_text(json.dumps(list(rows.elements())))
    return seconds


# In lib/ the connector is loaded once, and stays compiled from one job to the next.
shutil.copy(sys.argv[1], Path(pyflink.__file__).with_name("lib"))
os.environ["JVM_ARGS"] = "-Xmx4g -XX:+UseParallelGC"
# Otherwise PyFlink starts a server for Python functions, on every interface. These jobs have none.
os.environ["_python_worker_execution_mode"] = "process"  # noqa: SIM112
serve(drain)
