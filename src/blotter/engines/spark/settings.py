"""Spark's settings: Blotter's defaults, and those that a user may not change or that would do nothing."""

import re
from collections.abc import Mapping

from blotter.errors import UsageError

# Answers depend on these.
FIXED = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.decimalOperations.allowPrecisionLoss": "false",
    "spark.sql.variable.substitute": "false",
    "spark.sql.execution.arrow.useLargeVarTypes": "false",
}

# For the application. What spark-defaults.conf or spark-submit says comes first.
APPLICATION_DEFAULTS = {
    "spark.ui.enabled": "false",
    "spark.locality.wait": "0",
    "spark.sql.codegen.cache.maxEntries": "1000",  # one analysis outgrows the usual 100, and would compile anew
    "spark.sql.artifact.isolation.enabled": "false",  # or each run would start Python workers of its own
    "spark.redaction.regex": "(?i)secret|password|token|access[.]?key|jaas|keystore",
    "spark.executorEnv.OPENBLAS_NUM_THREADS": "1",
}
SESSION_DEFAULTS = {
    "spark.sql.adaptive.enabled": "false",  # it would override the shuffle partitions, and adds a job a stage
    "spark.sql.execution.arrow.maxRecordsPerBatch": "100000",
    "spark.sql.inMemoryColumnarStorage.compressed": "false",
    "spark.sql.analyzer.maxIterations": "1000",  # a translated query has a level for each step
    "spark.sql.streaming.pollingDelay": "25ms",
    "spark.sql.streaming.checkpoint.fileChecksum.enabled": "false",
    # The checkpoint is thrown away, and the default manager starts a process for each file it renames.
    "spark.sql.streaming.checkpointFileManagerClass": (
        "org.apache.spark.sql.execution.streaming.checkpointing.FileSystemBasedCheckpointFileManager"
    ),
}
SHUFFLE_PARTITIONS = "spark.sql.shuffle.partitions"
ARROW_BYTES = "spark.sql.execution.arrow.maxBytesPerBatch"

# Batch work gains nothing from G1's short pauses, and pays for them on every write.
JAVA_OPTIONS = "-XX:+UseParallelGC"

DSTREAM = re.compile(r"maxRatePerPartition|^spark\.streaming\.(kafka|backpressure|receiver)\.", re.IGNORECASE)


def check_settings(conf: Mapping[str, str]) -> None:
    for name, value in conf.items():
        if DSTREAM.search(name):
            raise UsageError(
                f"{name} belongs to Spark's old DStream API, and Structured Streaming ignores it. "
                "Use --max-batch N, which sets maxOffsetsPerTrigger."
            )
        if "maxoffsetspertrigger" in name.lower():
            raise UsageError("maxOffsetsPerTrigger is an option of the source; give it as --max-batch N.")
        if not name.startswith("spark."):
            raise UsageError(f"{name} is not a Spark setting: they all start with `spark.`.")
        if FIXED.get(name, value).lower() != value.lower():
            raise UsageError(
                f"{name} must stay {FIXED[name]}, or Spark's answers would differ from DuckDB's."
            )
        if name == SHUFFLE_PARTITIONS and not (value.isdecimal() and int(value)):
            raise UsageError(f"{name} is {value}; it must be 1 or more.")
