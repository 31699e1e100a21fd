"""Seven Nexmark queries beside Flink's DataStream API."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache

from .. import nexmark_model
from ..context import INTERVAL_SECONDS, Options
from ..digest import Digest, digest, digest_output
from ..engines import Engine, Flink, Product, Task
from ..race import Contestant

# 35 s of event time: several windows, and a last one that only the end of the input closes.
CHECK_EVENTS: int = 350_000
# Millions, by backend. q1 and q2 keep no state, so one figure serves for both.
EVENTS: dict[str, dict[str, float]] = {
    "q1": {"fs": 400},
    "q2": {"fs": 500},
    "q3": {"fs": 200, "rocksdb": 200},
    "q5": {"fs": 100, "rocksdb": 100},
    "q7": {"fs": 100, "rocksdb": 100},
    "q8": {"fs": 200, "rocksdb": 200},
    "q11": {"fs": 120, "rocksdb": 120},
}


def on_fs(options: Options, _stack: ExitStack) -> Iterator[Contestant]:
    return field("fs", options)


def on_rocksdb(options: Options, _stack: ExitStack) -> Iterator[Contestant]:
    return field("rocksdb", options)


def field(backend: str, options: Options) -> Iterator[Contestant]:
    flink = Flink(main_class="nexmark.Nexmark", backend=backend, warm_up_seconds=5, window_seconds=INTERVAL_SECONDS)
    for query in options.queries or EVENTS:
        if backend in EVENTS[query]:
            yield contestant(query, "stream-job", Product(binary="nexmark", backend=backend), options)
            yield contestant(query, "flink", flink, options)


@cache
def answer(query: str, events: int) -> Digest:
    return digest(nexmark_model.rows(query, events))


def contestant(query: str, name: str, engine: Engine, options: Options) -> Contestant:
    timed, few = options.scaled(EVENTS[query][engine.backend] * 1e6), options.evenly(CHECK_EVENTS)

    def task(events: int, output: str) -> Task:
        return Task({"query": query, "events": events, "output": output}, events)

    return Contestant(
        query,
        f"{name}/{engine.backend}",
        prepare=engine.build,
        time=lambda: engine.time(task(timed, "discard"), options),
        check=lambda: (digest_output(lambda output: engine.run(task(few, output), options)), answer(query, few)),
    )
