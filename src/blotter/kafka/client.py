"""Topics: their addresses, the settings to reach them, and what the broker says of them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from blotter.errors import DataError, UsageError
from blotter.kafka.properties import read_properties

__all__ = ["Topic", "TopicInfo", "client_settings", "describe", "ensure_topic", "is_topic", "read_properties"]

SCHEME = "kafka://"
SERVER = r"(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d{1,5})?"


@dataclass(frozen=True)
class Topic:
    servers: str
    name: str

    @classmethod
    def parse(cls, url: str) -> Self:
        if "@" in url or "?" in url:  # it may hold a password, so it is not repeated
            raise UsageError("A kafka:// address takes no login or options; put them in --kafka-config FILE.")
        parts = re.fullmatch(rf"{SCHEME}({SERVER}(?:,{SERVER})*)/([^/]+)/?", url)
        if not parts:
            raise UsageError(f"{url!r} is not a topic's address; write it as kafka://host:port/topic.")
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", parts[2]) or parts[2] in (".", ".."):
            raise UsageError(f"{parts[2]!r} cannot name a topic; use up to 249 letters, digits and . _ -")
        return cls(parts[1], parts[2])

    @property
    def url(self) -> str:
        return f"{SCHEME}{self.servers}/{self.name}"


@dataclass(frozen=True)
class TopicInfo:
    id: str
    partitions: int


def is_topic(text: object) -> bool:
    return isinstance(text, str) and text.startswith(SCHEME)


def client_settings(topic: Topic, properties: Mapping[str, str]) -> dict[str, Any]:
    """What every consumer, producer and admin client starts from."""
    return {
        "client.id": "blotter",
        "log_level": 0,  # failures reach the user as our own messages
        "enable.metrics.push": False,
        "reconnect.backoff.max.ms": 1000,
        **properties,
        "bootstrap.servers": topic.servers,
        "allow.auto.create.topics": False,
    }


def describe(topic: Topic, properties: Mapping[str, str]) -> TopicInfo:
    from blotter.kafka.admin import Admin

    admin = Admin(topic, properties)
    if found := admin.find():
        return found
    raise DataError(f"There is no topic {topic.name} on {topic.servers}. {admin.suggestion()}")


def ensure_topic(topic: Topic, properties: Mapping[str, str], partitions: int | None = None) -> TopicInfo:
    """Creates the topic if it is missing. With no `partitions`, a new one gets the broker's default."""
    from blotter.kafka.admin import Admin

    admin = Admin(topic, properties)
    info = admin.find() or admin.create(partitions)
    if partitions not in (None, info.partitions):
        raise DataError(
            f"The topic {topic.name} exists with {info.partitions} partition(s), not {partitions}. "
            "Leave out --partitions, or name a new topic."
        )
    return info
