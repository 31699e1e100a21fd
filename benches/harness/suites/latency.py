"""How late records reach the sink at half of Flink's top rate, at least once, with ten million keys in memory."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from itertools import accumulate

from ..context import INTERVAL_SECONDS, BenchError, Options, log
from ..digest import Digest, digest, digest_output
from ..engines import Engine, Flags, Flink, Product, Task
from ..process import Sample
from ..race import Contestant
from .many_keys import CHECK_KEYS, KEYS

WARM_UP_SECONDS: int = 4
WINDOW_SECONDS: int = 3 * INTERVAL_SECONDS
PERCENTILES: tuple[float, ...] = (50, 99, 99.9)
UNLIMITED: int = 10**12
MODE: Flags = {"mode": "at-least-once"}
# G1 is Flink's default, and pauses for less time than the parallel collector.
FLINK: Flink = Flink(main_class="latency.Latency", flags=MODE, collector="G1", heap_megabytes=2560)
PRODUCT: Product = Product(binary="workloads", flags={"work": "latency", **MODE})


def task(keys: int, rate: int, unmeasured: int, measured: int, output: str = "discard") -> Task:
    """Each key once, and then the paced records."""
    events = keys + unmeasured + measured
    return Task(
        {"keys": keys, "rate": rate, "unmeasured": keys + unmeasured, "events": events, "output": output}, events
    )


def field(options: Options, _stack: ExitStack) -> Iterator[Contestant]:
    keys, time_scale = options.scaled(KEYS), min(1, options.scale)

    @cache
    def half_of_top_rate() -> int:
        top = FLINK.time(task(keys, UNLIMITED, options.scaled(100 * KEYS), 0), options)
        log(f"latency: Flink's top rate is {top.records / top.seconds:,.0f} records a second")
        return round(top.records / top.seconds / 2)

    def contestant(name: str, engine: Engine) -> Contestant:
        def time() -> Sample:
            rate = half_of_top_rate()
            warm_up, measured = (round(rate * seconds * time_scale) for seconds in (WARM_UP_SECONDS, WINDOW_SECONDS))
            whole, output = engine.run(task(keys, rate, warm_up, measured), options)
            return replace(whole, records=measured, seconds=measured / rate, latency=percentiles(output, measured))

        def check() -> tuple[Digest, Digest]:
            found = digest_output(lambda to: engine.run(task(CHECK_KEYS, 10**6, 0, 9 * CHECK_KEYS, to), options))
            return found, digest(running_counts(CHECK_KEYS, 10 * CHECK_KEYS))

        return Contestant("latency", name, lambda: (engine.build(), FLINK.build()), time, check)

    yield contestant("stream-job/fs", PRODUCT)
    yield contestant("flink/fs", FLINK)


def running_counts(keys: int, events: int) -> Iterator[str]:
    totals = Counter(n if n < keys else (n * 0x9E3779B97F4A7C15 % 2**64 >> 33) % keys for n in range(events))
    return (f"{key},{count + 1}" for key, total in totals.items() for count in range(total))


def percentiles(output: str, rows: int) -> dict[str, float]:
    """Reads the sinks' lines of `late MICROSECONDS ROWS`."""
    buckets = sorted(
        [int(word) for word in line.split()[1:]] for line in output.splitlines() if line.startswith("late ")
    )
    so_far = list(accumulate(count for _, count in buckets))
    if so_far[-1:] != [rows]:
        raise BenchError(f"the sinks measured {sum(so_far[-1:])} rows of {rows}")
    return {
        str(percent): next(micros for (micros, _), seen in zip(buckets, so_far) if seen * 100 >= rows * percent) / 1e6
        for percent in PERCENTILES
    }
