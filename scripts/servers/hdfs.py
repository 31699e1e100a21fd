"""HDFS: one name node and one data node in a single JVM."""

from pathlib import Path

from .install import HERE, fetch_jars, once, tool
from .server import HOST, LIGHT_JVM, Server

POM: Path = HERE / "hdfs.pom.xml"
SOURCE: Path = HERE / "Hdfs.java"


def install(home: Path) -> None:
    fetch_jars(POM, home / "jars")
    tool("javac", "-proc:none", "-cp", f"{home}/jars/*", "-d", home, SOURCE)


class Hdfs(Server):
    def configure(self) -> dict[str, str]:
        port, web_port = self.reserve_port(), self.reserve_port()
        home = once("hdfs", POM.read_text() + SOURCE.read_text(), install)
        options = [*LIGHT_JVM, "-Xmx384m", f"-Djava.io.tmpdir={self.folder}", "-cp", f"{home}:{home}/jars/*"]
        self.command = ["java", *options, "Hdfs", str(self.folder / "data"), str(port), str(web_port)]
        self.environment = {"HADOOP_USER_NAME": "hdfs"}
        return {"TEST_HDFS": f"hdfs://{HOST}:{port}/test", "TEST_HDFS_WEB": f"{HOST}:{web_port}"}

    def is_ready(self) -> bool:
        return "HDFS is ready" in self.logged()
