"""Runs stream-job and its peers side by side, checks their results, and compares their figures with the targets."""

import argparse
import os
import signal
import sys
import time
import traceback
from pathlib import Path

from . import chart, targets
from .context import CACHE, ROOT, TARGET, BenchError, Options, log
from .race import Race, Suite
from .results import Results
from .suites import cliffs, json_files, kafka, latency, many_keys, nexmark, python, restart, word_count
from .suites.compile_time import CompileTime
from .suites.operations import Operations
from .suites.requests import Requests

# The suites that the table needs.
USUAL: dict[str, Suite] = {
    "word-count": Race(word_count.hot_keys),
    "long-keys": Race(word_count.long_keys),
    "many-keys": Race(many_keys.field),
    "json": Race(json_files.field),
    "kafka": Race(kafka.field),
    "nexmark": Race(nexmark.on_fs),
    "nexmark-rocksdb": Race(nexmark.on_rocksdb),
    "python": Race(python.field),
    "latency": Race(latency.field),
    "restart": Race(restart.field),
    "cliffs": Race(cliffs.field),
}
SUITES: dict[str, Suite] = {**USUAL, "operations": Operations(), "requests": Requests(), "compile": CompileTime()}
STEPS: tuple[str, ...] = ("prepare", "table")


def parse_arguments() -> argparse.Namespace:
    usage = "%(prog)s [prepare] [SUITE...] [OPTION...]\n       %(prog)s table [--json FILE] [--chart FILE]"
    parser = argparse.ArgumentParser(prog="scripts/bench", usage=usage, description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: up to cliffs)")
    parser.add_argument("--runs", type=int, default=3, help="timed runs of each contestant (default: 3)")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the size of every input")
    parser.add_argument("--workers", type=int, default=os.cpu_count(), help="for every engine (default: all cores)")
    parser.add_argument("--only", type=names, default=(), metavar="NAME,...", help="such as flink or stream-job/fs")
    parser.add_argument("--queries", type=names, default=(), metavar="q1,...", help="which Nexmark queries")
    parser.add_argument("--no-check", action="store_true", help="do not compare results")
    parser.add_argument("--json", type=Path, default=TARGET / "bench/results.json", help="default: %(default)s")
    parser.add_argument("--chart", type=Path, default=ROOT / "docs/images/speed.svg", help="default: %(default)s")
    arguments = parser.parse_intermixed_args()
    arguments.step = arguments.suites.pop(0) if arguments.suites and arguments.suites[0] in STEPS else None
    contestants = sorted({name for of in targets.contestants() for name in (of, of.partition("/")[0])})
    for given, known in (arguments.suites, SUITES), (arguments.only, contestants), (arguments.queries, nexmark.EVENTS):
        for name in given:
            if name not in known:
                parser.error(f"unknown name {name!r}; choose from {', '.join(known)}")
    if min(arguments.runs, arguments.scale, arguments.workers) <= 0:
        parser.error("--runs, --scale and --workers must be above zero")
    return arguments


def names(text: str) -> tuple[str, ...]:
    return tuple(text.split(","))


def main() -> int:
    arguments = parse_arguments()
    results = Results(arguments.json)
    if arguments.step == "table":
        targets.show(results)
        arguments.chart.write_text(chart.draw(targets.leads_over_flink(results)))
        return 0
    options = Options(
        arguments.runs, arguments.scale, arguments.workers, arguments.only, arguments.queries, not arguments.no_check
    )
    # Unwinds, so that running engines and the broker are stopped.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    failed: list[str] = []
    for name in arguments.suites or USUAL:
        try:
            log(f"{name}: preparing")
            SUITES[name].prepare(options)
            if arguments.step != "prepare":
                start = time.monotonic()
                SUITES[name].run(options, results)
                log(f"{name}: took {time.monotonic() - start:.0f} s; the figures are in {results.file}")
        except Exception as error:  # Whatever it is, the other suites can still run.
            log(f"{name}: error: {error if isinstance(error, BenchError) else traceback.format_exc()}")
            failed.append(name)
    if failed:
        log(f"failed: {', '.join(failed)}")
    return int(bool(failed))


if __name__ == "__main__":
    CACHE.mkdir(parents=True, exist_ok=True)
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(f"error: {error}")
