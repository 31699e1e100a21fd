"""A run of the job `endurance`, and what it uses."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..common import Failure, flags

MEGABYTE: int = 1 << 20
LIMIT_SECONDS: int = 1800


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float
    peak_bytes: int
    #: Resident memory, sampled evenly through the run.
    resident: list[int]
    output: str


@dataclass(frozen=True)
class Running:
    child: subprocess.Popen[bytes]
    folder: Path

    def memory(self, field: str) -> int:
        """A field of `/proc/PID/status`, in bytes; 0 once the process has ended."""
        lines = Path(f"/proc/{self.child.pid}/status").read_text().splitlines()
        return sum(int(line.split()[1]) << 10 for line in lines if line.startswith(f"{field}:"))

    def entries(self, kind: str) -> int:
        """How many there are of `fd` or `task`."""
        return len(os.listdir(f"/proc/{self.child.pid}/{kind}"))

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def failure(self) -> Failure:
        return Failure(f"the job exited with {self.child.returncode}. Its log ends:\n{self.log()[-4000:]}")


@contextmanager
def start(program: Path, folder: Path, settings: dict[str, object], variables: dict[str, str]) -> Iterator[Running]:
    """Runs the job with its working files in `folder/work`, and by default its checkpoints in `folder/checkpoints`."""
    (folder / "work").mkdir(parents=True, exist_ok=True)
    defaults = {"profile": "prod", "path": folder / "checkpoints", "restart": "none", "status.listen": "off"}
    with (folder / "log").open("w") as log, (folder / "output").open("w") as output:
        child = subprocess.Popen(
            [program, *flags(defaults | settings)],
            env={**variables, "TMPDIR": str(folder / "work")},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=log,
            start_new_session=True,
        )
    try:
        yield Running(child, folder)
    finally:
        child.kill()
        child.wait()


def measure(program: Path, folder: Path, settings: dict[str, object]) -> Usage:
    """Runs the job to the end of its input."""
    deadline = time.monotonic() + LIMIT_SECONDS
    peak, resident = 0, []
    with start(program, folder, settings, {}) as job:
        # The kernel's own figure at the exit would include this script's memory from before the `exec`.
        while not (ended := os.wait4(job.child.pid, os.WNOHANG))[0]:
            peak = max(peak, job.memory("VmHWM"))
            resident.append(job.memory("VmRSS"))
            if time.monotonic() > deadline:
                raise Failure(f"the job did not end within {LIMIT_SECONDS} s")
            time.sleep(0.02)
        _, status, usage = ended
        job.child.returncode = os.waitstatus_to_exitcode(status)
        if job.child.returncode != 0:
            raise job.failure()
    return Usage(usage.ru_utime + usage.ru_stime, peak, resident, (folder / "output").read_text())


def hoard(program: Path, folder: Path, keys: int, reads: int, settings: dict[str, object]) -> Usage:
    """Gives `keys` keys a value each and reads `reads` of them back, going on from any checkpoint in `folder`."""
    usage = measure(program, folder, {"work": "hoard", "keys": keys, "reads": reads, **settings})
    if usage.output.split() != [str(keys + reads)]:
        raise Failure(f"the job should have come to record {keys + reads}, and wrote {usage.output!r}")
    return usage
