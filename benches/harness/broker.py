"""A Kafka broker on loopback, and its topics."""

import os
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import engines
from .context import ROOT, BenchError, scratch
from .digest import Digest, digest
from .inputs import Files
from .process import run


@dataclass(frozen=True)
class Topic:
    broker: str
    name: str

    @property
    def url(self) -> str:
        return f"kafka://{self.broker}/{self.name}"

    def load(self, words: Files) -> None:
        """Sends each word as one message."""
        self.tool("load", *sorted(words.folder().iterdir()))

    def digest(self) -> Digest:
        """Digests what Kafka's own consumer sees under `read_committed`."""
        with scratch() as folder:
            self.tool("dump", folder / "messages")
            return digest((folder / "messages").read_text().splitlines())

    def tool(self, command: str, *arguments: int | Path) -> None:
        run([*engines.java("Topics", "-XX:TieredStopAtLevel=1"), self.broker, command, self.name, *arguments])


@contextmanager
def broker() -> Iterator[str]:
    """Yields the address of a new broker, which stops when its standard input closes."""
    command = [str(ROOT / "scripts/services"), "--only", "kafka", "sh", "-c", 'echo "$TEST_KAFKA"; cat']
    variables = {**os.environ, "SERVICES_FULL_JIT": "1"}
    with subprocess.Popen(command, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as services:
        address = services.stdout.readline().strip() if services.stdout else ""
        if not address:
            raise BenchError("scripts/services did not start Kafka")
        yield address


@contextmanager
def topic(address: str, partitions: int) -> Iterator[Topic]:
    """Yields a new topic, and deletes it afterwards."""
    created = Topic(address, f"bench-{uuid.uuid4().hex[:12]}")
    created.tool("create", partitions)
    yield created
    created.tool("delete")
