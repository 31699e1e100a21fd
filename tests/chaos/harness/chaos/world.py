"""What all rounds share: the servers, and the job's binary."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from servers.hdfs import Hdfs
from servers.kafka import Kafka
from servers.minio import Minio
from servers.server import Server

from .. import topics
from ..folders import Folder, HdfsFolder, LocalFolder, S3Folder
from . import disk, network
from .outages import Outages

PROGRAM: str = "bank"


def install_servers() -> None:
    """Done before entering the sandbox, from which no registry can be reached."""
    with tempfile.TemporaryDirectory() as folder:
        for kind in (Minio, Hdfs):
            kind(Path(folder, kind.__name__)).configure()
        topics.install(Kafka(Path(folder, "kafka")).configure()["TEST_KAFKA_CLASSPATH"])


class World:
    """Nothing in it needs stopping, since it ends with the sandbox."""

    def __init__(self, scratch: Path, logs: Path, job_arguments: list[str]) -> None:
        self.scratch: Path = scratch
        self.logs: Path = logs
        self.command: list[str] = [str(scratch / PROGRAM), *job_arguments]
        network.set_up_router()
        # No fault here takes the machine's power, so waiting for a real disk would prove nothing.
        data = disk.mount(scratch / "servers", "4g")
        self.minio: Minio = Minio(data / "s3")
        self.servers: dict[str, Server] = {
            "kafka": Kafka(data / "kafka"),
            "s3": self.minio,
            "hdfs": Hdfs(data / "hdfs"),
        }
        self.outages: dict[str, Outages] = {name: Outages() for name in self.servers}
        self.variables: dict[str, str] = {}
        with ThreadPoolExecutor() as pool:
            for variables in pool.map(lambda server: server.set_up(), self.servers.values()):
                self.variables |= variables
        self.topics: topics.Topics = topics.Topics(self.variables)

    def folder(self, store: str, local: Path, name: str) -> Folder:
        if store == "s3":
            return S3Folder(self.minio, name)
        return HdfsFolder(self.variables, name) if store == "hdfs" else LocalFolder(local / name)
