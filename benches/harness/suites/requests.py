"""How many requests a checkpoint sends to S3, with the word count busy and idle."""

import os
import re
import statistics
import subprocess
import sys
from pathlib import Path

from .. import engines, report
from ..context import ROOT, TARGET, BenchError, Options, scratch
from ..results import Results

# Nothing is timed, so the tests' build serves.
WORD_COUNT: Path = TARGET / "debug/examples/word_count"
CHECKPOINTS: int = 20
COMMITTED: re.Pattern[str] = re.compile(r"is committed.* (\d+) store requests")


class Requests:
    def prepare(self, options: Options) -> None:
        engines.build_product(engines.WORD_COUNT, "dev")

    def run(self, options: Options, results: Results) -> None:
        inner = [sys.executable, "-B", "-m", __name__, str(options.workers)]
        command = [str(ROOT / "scripts/services"), "--only", "s3", *inner]
        done = subprocess.run(command, cwd=ROOT / "benches", stdout=subprocess.PIPE, text=True, check=False)
        if done.returncode != 0:
            raise BenchError("the job did not take its checkpoints")
        rows = [line.split() for line in done.stdout.splitlines()]
        report.table(["Backend", "Requests per busy checkpoint", "Idle"], rows)
        results.add_other(
            "requests", {backend: {"busy": float(busy), "idle": float(idle)} for backend, busy, idle in rows}
        )


def count(backend: str, workers: str) -> tuple[float, float]:
    """The mean requests per checkpoint while new words come and their counts go to a folder, and then without."""
    with scratch() as folder:
        words = folder / "words"
        words.touch()
        flags = [
            "--input",
            str(words),
            "--output",
            str(folder / "counts"),
            "--follow",
            "--interval",
            "1s",
            "--workers",
            workers,
        ]
        place = ["--profile", "local", "--backend", backend, "--path", f"{os.environ['TEST_S3']}/{backend}"]
        environment = {**os.environ, "RUST_LOG": "stream_job::runtime=debug"}
        totals: list[int] = []
        with subprocess.Popen([WORD_COUNT, *flags, *place], stderr=subprocess.PIPE, text=True, env=environment) as job:
            for found in filter(None, map(COMMITTED.search, job.stderr or [])):
                totals.append(int(found[1]))
                if len(totals) <= CHECKPOINTS + 1:
                    with words.open("a") as file:
                        file.writelines(f"word{len(totals) * 100 + word}\n" for word in range(1000))
                if len(totals) == 2 * CHECKPOINTS + 8:
                    job.terminate()
    each = [later - earlier for earlier, later in zip(totals, totals[1 : 2 * CHECKPOINTS + 8])]
    if len(each) < 2 * CHECKPOINTS + 7:
        raise BenchError(f"only {len(each)} checkpoints on {backend}")
    return statistics.mean(each[1 : CHECKPOINTS + 1]), statistics.mean(each[-CHECKPOINTS:])


if __name__ == "__main__":
    for name in ("fs", "rocksdb"):
        print(name, *(f"{mean:.1f}" for mean in count(name, sys.argv[1])))
