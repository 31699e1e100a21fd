"""State that is sixteen times `rocksdb.memory`."""

from pathlib import Path

from ..common import Failure, print_table
from ..folders import LocalFolder
from .process import MEGABYTE, hoard

KEYS: int = 2 << 20
VALUE_BYTES: int = 1024
BUDGET_MEGABYTES: int = 128
#: The budget leaves out the program's code, its threads and the records on their way.
TOLERANCE: float = 1.5
#: What is done, on how many workers, and how many values have been read back by its end.
STEPS: list[tuple[str, int, int]] = [
    ("write and checkpoint", 4, 0),
    ("restore and read", 4, KEYS // 8),
    ("restore on 3 workers and read", 3, KEYS // 4),
]


def run(program: Path, folder: Path) -> list[str]:
    """Returns the steps that took too much memory."""
    settings = {"backend": "rocksdb", "rocksdb.memory": f"{BUDGET_MEGABYTES}mb", "value_bytes": VALUE_BYTES}
    rows: list[list[object]] = [["resident MB, the most in each quarter", "1", "2", "3", "4", "peak", "CPU s"]]
    problems = []
    for step, workers, reads in STEPS:
        usage = hoard(program, folder, KEYS, reads, {"workers": workers, "interval": "3s", **settings})
        size = len(usage.resident) // 4
        quarters = [max(usage.resident[part * size :][:size], default=0) // MEGABYTE for part in range(4)]
        peak = usage.peak_bytes // MEGABYTE
        rows.append([step, *quarters, peak, f"{usage.cpu_seconds:.1f}"])
        if peak > BUDGET_MEGABYTES * TOLERANCE:
            problems.append(f"{step} took {peak} MB with a budget of {BUDGET_MEGABYTES} MB")
        if (stored := sum(LocalFolder(folder / "checkpoints").sizes().values())) < KEYS * VALUE_BYTES * 0.7:
            raise Failure(f"the checkpoints hold only {stored // MEGABYTE} MB")
    print_table(rows)
    return problems
