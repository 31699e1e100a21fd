"""Awkward forms of stream-job's other work. `word-count` and `json` have the ordinary forms, except the timers'."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

from ..context import Options
from ..digest import digest, digest_output
from ..engines import Product, Task
from ..inputs import POOL_LINES, Orders, Words
from ..race import Contestant, on_files
from . import json_files

WORDS: int = 100_000_000
SMALL_FILES: int = 10_000
SMALL_FILE_LINES: int = 1_000
# Notes of 10 KB on average.
WIDE: Orders = Orders(note_words=4_000, lines_per_file=2_000)
WIDE_ORDERS: int = 200_000
CHECK_TIMERS: int = 100_000
RECORDS_PER_MILLISECOND: int = 1000


def field(options: Options, _stack: ExitStack) -> Iterator[Contestant]:
    yield on_files("one hot key", "stream-job/fs", Product(), Words(hottest=90).about(WORDS, options), options)
    yield json_files.contestant(
        "wide records", "stream-job/fs", json_files.PRODUCT, WIDE.about(WIDE_ORDERS, options), options
    )
    small_files = Words(files=options.scaled(SMALL_FILES), lines_per_file=SMALL_FILE_LINES)
    pool_files = max(1, round(POOL_LINES * min(1, options.scale) / SMALL_FILE_LINES))
    yield on_files("small files", "stream-job/fs", Product(), replace(small_files, pool_files=pool_files), options)
    yield timers("few timers", 10_000, 20_000_000, options)
    yield timers("many timers", 1_000_000, 12_000_000, options)


def timers(work: str, keys: int, timed: int, options: Options) -> Contestant:
    engine = Product(binary="workloads", flags={"work": "timers"})

    def task(keys: int, events: int, output: str) -> Task:
        return Task({"keys": keys, "events": events, "output": output}, events)

    def rows() -> Iterator[str]:
        return (f"{n % keys},{(n + keys) // RECORDS_PER_MILLISECOND}" for n in range(CHECK_TIMERS))

    return Contestant(
        work,
        "stream-job/fs",
        prepare=engine.build,
        time=lambda: engine.time(task(keys, options.scaled(timed), "discard"), options),
        check=lambda: (digest_output(lambda to: engine.run(task(keys, CHECK_TIMERS, to), options)), digest(rows())),
    )
