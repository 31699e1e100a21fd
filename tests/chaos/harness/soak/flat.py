"""A long run with a slow sink and expiring keys, in which nothing may grow."""

import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from servers.minio import Minio

from ..common import Failure, print_table, say
from ..folders import Folder, LocalFolder, S3Folder
from .process import MEGABYTE, Running, start

#: No multiple of the checkpoint interval, so that samples fall in all of its phases.
SAMPLE_SECONDS: float = 2.3
#: The run is cut into this many parts. The first is its warm-up, and the last is compared with the second.
PARTS: int = 5
TOLERANCE: float = 1.1
SETTINGS: dict[str, object] = {"work": "churn", "workers": 2, "interval": "2s"}
#: Small enough to be reached in the warm-up.
ROCKSDB: dict[str, object] = {"backend": "rocksdb", "rocksdb.memory": "32mb", "rocksdb.log_size": "64kb"}


@dataclass
class Watched:
    name: str
    job: Running
    checkpoints: Folder
    samples: list[dict[str, float]] = field(default_factory=list)

    def sample(self) -> None:
        if self.job.child.poll() is not None:
            raise self.job.failure()
        stored, working = self.checkpoints.sizes(), LocalFolder(self.job.folder / "work").sizes()
        sample = {
            "resident MB": self.job.memory("VmRSS") / MEGABYTE,
            "working folder MB": sum(working.values()) / MEGABYTE,
            "working files": len(working),
            "checkpoint MB": sum(stored.values()) / MEGABYTE,
            "checkpoint objects": len(stored),
            "open files": self.job.entries("fd"),
            "threads": self.job.entries("task"),
        }
        self.samples.append(sample)

    def means(self, measure: str) -> list[float]:
        size = len(self.samples) // PARTS
        return [fmean(sample[measure] for sample in self.samples[part * size :][:size]) for part in range(PARTS)]

    def stop(self, seconds: float) -> None:
        """Also makes sure that the job worked all the time, since an idle one is flat too."""
        self.job.child.terminate()
        if self.job.child.wait(timeout=300) != 0:
            raise self.job.failure()
        say(f"{self.name}: {self.job.log().splitlines()[-1]}")
        # The sink's rate makes event time pass as fast as the clock, and a line is written every ten seconds.
        periods = len((self.job.folder / "output").read_text().splitlines())
        if not 0.7 * seconds - 30 <= periods * 10 <= 1.3 * seconds + 60:
            raise Failure(f"{self.name} did {periods * 10} s of work in {seconds:.0f} s, which is not the sink's pace")


def run(program: Path, folder: Path, minutes: float) -> list[str]:
    """Returns what grew."""
    with ExitStack() as stack:
        minio = stack.enter_context(closing(Minio(folder / "minio")))
        variables = minio.set_up()
        runs: list[tuple[str, Folder, dict[str, object]]] = [
            ("fs on a disk", LocalFolder(folder / "checkpoints"), {}),
            ("rocksdb on MinIO", S3Folder(minio, "checkpoints"), ROCKSDB),
        ]
        watched = []
        for index, (name, checkpoints, settings) in enumerate(runs):
            job = start(program, folder / str(index), SETTINGS | settings | {"path": checkpoints.url}, variables)
            watched.append(Watched(name, stack.enter_context(job), checkpoints))
        began = time.monotonic()
        for count in range(1, max(PARTS, round(minutes * 60 / SAMPLE_SECONDS)) + 1):
            time.sleep(max(0, began + count * SAMPLE_SECONDS - time.monotonic()))
            for each in watched:
                each.sample()
                if count % 50 == 0:
                    figures = ", ".join(f"{value:.0f} {measure}" for measure, value in each.samples[-1].items())
                    say(f"{count * SAMPLE_SECONDS / 60:4.1f} min, {each.name}: {figures}")
        seconds = time.monotonic() - began
        for each in watched:
            each.stop(seconds)
    return judge(watched, minutes)


def judge(watched: list[Watched], minutes: float) -> list[str]:
    rows = [["mean up to minute", *(f"{minutes * (part + 1) / PARTS:g}" for part in range(PARTS))]]
    grown = []
    for each in watched:
        for measure in each.samples[0]:
            means = each.means(measure)
            rows.append([f"{each.name}: {measure}", *(f"{mean:.1f}" for mean in means)])
            if means[-1] > means[1] * TOLERANCE + 1:
                grown.append(f"{each.name}: {measure} grew from {means[1]:.1f} to {means[-1]:.1f}")
    print_table(rows)
    return grown
