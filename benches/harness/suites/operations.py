"""What metrics cost, and how long each command takes on small and on large state."""

import random
import shlex
import statistics
import threading
import urllib.request
from pathlib import Path

from .. import report
from ..context import BenchError, Options, log, scratch
from ..engines import Product, Task
from ..inputs import Words
from ..process import free_addresses, measure
from ..results import Results

WORDS: int = 100_000_000
SCRAPE_SECONDS: float = 1.0
KEY_BYTES: int = 200
SIZES: dict[str, int] = {"1 MB": 5_000, "1 GB": 5_000_000}
COMMANDS: tuple[str, ...] = (
    "check",
    "checkpoints",
    "checkpoints --verify",
    "state --key none",
    "state",
    "savepoint saved",
    "restore saved",
    "",
    "reset --delete",
)


class Operations:
    def prepare(self, options: Options) -> None:
        Product().build()
        Words().about(WORDS, options).folder()

    def run(self, options: Options, results: Results) -> None:
        pairs = [(count(options, False), count(options, True)) for _ in range(options.runs)]
        off, on = (statistics.median(side) for side in zip(*pairs))
        row = [f"{off / 1e6:.2f}M", f"{on / 1e6:.2f}M", f"{1 - on / off:.1%}"]
        report.table(["Words/s, status off", "Scraped every second", "Cost"], [row])

        times: dict[str, list[float]] = {}
        for size, keys in SIZES.items():
            with scratch() as folder:
                write_keys(folder / "words", round(keys * options.scale))
                for backend in filter(lambda backend: options.wants(f"stream-job/{backend}"), ("fs", "rocksdb")):
                    log(f"commands: {size} on {backend}")
                    times[f"{size}, {backend}"] = time_commands(folder / "words", backend, options)
        names = [command or "(a run with no new input)" for command in COMMANDS]
        report.table(
            ["Command", *times], [[name, *(f"{s:.2f} s" for s in row)] for name, *row in zip(names, *times.values())]
        )
        commands = {name: dict(zip(names, row)) for name, row in times.items()}
        results.add_other("operations", {"metrics": {"off_and_on": pairs}, "commands": commands})


def count(options: Options, watched: bool) -> float:
    """Words a second, with the status server off or being scraped."""
    [address] = free_addresses(1)
    words, done, scrapes = Words().about(WORDS, options), threading.Event(), [0]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def scrape() -> None:
        while watched and not done.wait(SCRAPE_SECONDS):
            try:
                scrapes[0] += bool(direct.open(f"http://{address}/metrics", timeout=5).read())
            except OSError:
                continue  # The job has not started yet, or has just ended.

    scraper = threading.Thread(target=scrape)
    scraper.start()
    try:
        sample = Product().time(
            Task.reading(words, "discard", {"status.listen": address if watched else "off"}), options
        )
    finally:
        done.set()
        scraper.join()
    if watched and not scrapes[0]:
        raise BenchError("the job's metrics were never read; raise --scale")
    return sample.records / sample.seconds


def write_keys(file: Path, keys: int) -> None:
    source = random.Random(1)
    with file.open("w") as out:
        out.writelines(source.randbytes(KEY_BYTES // 2).hex() + "\n" for _ in range(keys))


def time_commands(words: Path, backend: str, options: Options) -> list[float]:
    task = Task({"input": words, "output": "discard"}, 0)
    with Product(backend=backend).ready(task, options) as ([[binary, *flags]], folder):

        def seconds(command: str) -> float:
            line = shlex.join(map(str, [binary, *command.split(), *flags]))
            return measure([["sh", "-c", f"exec {line} >/dev/null"]], 0, folder)[0].seconds

        seconds("")
        return [seconds(command) for command in COMMANDS]
