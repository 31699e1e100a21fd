"""What every part of the harness shares: places, options and the error type."""

import fcntl
import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT: Path = Path(__file__).resolve().parents[2]
TARGET: Path = Path(os.environ.get("CARGO_TARGET_DIR") or ROOT / "target").resolve()
CACHE: Path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "stream-job", "bench").resolve()
INTERVAL_SECONDS: int = 3


class BenchError(Exception):
    """A build or a run failed, or results differ."""


@dataclass(frozen=True)
class Options:
    runs: int
    scale: float
    workers: int
    only: tuple[str, ...]
    queries: tuple[str, ...]
    check: bool

    def wants(self, contestant: str) -> bool:
        """Whether --only names this contestant or its engine."""
        return not self.only or contestant in self.only or contestant.partition("/")[0] in self.only

    def evenly(self, amount: float) -> int:
        """Rounds up to what the workers can share equally."""
        return max(1, -int(-amount // self.workers)) * self.workers

    def scaled(self, amount: float) -> int:
        return self.evenly(amount * self.scale)


def log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder. It is in the cache because /tmp may be in memory, where syncing a checkpoint is free."""
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=CACHE) as folder:
        yield Path(folder)


def fingerprint(*files: Path) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()


def cached(folder: Path, version: str, make: Callable[[Path], object]) -> Path:
    """Has `make` fill the folder, unless it has done so for this version."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.version", "a+") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)
        stamp.seek(0)
        if stamp.read() != version or not folder.exists():
            log(f"making {folder}")
            stamp.truncate(0)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            stamp.write(version)
    return folder
