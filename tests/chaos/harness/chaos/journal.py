"""One log of a round's faults and of all that its processes say, and what that shows of the job's progress."""

import re
import threading
import time
from pathlib import Path
from typing import TextIO

LOG_FILTER: str = "info,stream_job::runtime::coordinator=debug"
COMMITTED: re.Pattern[str] = re.compile(r"checkpoint \d+ is committed")
CLOSED: re.Pattern[str] = re.compile(r"closed the period at (\d+)")
COMPLAINT: re.Pattern[str] = re.compile(r"\b(WARN|ERROR)\b|^error|^warning")


class Journal:
    def __init__(self, path: Path) -> None:
        self.path: Path = path
        self.problems: list[str] = []
        self.checkpoints: int = 0
        #: Warnings, errors and exits.
        self.upsets: int = 0
        #: When the job last committed a checkpoint.
        self.committed_at: float = 0
        #: When it came further than ever before, as far as a later checkpoint has followed.
        self.progressed_at: float = 0
        #: The start of the newest window that the job has closed.
        self.newest_period: int = -1
        #: Only this copy's work counts as progress.
        self.current_copy: int = 0
        self._lock: threading.RLock = threading.RLock()
        self._advanced_at: float = 0
        self._began: float = time.monotonic()
        self._file: TextIO = path.open("w", buffering=1)

    def note(self, text: str, speaker: str = "chaos") -> None:
        with self._lock:
            self._file.write(f"{time.monotonic() - self._began:8.3f} {speaker:5} {text}\n")

    def problem(self, text: str) -> None:
        with self._lock:
            self.note(f"PROBLEM: {text}")
            self.problems.append(text)

    def hear(self, copy: int, index: int, line: str) -> None:
        """Takes a line from a process."""
        with self._lock:
            self.note(line, f"{copy}.{index}")
            if "panicked" in line:
                self.problem(f"process {index} says: {line}")
            elif COMPLAINT.search(line):
                self.upsets += 1
            elif copy != self.current_copy:
                return
            elif (closed := CLOSED.search(line)) and int(closed[1]) > self.newest_period:
                self.newest_period, self._advanced_at = int(closed[1]), time.monotonic()
            elif COMMITTED.search(line) and index == 0:
                self.checkpoints += 1
                self.committed_at, self.progressed_at = time.monotonic(), self._advanced_at

    def close(self) -> None:
        self._file.close()
