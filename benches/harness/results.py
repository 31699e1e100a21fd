"""The file in which figures gather, across suites and runs of the harness."""

import json
import os
import platform
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median

from .context import BenchError
from .process import Sample


@dataclass(frozen=True)
class Measurement:
    """One contestant's runs."""

    samples: list[Sample]
    scale: float
    workers: int
    checked: bool

    def median(self, of: Callable[[Sample], float]) -> float:
        return median(map(of, self.samples))


class Results:
    """Every change is written at once, so a failure loses nothing."""

    def __init__(self, file: Path) -> None:
        self.file: Path = file
        try:
            stored = json.loads(file.read_text()) if file.exists() else {"measurements": {}, "others": {}}
            self.measurements: dict[str, Measurement] = {
                key: Measurement(**{**fields, "samples": [Sample(**sample) for sample in fields["samples"]]})
                for key, fields in stored["measurements"].items()
            }
            self.others: dict[str, object] = stored["others"]
        except (ValueError, KeyError, TypeError) as error:
            raise BenchError(f"{file} holds no results ({error!r}); remove it or choose another --json") from error

    def add(self, key: str, measurement: Measurement) -> None:
        self.measurements[key] = measurement
        self.write()

    def forget(self, key: str) -> None:
        self.measurements.pop(key, None)
        self.write()

    def add_other(self, suite: str, figures: object) -> None:
        self.others[suite] = figures
        self.write()

    def write(self) -> None:
        measurements = {key: asdict(measurement) for key, measurement in self.measurements.items()}
        stored = {"machine": machine(), "measurements": measurements, "others": self.others}
        self.file.parent.mkdir(parents=True, exist_ok=True)
        unfinished = self.file.with_name(f".{self.file.name}")
        unfinished.write_text(json.dumps(stored, indent=1) + "\n")
        unfinished.rename(self.file)


def machine() -> dict[str, object]:
    cpu_info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu_info.read_text()) if cpu_info.exists() else None
    return {
        "system": platform.platform(),
        "processor": model[1] if model else platform.machine(),
        "cores": os.cpu_count(),
        "memory_bytes": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
    }
