"""Failing a run over files that gave no usable record, or too many rejects."""

from collections.abc import Callable

import pyarrow as pa

from blotter.errors import TooManyRejects
from blotter.ledger import PAST_RETENTION, Ledger

FORGIVEN_REJECTS = 10  # whatever share of the file they are


def check_rejects(ledger: Ledger, rejects: Callable[[], pa.Table], names: str, limit: str) -> None:
    """Raises past the `limit` of --max-rejects. `names` are those of the files."""
    if limit.endswith("%"):
        share = float(limit[:-1]) / 100
        allowed = max(share * ledger.read, FORGIVEN_REJECTS if share else 0)
    else:
        allowed = int(limit)
    usable = ledger.used + ledger.skip_reasons.get(PAST_RETENTION, 0)
    if usable and ledger.rejected <= allowed:
        return
    commonest = sorted(ledger.reasons.items(), key=lambda each: -each[1])[:3]
    reasons = "; ".join(f"{reason} ({count:,})" for reason, count in commonest)
    message = f"No record of {names} is usable ({ledger})."
    if usable:
        message = f"Too many records of {names} were rejected: {ledger.rejected:,} of {ledger.read:,}."
    for first in rejects()[:1].to_pylist():
        shown = first["raw"][:160].decode(errors="replace")
        message += f" Causes: {reasons}. The first is on line {first['line']:,}: {shown!r}."
        message += " See them all with --rejects FILE" + (
            ", or allow more with --max-rejects." if usable else "."
        )
    raise TooManyRejects(message)
