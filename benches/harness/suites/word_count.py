"""The word count on 100,000 keys, from files."""

from collections.abc import Iterator
from contextlib import ExitStack

from ..context import Options
from ..engines import Engine, Flink, Product, Renoir
from ..inputs import Words
from ..race import Contestant, on_files

# Each contestant, and how many millions of words it is given.
HOT_KEYS: dict[str, tuple[Engine, float]] = {
    "stream-job/fs": (Product(), 200),
    "stream-job/rare-checkpoints": (Product(flags={"interval": "10min"}), 200),
    "flink/fs": (Flink(), 200),
    "renoir": (Renoir(), 25),
    "stream-job/rocksdb": (Product(backend="rocksdb"), 150),
    "flink/rocksdb": (Flink(backend="rocksdb"), 150),
    "stream-job/string": (Product(binary="workloads", flags={"work": "strings"}), 100),
    "stream-job/one-worker": (Product(flags={"workers": 1}), 100),
    "stream-job/two-processes": (Product(processes=2), 100),
}
LONG_KEYS: dict[str, tuple[Engine, float]] = {
    "stream-job/fs": (Product(), 60),
    "flink/fs": (Flink(), 60),
    "renoir": (Renoir(), 15),
}


def hot_keys(options: Options, _stack: ExitStack) -> Iterator[Contestant]:
    for name, (engine, millions) in HOT_KEYS.items():
        yield on_files("hot keys", name, engine, Words().about(millions * 1e6, options), options)


def long_keys(options: Options, _stack: ExitStack) -> Iterator[Contestant]:
    for name, (engine, millions) in LONG_KEYS.items():
        yield on_files("long keys", name, engine, Words(letters=(40, 52)).about(millions * 1e6, options), options)
