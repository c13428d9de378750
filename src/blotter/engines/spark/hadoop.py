"""Files on HDFS and other Hadoop file systems, through Hadoop's own Java client.

The driver uses Spark's Java process. An executor's Python has no way into its executor's, so it starts a
small one of its own, as libhdfs would, and keeps it.
"""

import errno
import fnmatch
import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path, PurePosixPath
from typing import IO, Any, Self

from py4j.java_gateway import GatewayParameters, JavaGateway, launch_gateway
from py4j.protocol import Py4JJavaError
from pyspark import SparkContext, SparkFiles
from pyspark.find_spark_home import _find_spark_home

from blotter.sql import temporary_folder

BUFFER_BYTES = 256 * 1024


@dataclass(frozen=True, order=True)
class HadoopPath:
    """The part of `pathlib.Path` that inputs and outputs use. It can be sent to executors."""

    system: str  # such as hdfs://namenode:8020
    path: PurePosixPath
    settings: str = field(repr=False, compare=False)  # Hadoop's, as XML

    @classmethod
    def parse(cls, address: str, context: SparkContext) -> Self:
        scheme, _, rest = address.partition("://")
        host, _, path = rest.partition("/")
        return cls(f"{scheme}://{host}", PurePosixPath("/", path), _settings_of(context))

    def __str__(self) -> str:
        return f"{self.system}{self.path}"

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=self.path / name)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def stem(self) -> str:
        return self.path.stem

    @property
    def suffix(self) -> str:
        return self.path.suffix

    @property
    def parent(self) -> Self:
        return replace(self, path=self.path.parent)

    def with_name(self, name: str) -> Self:
        return self.parent / name

    def relative_to(self, folder: Self) -> PurePosixPath:
        return self.path.relative_to(folder.path)

    def absolute(self) -> Self:
        return self

    resolve = absolute

    def samefile(self, other: object) -> bool:
        return self == other

    def exists(self) -> bool:
        return bool(self._call("exists"))

    def is_dir(self) -> bool:
        return bool(self._call("isDirectory"))

    def is_file(self) -> bool:
        return bool(self._call("isFile"))

    def stat(self) -> os.stat_result:
        status = self._call("getFileStatus")
        return os.stat_result((status.getPermission().toShort(), 0, 0, 1, 0, 0, status.getLen(), 0, 0, 0))

    def chmod(self, mode: int) -> None:
        self._call("setPermission", _java().jvm.org.apache.hadoop.fs.permission.FsPermission(f"{mode:o}"))

    def mkdir(self, *, parents: bool, exist_ok: bool) -> None:
        self._call("mkdirs")

    def unlink(self, *, missing_ok: bool = False) -> None:
        self._call("delete", False)

    def glob(self, pattern: str) -> list[Self]:
        return [
            each for each in self._paths(self._call("listStatus")) if fnmatch.fnmatchcase(each.name, pattern)
        ]

    def rglob(self, pattern: str) -> list[Self]:
        inner = (each for folder in self.glob("*") if folder.is_dir() for each in folder.rglob(pattern))
        return [*self.glob(pattern), *inner]

    def matches(self) -> list[Self]:
        """The paths that match this one, read as a glob pattern."""
        return self._paths(self._call("globStatus") or ())

    def replace(self, target: Self) -> None:
        """Renames the file over `target`, atomically where the file system can."""
        hadoop = _java().jvm.org.apache.hadoop.fs
        options = _java().new_array(hadoop.Options.Rename, 1)
        options[0] = hadoop.Options.Rename.OVERWRITE
        with self._as_os_errors():
            system = _file_system(self.system, self.settings)
            renamer = hadoop.FileContext.getFileContext(system.getUri(), system.getConf())
            renamer.rename(self._native(), target._native(), options)

    @contextmanager
    def open(self, mode: str) -> Iterator[IO[bytes]]:
        """Opens the file by way of a local one, because Py4J would send the bytes as text."""
        java = _java().jvm
        with (
            # Not a NamedTemporaryFile, which Windows would not let Java open.
            tempfile.TemporaryDirectory(dir=temporary_folder()) as folder,
            self._as_os_errors(),
            closing(self._call("open" if mode == "rb" else "create")) as remote,
        ):
            local = Path(folder, "buffer")
            if mode == "rb":
                yield io.BufferedReader(_Download(remote, self.stat().st_size, local), BUFFER_BYTES)
                return
            with local.open("w+b") as file:
                yield file
            with closing(java.java.io.FileInputStream(str(local))) as written:
                java.org.apache.hadoop.io.IOUtils.copyBytes(written, remote, BUFFER_BYTES)

    def _paths(self, statuses: Any) -> list[Self]:
        return [replace(self, path=PurePosixPath(each.getPath().toUri().getPath())) for each in statuses]

    def _native(self) -> Any:
        return _java().jvm.org.apache.hadoop.fs.Path(str(self))

    def _call(self, method: str, *arguments: object) -> Any:
        with self._as_os_errors():
            return getattr(_file_system(self.system, self.settings), method)(self._native(), *arguments)

    @contextmanager
    def _as_os_errors(self) -> Iterator[None]:
        try:
            yield
        except Py4JJavaError as error:
            cause = str(error.java_exception.getMessage()).partition("\n")[0].partition("; For more")[0]
            raise OSError(errno.EIO, cause, str(self)) from error


class _Download(io.RawIOBase):
    def __init__(self, remote: Any, size: int, local: Path) -> None:
        self._remote, self._size, self._local = remote, size, local
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        count, java = min(len(buffer), self._size - self._position), _java().jvm
        if count <= 0:
            return 0
        self._remote.seek(self._position)
        with closing(java.java.io.FileOutputStream(str(self._local))) as copy:
            part = java.org.apache.commons.io.input.BoundedInputStream(self._remote, count)
            java.org.apache.hadoop.io.IOUtils.copyBytes(part, copy, BUFFER_BYTES)
        buffer[:count] = self._local.read_bytes()
        self._position += count
        return count


@cache
def _settings_of(context: SparkContext) -> str:
    """Hadoop's configuration as XML, so that executors need no copy of the site's files."""
    java: Any = context._jvm
    text = java.java.io.StringWriter()
    context._jsc.hadoopConfiguration().writeXml(text)
    return str(text.toString())


@cache
def _file_system(system: str, settings: str) -> Any:
    java = _java().jvm
    configuration = java.org.apache.hadoop.conf.Configuration()
    configuration.addResource(java.org.apache.commons.io.IOUtils.toInputStream(settings, "UTF-8"))
    found = java.org.apache.hadoop.fs.FileSystem.newInstance(java.java.net.URI(f"{system}/"), configuration)
    found.setWriteChecksum(False)  # on file://, it would leave a .crc beside each output
    return found


@cache
def _java() -> Any:
    if SparkContext._gateway:
        return SparkContext._gateway
    folders = (Path(_find_spark_home(), "jars"), Path(SparkFiles.getRootDirectory()))
    [bridge] = folders[0].glob("py4j-*.jar")
    home = os.environ.get("JAVA_HOME")
    port, token = launch_gateway(
        jarpath=str(bridge),
        classpath=os.pathsep.join(str(folder / "*") for folder in folders),
        javaopts=["-Xmx128m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"],
        java_path=str(Path(home, "bin", "java")) if home else "java",
        die_on_exit=True,
        enable_auth=True,
    )
    return JavaGateway(gateway_parameters=GatewayParameters(port=port, auth_token=token))
