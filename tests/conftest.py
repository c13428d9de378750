import os
import uuid
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support import free_port

from blotter.tools.broker import Broker

settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("quick")

# On inputs this small, Java's optimizing compiler costs Spark more time than it saves.
os.environ.setdefault(
    "SPARK_SUBMIT_OPTS", "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=240m -XX:+UseSerialGC"
)


@pytest.fixture(scope="session")
def broker():
    with Broker(free_port(), settings={"log.cleaner.backoff.ms": "500"}) as running:
        yield running


@pytest.fixture
def topic(broker):
    """The address of a topic that does not exist yet."""
    return f"kafka://{broker.address}/test-{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the real exports are not in ../shared")
    return folder


@pytest.fixture(params=["duckdb", "spark"])
def engine(request):
    """The options that choose an engine, for `**engine`. Behavior tests run on each.

    Spark starts once in a process, and every later run with the same settings shares it.
    """
    return {"engine": request.param}
