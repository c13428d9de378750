"""A standalone Spark cluster and an HDFS, as real processes on loopback."""

import json
import os
import signal
import subprocess
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

import pyspark
from feeds import wait_until
from support import free_port

from blotter.kafka.jars import jars
from blotter.kafka.java import java, java_home

HOST = "127.0.0.1"
SPARK_HOME = Path(pyspark.__file__).parent
HADOOP = [f"org.apache.hadoop:hadoop-client-{part}:3.5.0" for part in ("minicluster", "api", "runtime")]
START_SECONDS = 240


class Cluster:
    def __init__(self, folder):
        self._folder = folder
        self._processes = []
        self._status = f"http://{HOST}:{free_port()}"
        self.master = f"spark://{HOST}:{free_port()}"
        self.hdfs = f"hdfs://{HOST}:{free_port()}"
        self.environment = {
            "SPARK_HOME": str(SPARK_HOME),
            "SPARK_LOCAL_IP": HOST,
            "JAVA_HOME": str(java_home()),
        }
        self.workers = []

    def start(self):
        self._start_hdfs()
        ports = ["--port", self.master.rpartition(":")[2], "--webui-port", self._status.rpartition(":")[2]]
        self._spark("master", "master.Master", *ports)
        self.workers = [self.add_worker() for _ in range(2)]
        wait_until(lambda: self.status().get("aliveworkers") == 2, seconds=START_SECONDS)
        reported = "Processing first storage report"
        wait_until(lambda: reported in (self._folder / "namenode.log").read_text(), seconds=START_SECONDS)

    def add_worker(self):
        name = f"worker-{len(self._processes)}"
        size = ["--cores", "1", "--memory", "1g", "--webui-port", str(free_port())]
        return self._spark(name, "worker.Worker", *size, "--work-dir", self._folder / name, self.master)

    def kill(self, process):
        """With the executors that it started, as when a machine dies."""
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def stop(self):
        for process in self._processes:
            if process.returncode is None:
                self.kill(process)

    def status(self):
        with suppress(OSError, ValueError):
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return json.load(direct.open(f"{self._status}/json/", timeout=10))
        return {}

    def dfs(self, *arguments, tool="fs.FsShell"):
        done = subprocess.run(
            self._hadoop(tool, *arguments), capture_output=True, text=True, timeout=START_SECONDS
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def _start_hdfs(self):
        addresses = [
            "namenode.http-address",
            "datanode.address",
            "datanode.http.address",
            "datanode.ipc.address",
        ]
        settings = {
            "fs.defaultFS": self.hdfs,
            "hadoop.tmp.dir": self._folder / "hdfs",
            "dfs.replication": 1,
            "dfs.datanode.hostname": HOST,
            **{f"dfs.{name}": f"{HOST}:{free_port()}" for name in addresses},
        }
        listed = "".join(
            f"<property><name>{k}</name><value>{v}</value></property>" for k, v in settings.items()
        )
        for name in ("core-site.xml", "hdfs-site.xml"):
            (self._folder / name).write_text(f"<configuration>{listed}</configuration>")
        self.dfs("-format", "-nonInteractive", tool="hdfs.server.namenode.NameNode")
        self._spawn("namenode", self._hadoop("hdfs.server.namenode.NameNode"))
        self._spawn("datanode", self._hadoop("hdfs.server.datanode.DataNode"))

    def _hadoop(self, main, *arguments):
        path = os.pathsep.join(map(str, [self._folder, *jars(*HADOOP, "org.slf4j:slf4j-simple:1.7.36")]))
        light = ["-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        return [java(), *light, "-cp", path, f"org.apache.hadoop.{main}", *map(str, arguments)]

    def _spark(self, name, main, *arguments):
        command = [
            SPARK_HOME / "bin" / "spark-class",
            f"org.apache.spark.deploy.{main}",
            "--host",
            HOST,
            *arguments,
        ]
        options = "-Dspark.master.rest.enabled=false -XX:TieredStopAtLevel=1"
        return self._spawn(name, command, SPARK_DAEMON_JAVA_OPTS=options, PYSPARK_PYTHON=sys.executable)

    def _spawn(self, name, command, **more):
        with (self._folder / f"{name}.log").open("w") as log:
            environment = os.environ | self.environment | more
            self._processes.append(
                subprocess.Popen(
                    command, stdout=log, stderr=log, env=environment, cwd=self._folder, start_new_session=True
                )
            )
        return self._processes[-1]
