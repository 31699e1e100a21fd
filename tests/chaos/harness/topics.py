"""Makes, fills and reads topics through `Topics.java`."""

import subprocess
import threading
from collections.abc import Iterable
from pathlib import Path

from servers.install import once, tool
from servers.server import LIGHT_JVM

from .common import Failure

SOURCE: Path = Path(__file__).with_name("Topics.java")


def install(classpath: str) -> Path:
    return once(
        "topics", SOURCE.read_text(), lambda home: tool("javac", "-proc:none", "-cp", classpath, "-d", home, SOURCE)
    )


class Topics:
    """One client, which threads may share. It ends with this process."""

    def __init__(self, variables: dict[str, str]) -> None:
        self.broker: str = variables["TEST_KAFKA"]
        classpath = variables["TEST_KAFKA_CLASSPATH"]
        options = [*LIGHT_JVM, "-Xmx256m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=off"]
        command = ["java", *options, "-cp", f"{install(classpath)}:{classpath}", "Topics", self.broker]
        client = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert client.stdin and client.stdout
        self._client, self._orders, self._answers = client, client.stdin, client.stdout
        self._turn: threading.Lock = threading.Lock()

    def url(self, topic: str) -> str:
        return f"kafka://{self.broker}/{topic}"

    def create(self, topic: str, partitions: int) -> None:
        self._ask(f"create {topic} {partitions}")

    def send(self, topic: str, messages: Iterable[tuple[int, str]]) -> None:
        """Queues each text for its partition."""
        with self._turn:
            self._orders.writelines(f"send {topic} {partition} {text}\n" for partition, text in messages)
            self._orders.flush()

    def flush(self) -> None:
        self._ask("flush")

    def read(self, topic: str) -> list[str]:
        """What a `read_committed` consumer sees now."""
        return self._ask(f"read {topic}")

    def close(self) -> None:
        self._client.kill()
        self._client.wait()

    def _ask(self, order: str) -> list[str]:
        with self._turn:
            print(order, file=self._orders, flush=True)
            outcome, *details = self._answers.readline().rstrip("\t\n").split("\t")
        if outcome != "ok":
            raise Failure(f"Kafka's client cannot {order}: {' '.join(details) or 'it has ended'}")
        return details
