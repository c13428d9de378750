"""Hand-written Spark jobs in one session: warm_spark.py CONNECTOR_JAR..."""

import json
import os
import sys

from districts_spark import report
from pyspark.sql import SparkSession
from pyspark.sql import functions as f
from warm import serve

SETTINGS = {
    "spark.jars": ",".join(sys.argv[1:]),
    "spark.driver.memory": "4g",
    "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
    "spark.ui.enabled": False,
    "spark.ui.showConsoleProgress": False,
    "spark.log.level": "ERROR",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.shuffle.partitions": os.cpu_count(),
    "spark.sql.streaming.noDataMicroBatches.enabled": False,
    "spark.sql.streaming.checkpoint.fileChecksum.enabled": False,
    # On a local disk, the default manager starts a process for each file that it renames.
    "spark.sql.streaming.checkpointFileManagerClass": (
        "org.apache.spark.sql.execution.streaming.checkpointing.FileSystemBasedCheckpointFileManager"
    ),
}
BATCH = 2_500_000

spark = SparkSession.builder.master("local[*]").config(map=SETTINGS).getOrCreate()


def messages(servers, topic):
    options = {
        "kafka.bootstrap.servers": servers,
        "subscribe": topic,
        "startingOffsets": "earliest",
        "maxOffsetsPerTrigger": BATCH,
        "kafka.max.poll.records": 10_000,
    }
    return spark.readStream.format("kafka").options(**options).load().selectExpr("CAST(value AS STRING)")


def ticks(lines):
    return lines.select(f.split("value", ";").alias("parts")).selectExpr(
        "parts[0] AS source",
        "to_timestamp(parts[1], 'yyyyMMdd HHmmss') AS traded_at",
        "CAST(parts[2] AS DOUBLE) AS price",
        "CAST(parts[3] AS BIGINT) AS volume",
    )


def price_and_volume():
    return f.avg("price").alias("avg_price"), f.sum("volume").alias("total_volume")


def hourly(lines):
    # Casting text is quicker than from_json's own reading of timestamps.
    call = f.from_json("value", "original_crime_type_name STRING, call_date_time STRING")
    hour = f.date_trunc("hour", f.col("call_date_time").cast("timestamp")).alias("window_start")
    return lines.select(f.inline(f.array(call))).groupBy(hour, "original_crime_type_name").count()


def by_source(lines):
    start = f.expr("timestamp_seconds(unix_seconds(traded_at) DIV 2 * 2)").alias("window_start")
    return ticks(lines).groupBy(start, "source").agg(*price_and_volume())


def drain(feed, servers, topic, state, out):
    result = {"calls": hourly, "ticks": by_source}[feed](messages(servers, topic))
    writer = result.writeStream.foreachBatch(lambda rows, _: rows.write.parquet(out, mode="overwrite"))
    writer.trigger(availableNow=True).start(
        outputMode="complete", checkpointLocation=state
    ).awaitTermination()


def follow(servers, topic, state):
    def show(rows, _):
        print("".join(json.dumps(row.asDict()) + "\n" for row in rows.collect()), end="", flush=True)

    result = (
        ticks(messages(servers, topic))
        .groupBy("source")
        .agg(f.count("*").alias("ticks"), *price_and_volume())
    )
    result.writeStream.foreachBatch(show).start(outputMode="update", checkpointLocation=state)


def stop():
    for query in spark.streams.active:
        query.processAllAvailable()
        query.stop()


def districts(csv, codes, out):
    report(spark, csv, codes, out)


serve(drain, follow, stop, districts)
