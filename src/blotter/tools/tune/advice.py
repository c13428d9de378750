"""Recommended settings from the tuner's measurements, and executor sizes for a cluster."""

import re
from operator import itemgetter

import pyarrow as pa

from blotter.errors import UsageError
from blotter.tools.tune.trials import Setting

MOST_CORES = 5  # for one executor; larger heaps pause longer, and losing one loses more
PYTHON_MEBIBYTES = 512  # each core runs a Python process, outside the executor's heap
SYSTEM_MEBIBYTES = 1024
LEAST_HEAP_MEBIBYTES = 512


def recommend(measured: pa.Table) -> tuple[pa.Table, list[str]]:
    """Picks the best settings for throughput, for latency and for balance, with notes on them.

    Balance is the shortest batch that keeps half the best throughput.
    """
    rows = measured.to_pylist()
    fastest = max(rows, key=itemgetter("records_per_second"))
    quickest = min(rows, key=itemgetter("batch_ms"))
    keeping_up = [row for row in rows if 2 * row["records_per_second"] >= fastest["records_per_second"]]
    goals = {
        "throughput": fastest,
        "latency": quickest,
        "balance": min(keeping_up, key=itemgetter("batch_ms")),
    }
    chosen, notes = [], []
    for row in (row for row in rows if row in goals.values()):
        goal = " and ".join(name for name, best in goals.items() if best is row)
        options = Setting(row["max_batch"], row.get("shuffle_partitions")).options
        chosen.append({"goal": goal, "options": options, **row})
        figures = f"{row['records_per_second']:,} records a second, {row['batch_ms']:,g} ms a batch"
        notes.append(f"Best for {goal}: {options} ({figures}).")
    if overlapping := sum(row is not fastest and row["rate_high"] >= fastest["rate_low"] for row in rows):
        notes.append(
            f"The trials of {overlapping} other setting(s) overlap the fastest one's, so its lead may be noise."
        )
    return pa.Table.from_pylist(chosen), notes


def executor_sizes(nodes: int | None, cores: int | None, memory: str | None) -> dict[str, str]:
    """Spark's settings, from the cores and memory of each node. The driver is taken to run elsewhere."""
    if nodes is None and cores is None and memory is None:
        return {}
    amount = re.fullmatch(r"(\d+(?:\.\d+)?) ?([mgt])i?b?", str(memory).lower())
    if not (nodes and cores and amount) or min(nodes, cores) < 1:
        raise UsageError(
            "Describe the cluster with all three of --nodes 4 --cores 16 --memory 64g (for each node)."
        )
    free = int(float(amount[1]) * 1024 ** "mgt".index(amount[2])) - SYSTEM_MEBIBYTES
    for usable in range(cores - (cores > 2), 0, -1):  # a core is left to the system; more, if memory is short
        each = max(range(min(usable, 3), min(usable, MOST_CORES) + 1), key=lambda n: (usable // n * n, n))
        share = free // (usable // each)
        java = share - each * PYTHON_MEBIBYTES
        heap = min(int(java / 1.1), java - 384)  # Spark's own allowance beside the heap
        if heap >= each * LEAST_HEAP_MEBIBYTES:
            return {
                "spark.executor.instances": str(nodes * (usable // each)),
                "spark.executor.cores": str(each),
                "spark.executor.memory": f"{heap}m",
                "spark.executor.memoryOverhead": f"{share - heap}m",
            }
    raise UsageError(
        f"A node with {memory} has no room for an executor, which takes about 2.5g with the system."
    )
