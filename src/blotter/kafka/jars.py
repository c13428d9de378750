"""Jars from Maven Central, downloaded once into the user's cache."""

import hashlib
import json
import logging
import os
from contextlib import suppress
from pathlib import Path

log = logging.getLogger("blotter")


def jars(*artifacts: str) -> list[Path]:
    """The jars of `group:name:version` artifacts and of everything they need."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "blotter", "maven")
    # A list of the files and their sizes spares later runs the import of jgo and the reading of POMs.
    listing = cache / f"jars-{hashlib.sha256('+'.join(artifacts).encode()).hexdigest()[:16]}.json"
    with suppress(OSError, ValueError):
        sizes = {cache / name: size for name, size in json.loads(listing.read_bytes()).items()}
        damaged = [jar for jar, size in sizes.items() if not jar.exists() or jar.stat().st_size != size]
        if not damaged:
            return list(sizes)
        for jar in damaged:
            jar.unlink(missing_ok=True)

    from blotter.kafka.maven import resolve, write_whole

    log.info("Downloading %s and what it needs; later runs use the cached copy", artifacts[0])
    found = resolve(artifacts, cache)
    write_whole(
        listing, json.dumps({str(jar.relative_to(cache)): jar.stat().st_size for jar in found}).encode()
    )
    return found
