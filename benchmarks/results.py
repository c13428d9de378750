"""The raw results, saved after every run, and the machine they were measured on."""

import json
import os
import platform
import re
import subprocess
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Self

import psutil

from benchmarks.environments import PINS
from blotter.kafka.java import java
from blotter.tools.broker import ARTIFACTS

PACKAGES = ("crime-blotter", "duckdb", "pyarrow", "confluent-kafka", "pyspark")


@dataclass
class Series:
    """One contender's runs in one contest."""

    figures: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    peak_mb: list[float] = field(default_factory=list)
    fault: str | None = None  # it failed, or gave another answer


@dataclass
class Results:
    targets: list[str]
    about: dict[str, str]
    contests: dict[str, dict[str, Series]] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        staged = path.with_suffix(".partial")
        staged.write_text(json.dumps(asdict(self), indent=1))
        staged.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        saved = json.loads(path.read_bytes())
        contests = {
            contest: {name: Series(**series) for name, series in contenders.items()}
            for contest, contenders in saved["contests"].items()
        }
        return cls(saved["targets"], saved["about"], contests)


def hardware() -> str:
    details = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", details.read_text() if details.exists() else "")
    memory = psutil.virtual_memory().total / 2**30
    processor = model[1] if model else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}"


def versions() -> str:
    runtime = subprocess.run([java(), "--version"], capture_output=True, text=True, check=True).stdout
    return ", ".join(
        [
            f"Python {platform.python_version()}",
            f"Java {runtime.split()[1]}",
            f"Kafka {ARTIFACTS[0].rpartition(':')[2]}",
            *(f"{package} {version(package)}" for package in PACKAGES),
            *(pins[0].replace("==", " ") for pins in PINS.values()),
        ]
    )
