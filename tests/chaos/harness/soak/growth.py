"""The same work at its usual size and at ten times that."""

import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from servers.kafka import Kafka

from ..common import Failure, print_table
from ..topics import Topics
from .process import MEGABYTE, Usage, hoard, measure

FACTOR: int = 10
#: For the noise of a single measurement, and for tables that no longer fit the processor's cache.
TOLERANCE: float = 1.5
ROWS_PER_FILE: int = 1000
ROWS_PER_PARTITION: int = 10_000
SETTINGS: dict[str, object] = {"workers": 2}


def keys(backend: str, program: Path, folder: Path, size: int) -> Usage:
    # The budget grows with the keys, so that the same share of them is in each of RocksDB's caches.
    budget = {"rocksdb.memory": f"{size // 10_000}mb"} if backend == "rocksdb" else {}
    return hoard(program, folder, size, size, SETTINGS | budget | {"backend": backend})


def rows(first_time: int, number: int) -> list[str]:
    return [f"{first_time + row},{row % 10}" for row in range(number)]


def count(program: Path, folder: Path, source: str, expected: int) -> Usage:
    usage = measure(program, folder, SETTINGS | {"work": "count", "input": source})
    if (counted := sum(int(line.split(",")[2]) for line in usage.output.splitlines())) != expected:
        raise Failure(f"the job counted {counted} of the {expected} rows in {source}")
    return usage


def files(program: Path, folder: Path, size: int) -> Usage:
    (folder / "input").mkdir()
    for file in range(size):
        (folder / f"input/{file:05}.csv").write_text("\n".join(rows(file * ROWS_PER_FILE, ROWS_PER_FILE)) + "\n")
    return count(program, folder, str(folder / "input"), size * ROWS_PER_FILE)


def partitions(topics: Topics, program: Path, folder: Path, size: int) -> Usage:
    topic = f"rows-{size}"
    topics.create(topic, size)
    for partition in range(size):
        topics.send(topic, ((partition, row) for row in rows(0, ROWS_PER_PARTITION)))
    topics.flush()
    return count(program, folder, f"{topics.url(topic)}?until=end", size * ROWS_PER_PARTITION)


def run(program: Path, folder: Path) -> list[str]:
    """Returns what grew faster than the work."""
    table: list[list[object]] = [["", "usual", "CPU s", "peak MB", "tenfold", "CPU s", "peak MB", "CPU", "memory"]]
    problems = []
    with closing(Kafka(folder / "kafka")) as kafka, closing(Topics(kafka.set_up())) as topics:
        cases: list[tuple[str, int, Callable[[Path, Path, int], Usage]]] = [
            ("keys on fs", 1_000_000, partial(keys, "fs")),
            ("keys on rocksdb", 1_000_000, partial(keys, "rocksdb")),
            ("input files", 1000, files),
            ("Kafka partitions", 16, partial(partitions, topics)),
        ]
        for name, usual, case in cases:
            row: list[object] = [name]
            usages = []
            for size in (usual, usual * FACTOR):
                with tempfile.TemporaryDirectory(dir=folder) as own:
                    usages.append(case(program, Path(own), size))
                row += [size, f"{usages[-1].cpu_seconds:.2f}", usages[-1].peak_bytes // MEGABYTE]
            small, large = usages
            ratios = {"CPU time": large.cpu_seconds / small.cpu_seconds, "memory": large.peak_bytes / small.peak_bytes}
            table.append([*row, *(f"x{ratio:.1f}" for ratio in ratios.values())])
            for what, ratio in ratios.items():
                if ratio > FACTOR * TOLERANCE:
                    problems.append(f"{FACTOR} times the {name} took {ratio:.1f} times the {what}")
    print_table(table)
    return problems
