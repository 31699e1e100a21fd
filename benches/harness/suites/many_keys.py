"""The word count on ten million keys, all equally likely. Each run starts from a checkpoint that holds them all."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

from ..context import INTERVAL_SECONDS, Options
from ..digest import digest, digest_output
from ..engines import Engine, Flags, Flink, Product, Task
from ..inputs import EachKey, Files, UniformKeys
from ..race import Contestant

KEYS: int = 10_000_000
CHECK_KEYS: int = 10_000
BUDGET: Flags = {"rocksdb.memory": "256mb"}
# Each contestant, and how many millions of words it is given.
FIELD: dict[str, tuple[Engine, float]] = {
    "stream-job/fs": (Product(), 80),
    "flink/fs": (Flink(heap_megabytes=2560, window_seconds=3 * INTERVAL_SECONDS), 80),
    "stream-job/rocksdb": (Product(backend="rocksdb", flags=BUDGET), 10),
    "flink/rocksdb": (Flink(backend="rocksdb", flags=BUDGET, window_seconds=3 * INTERVAL_SECONDS), 10),
}


def field(options: Options, _stack: ExitStack) -> Iterator[Contestant]:
    return (contestant(name, engine, millions * 1e6, options) for name, (engine, millions) in FIELD.items())


def contestant(name: str, engine: Engine, words: float, options: Options) -> Contestant:
    keys, few_keys = EachKey.of(KEYS, options), EachKey.of(CHECK_KEYS, replace(options, scale=1))
    timed, small = (
        UniformKeys(digits=keys.digits).about(words, options),
        UniformKeys(digits=few_keys.digits).small(options),
    )

    def task(before: Files, files: Files, output: str = "discard") -> Task:
        return Task.reading(files, output, saved=engine.save(before, options))

    return Contestant(
        "many keys",
        name,
        prepare=lambda: (task(keys, timed), task(few_keys, small)),
        time=lambda: engine.time(task(keys, timed), options),
        check=lambda: (
            digest_output(lambda output: engine.run(task(few_keys, small, output), options)),
            digest(small.running_counts(before=1)),
        ),
    )
