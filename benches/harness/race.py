"""Checking and timing the contestants of a suite."""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Protocol, TypeVar

from . import report
from .context import BenchError, Options, log
from .digest import Digest, digest, digest_output
from .engines import Engine, Task
from .inputs import Files
from .process import Sample
from .results import Measurement, Results

SomeFiles = TypeVar("SomeFiles", bound=Files)


class Suite(Protocol):
    def prepare(self, options: Options) -> None:
        """Builds the contestants and generates the inputs; quick when that is already done."""

    def run(self, options: Options, results: Results) -> None:
        """Prints the figures, and adds them to the results."""


@dataclass(frozen=True)
class Contestant:
    work: str
    # The engine, and after a slash what sets this run of it apart.
    name: str
    prepare: Callable[[], object]
    time: Callable[[], Sample]
    # Gives what it found, and what is right. Without it, `time` checks its own result.
    check: Callable[[], tuple[Digest, Digest]] | None = None


def on_files(
    work: str,
    name: str,
    engine: Engine,
    files: SomeFiles,
    options: Options,
    rows: Callable[[SomeFiles], Iterable[str]] = Files.running_counts,
    output: str = "discard",
) -> Contestant:
    """A contestant that is timed on the files, and checked on a few like them."""
    small = files.small(options)
    return Contestant(
        work,
        name,
        prepare=lambda: (engine.build(), files.folder(), small.folder()),
        time=lambda: engine.time(Task.reading(files, output), options),
        check=lambda: (digest_output(lambda to: engine.run(Task.reading(small, to), options)), digest(rows(small))),
    )


@dataclass(frozen=True)
class Race:
    # What the contestants share, such as a server, goes on the stack when the first of them needs it.
    field: Callable[[Options, ExitStack], Iterable[Contestant]]

    def wanted(self, options: Options, stack: ExitStack) -> list[Contestant]:
        return [contestant for contestant in self.field(options, stack) if options.wants(contestant.name)]

    def prepare(self, options: Options) -> None:
        with ExitStack() as stack:
            for contestant in self.wanted(options, stack):
                contestant.prepare()
        # Or the first checkpoints would wait for new inputs to reach the disk.
        if options.scale >= 1:
            os.sync()

    def run(self, options: Options, results: Results) -> None:
        """A contestant that fails loses its earlier figures, and the others go on."""
        with ExitStack() as stack:
            field = {f"{entry.work}: {entry.name}": entry for entry in self.wanted(options, stack)}
            samples: dict[str, list[Sample]] = {key: [] for key in field}
            # In turns, so that a slow spell of the machine falls on everyone.
            for turn in range(options.runs):
                for key in list(samples):
                    try:
                        if turn == 0 and options.check:
                            check(key, field[key])
                        samples[key].append(field[key].time())
                    except BenchError as error:
                        log(f"{key}: error: {error}")
                        del samples[key]
                        results.forget(key)
                        continue
                    checked = options.check or field[key].check is None
                    results.add(key, Measurement(samples[key], options.scale, options.workers, checked))
                    log(f"{key}: run {turn + 1}: {report.in_brief(samples[key][-1])}")
        report.show({key: results.measurements[key] for key in samples})
        if failed := [key for key in field if key not in samples]:
            raise BenchError(f"no figures for {'; '.join(failed)}")


def check(key: str, contestant: Contestant) -> None:
    if contestant.check:
        found, expected = contestant.check()
        if expected.rows == 0:
            raise BenchError("there are no rows at this --scale, so there is nothing to compare")
        if found != expected:
            raise BenchError(f"it gave {found}, but the right result is {expected}")
        log(f"{key}: gave the right {found.rows:,} rows")
