"""Resolving Maven artifacts with jgo, and downloading them with their checksums verified.

`jgo.build` is not used. As of jgo 3.2 it downloads straight to a file's final name, only warns of a wrong
checksum, leaves out the dependencies of a POM that it cannot fetch, and downloads a JDK to classify jars.
"""

import hashlib
import os
import uuid
from collections.abc import Sequence
from pathlib import Path

from jgo.config import GlobalSettings
from jgo.maven import Artifact, MavenContext, PythonResolver
from jgo.util import http

from blotter.errors import DataError

TIMEOUT_SECONDS = 60


def resolve(artifacts: Sequence[str], cache: Path) -> list[Path]:
    """The jars that the artifacts need at run time. Those missing from `cache` are downloaded."""
    settings = GlobalSettings.load()
    context = MavenContext(_VerifyingResolver(settings.repo_cache), repo_cache=cache)
    if mirror := settings.repositories.get("central"):
        context.remote_repos = {"central": mirror.rstrip("/")}
    named, needed = context.resolver.resolve(list(map(context.create_dependency, artifacts)))
    every = [*named, *(each for each in needed if each.scope in ("compile", "runtime"))]
    return list(dict.fromkeys(each.artifact.resolve() for each in every if each.artifact.packaging == "jar"))


def write_whole(path: Path, content: bytes) -> None:
    """Writes under another name first, so that an interruption leaves no partial file at `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f"{uuid.uuid4().hex}.partial")
    try:
        with staged.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


class _VerifyingResolver(PythonResolver):  # type: ignore[misc]
    def __init__(self, local_repository: Path) -> None:
        super().__init__()
        self._local_repository = local_repository

    def download(self, artifact: Artifact) -> Path:
        target: Path = artifact.cached_path
        name = target.relative_to(artifact.context.repo_cache)
        url = f"{artifact.context.remote_repos['central']}/{name.as_posix()}"
        try:
            write_whole(target, _verified_content(url, self._local_repository / name))
        except OSError as error:  # jgo would swallow it
            raise DataError(
                f"Could not download {name.name}: {error}. The first start needs a network; check it and try again."
            ) from error
        return target


def _verified_content(url: str, local: Path) -> bytes:
    """The local Maven repository's copy if it is intact, or else the remote one."""
    copy, recorded = (path.read_bytes() if path.is_file() else b"" for path in (local, Path(f"{local}.sha1")))
    if _matches(copy, recorded):
        return copy
    checksum = _get(f"{url}.sha1")
    content = copy if _matches(copy, checksum) else _get(url)
    if not _matches(content, checksum):
        raise DataError(
            f"The download of {local.name} does not match its published checksum, so it was discarded. "
            "Try again, and check any proxy or mirror in between."
        )
    return content


def _matches(content: bytes, checksum_file: bytes) -> bool:
    # Some checksum files also hold the file's name, before or after the digest.
    return hashlib.sha1(content).hexdigest().encode() in checksum_file.lower()


def _get(url: str) -> bytes:
    response = http.get(url, timeout=TIMEOUT_SECONDS)
    response.raise_for_status()
    return bytes(response.content)
