"""One virtual environment for each peer, because their pins conflict. Each is made on first use."""

import logging
import subprocess
import venv
from pathlib import Path

log = logging.getLogger("benchmarks")

PINS = {
    "bytewax": ["bytewax==0.21.1", "confluent-kafka==2.16.2", "orjson==3.13.0"],
    "flink": ["apache-flink==2.2.1", "apache-beam==2.61.0"],
    "pathway": ["pathway==0.33.0", "opentelemetry-sdk==1.39.1"],
    "polars": ["polars==2.2.0"],
    "quix": ["quixstreams==3.28.1", "confluent-kafka==2.12.2", "orjson==3.13.0"],
}


def python_for(peer: str, work: Path) -> Path:
    folder, wanted = work / "environments" / peer, "\n".join(PINS[peer])
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    if not installed.exists() or installed.read_text() != wanted:
        log.info("Installing %s in %s", PINS[peer][0], folder)
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PINS[peer]], check=True)
        installed.write_text(wanted)
    return python
