"""What became of every record read."""

from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import pyarrow as pa

PAST_RETENTION = "past the retention"

# A file's reject has a line; a message's has a partition and an offset.
REJECTS = pa.schema(
    {
        "source": pa.string(),
        "line": pa.int64(),
        "partition": pa.int32(),
        "offset": pa.int64(),
        "reason": pa.string(),
        "raw": pa.binary(),
    }
)


@dataclass(frozen=True)
class Ledger:
    used: int = 0
    replaced: int = 0
    reasons: dict[str, int] = field(default_factory=dict)
    skip_reasons: dict[str, int] = field(default_factory=dict)

    @property
    def rejected(self) -> int:
        return sum(self.reasons.values())

    @property
    def skipped(self) -> int:
        return sum(self.skip_reasons.values())

    @property
    def read(self) -> int:
        return self.used + self.rejected + self.replaced + self.skipped

    def __add__(self, other: "Ledger") -> "Ledger":
        return Ledger(
            self.used + other.used,
            self.replaced + other.replaced,
            dict(Counter(self.reasons) + Counter(other.reasons)),
            dict(Counter(self.skip_reasons) + Counter(other.skip_reasons)),
        )

    def replacing(self, count: int) -> "Ledger":
        """The ledger once `count` used records have given way to later ones."""
        return replace(self, used=self.used - count, replaced=self.replaced + count)

    def as_dict(self) -> dict[str, Any]:
        return {"read": self.read, "rejected": self.rejected, "skipped": self.skipped} | asdict(self)

    def __str__(self) -> str:
        others = {"rejected": self.rejected, "replaced": self.replaced, "skipped": self.skipped}
        parts = [f"{self.used:,} used", *(f"{count:,} {fate}" for fate, count in others.items() if count)]
        return f"{self.read:,} record{'' if self.read == 1 else 's'} read: {', '.join(parts)}"
