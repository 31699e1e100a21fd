"""Comparing results without regard to the order of their rows."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .context import scratch


@dataclass(frozen=True)
class Digest:
    rows: int
    checksum: str


def digest(rows: Iterable[str]) -> Digest:
    """Adds up the rows' hashes. Under XOR, a row repeated twice more would go unseen."""
    count = total = 0
    for row in rows:
        count += 1
        total += int.from_bytes(hashlib.blake2b(row.encode(), digest_size=8).digest(), "big")
    return Digest(count, f"{total % 2**64:016x}")


def digest_output(write: Callable[[str], object]) -> Digest:
    """Digests what a run publishes in the output folder that it is given."""
    with scratch() as folder:
        write(str(folder / "output"))
        return digest(published_rows(folder / "output"))


def published_rows(folder: Path) -> Iterator[str]:
    for path in folder.rglob("*"):
        if path.is_file() and not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts):
            yield from path.read_text().splitlines()
