"""A topic's address, and the client settings to reach it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from blotter.errors import UsageError
from blotter.kafka.properties import read_properties

__all__ = ["Topic", "client_settings", "is_topic", "read_properties"]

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


def is_topic(text: object) -> bool:
    return isinstance(text, str) and text.startswith(SCHEME)


def client_settings(topic: Topic, properties: Mapping[str, str]) -> dict[str, Any]:
    """The settings that every consumer, producer and admin client starts from."""
    return {
        "client.id": "blotter",
        "log_level": 0,  # failures reach the user as our own messages
        "enable.metrics.push": False,
        "reconnect.backoff.max.ms": 1000,
        **properties,
        "bootstrap.servers": topic.servers,
        "allow.auto.create.topics": False,
    }
