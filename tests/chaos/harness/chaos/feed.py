"""Supplies transfers at the pace of the clock, whatever happens to the job."""

import threading
import time
from pathlib import Path
from random import Random

from ..topics import Topics
from . import model

PARTITIONS: int = 4
PAUSE_SECONDS: float = 0.2


class Feed:
    """Writes to a topic, or else appends to a file."""

    def __init__(self, topics: Topics, target: str | Path, random: Random) -> None:
        self.transfers: list[model.Transfer] = []
        self._topics, self._target, self._random = topics, target, random
        self._stopping: threading.Event = threading.Event()
        if isinstance(target, Path):
            target.touch()
            self.arguments: list[str] = ["--transfers", str(target), "--follow"]
        else:
            self.arguments = ["--transfers", topics.url(target)]
        self._thread: threading.Thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        self._thread.join()

    def finish(self) -> None:
        """Stops, and lets the job's timers and windows fire."""
        self.close()
        self._write([(partition, model.closing_row(len(self.transfers))) for partition in range(PARTITIONS)])
        if not isinstance(self._target, Path):
            self._topics.flush()

    def _run(self) -> None:
        began = time.monotonic()
        while not self._stopping.wait(PAUSE_SECONDS):
            due = int((time.monotonic() - began) * 1000 / model.MILLIS_PER_TRANSFER)
            new = [model.transfer(number, self._random) for number in range(len(self.transfers), due)]
            self.transfers += new
            self._write([(transfer.id % PARTITIONS, transfer.row()) for transfer in new])

    def _write(self, rows: list[tuple[int, str]]) -> None:
        if isinstance(self._target, Path):
            with self._target.open("a") as file:
                file.write("".join(f"{row}\n" for _, row in rows))
        else:
            self._topics.send(self._target, rows)
