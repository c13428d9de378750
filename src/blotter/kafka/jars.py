"""Jars from Maven Central, downloaded once."""

import hashlib
import json
import logging
import os
from pathlib import Path

from blotter.errors import DataError

log = logging.getLogger("blotter")


def jars(*artifacts: str) -> list[Path]:
    """The jars of `group:name:version` artifacts and of everything they need."""
    endpoint = "+".join(artifacts)
    # Our own list of the files spares later runs the import of jgo and its look at the network.
    listing = _cache() / f"jars-{hashlib.sha256(endpoint.encode()).hexdigest()[:16]}.json"
    if listing.exists():
        known = [Path(name) for name in json.loads(listing.read_bytes())]
        if all(jar.exists() for jar in known):
            return known
    found = _download(endpoint)
    listing.parent.mkdir(parents=True, exist_ok=True)
    staged = listing.with_suffix(f".{os.getpid()}")
    staged.write_text(json.dumps([str(jar) for jar in found]))
    staged.replace(listing)
    return found


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "blotter"


def _download(endpoint: str) -> list[Path]:
    import jgo

    wanted = endpoint.split("+")[0]
    log.info("Downloading %s and what it needs; later runs use the cached copy", wanted)
    try:
        return list(jgo.build(endpoint, cache_dir=_cache()).all_jars)
    except (OSError, RuntimeError) as error:
        raise DataError(
            f"Could not download {wanted}: {error}. The first start needs a network; check it and try again."
        ) from error
