"""From starting the word count on saved state to its first row, and what it costs while it waits for input."""

import ctypes
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from ..context import INTERVAL_SECONDS, BenchError, Options, scratch
from ..engines import Engine, Flink, Product, Task
from ..inputs import EachKey
from ..process import Child, Sample, started
from ..race import Contestant

SMALL_KEYS: int = 100_000
LARGE_KEYS: int = 1_000_000
# With its number and its count, each of the large state's keys takes a kilobyte.
PADDING: int = 1000
IDLE_SECONDS: int = 2 * INTERVAL_SECONDS


def field(options: Options, _stack: ExitStack) -> Iterator[Contestant]:
    small, large = EachKey.of(SMALL_KEYS, options), EachKey.of(LARGE_KEYS, options, PADDING)
    yield restart("small restart", "stream-job/fs", Product(), small, options)
    yield restart("small restart", "flink/fs", Flink(), small, options)
    for backend in "fs", "rocksdb":
        yield restart("large restart", f"stream-job/{backend}", Product(backend=backend), large, options)
    # Its heap backend would take minutes, since it reads a local snapshot's strings with a system call for each byte.
    yield restart("large restart", "flink/rocksdb", Flink(backend="rocksdb"), large, options)
    yield Contestant("idle", "stream-job/fs", lambda: Product().save(small, options), lambda: idle(small, options))


def resume(engine: Engine, keys: EachKey, folder: Path, options: Options) -> Task:
    """Reads one more line, of ten keys that the saved state has seen once."""
    with min(keys.folder().iterdir()).open() as file:
        (folder / "more.txt").write_text(file.readline())
    return Task({"input": folder, "output": "stdout"}, keys.RECORDS_PER_LINE, 1, engine.save(keys, options))


def await_first_row(job: Child) -> None:
    job.wait_until(lambda: job.ended() or "\n" in job.output(), pause=0.001)
    if not job.output().partition("\n")[0].endswith(",2"):
        raise BenchError(f"`{job.command}` did not count on from its saved state: {job.output()[-200:]!r}")


def restart(work: str, name: str, engine: Engine, keys: EachKey, options: Options) -> Contestant:
    def first_row() -> Sample:
        with scratch() as more, engine.ready(resume(engine, keys, more, options), options) as ([command], folder):
            start = time.perf_counter()
            with started(command, folder) as job:
                await_first_row(job)
                return Sample(0, time.perf_counter() - start)

    return Contestant(work, name, lambda: engine.save(keys, options), first_row)


def idle(keys: EachKey, options: Options) -> Sample:
    engine = Product()
    with (
        scratch() as more,
        engine.ready(resume(engine, keys, more, options), options) as ([command], folder),
        started([*command, "--follow"], folder) as job,
    ):
        await_first_row(job)
        time.sleep(0.5)
        start, cpu_start = time.perf_counter(), cpu_seconds(job)
        time.sleep(IDLE_SECONDS)
        return Sample(0, time.perf_counter() - start, cpu_seconds(job) - cpu_start)


def cpu_seconds(job: Child) -> float:
    """To the nanosecond, where /proc counts in steps of 10 ms."""
    clock = ctypes.c_int()
    if job.ended() or ctypes.CDLL(None).clock_getcpuclockid(job.process.pid, ctypes.byref(clock)) != 0:
        raise BenchError(f"`{job.command}` did not wait for more input")
    return time.clock_gettime(clock.value)
