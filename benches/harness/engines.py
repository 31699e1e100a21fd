"""Building and starting each engine. Every run gets a checkpoint folder of its own."""

import json
import os
import secrets
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from .context import CACHE, INTERVAL_SECONDS, ROOT, TARGET, BenchError, Options, cached, fingerprint, scratch
from .inputs import Files
from .process import Command, Sample, free_addresses, measure, run

Flags = Mapping[str, str | int | Path]
WORD_COUNT: str = "word_count"
PEERS: Path = ROOT / "benches"
FLINK_SOURCES: Path = PEERS / "flink/src/main/java/peer"


@dataclass(frozen=True)
class Task:
    """What one run does. Every engine takes stream-job's flags."""

    flags: Flags
    records: int
    # How many the source yields, if records are smaller than that.
    lines: int | None = None
    # State to start from, made by the engine's `save`.
    saved: Path | None = None
    # Whether a peer may stop once its meter has a reading.
    metered: bool = False

    @staticmethod
    def reading(files: Files, output: str, flags: Flags = {}, saved: Path | None = None) -> "Task":
        return Task({"input": files.folder(), "output": output, **flags}, files.records, files.lines, saved)


def as_words(flags: Flags) -> Command:
    return [word for name, value in flags.items() for word in (f"--{name}", value)]


@dataclass(frozen=True, kw_only=True)
class Engine(ABC):
    backend: str = "fs"
    # These win over the usual settings, and over the task's flags.
    flags: Flags = field(default_factory=dict)
    processes: int = 1

    @abstractmethod
    def build(self) -> Path:
        """Quick when that is already done."""

    @abstractmethod
    def command(self, flags: Flags, task: Task, folder: Path) -> Command: ...

    def settings(self, task: Task, folder: Path, workers: int) -> Flags:
        return {
            "backend": self.backend,
            "mode": "exactly-once",
            "interval": f"{INTERVAL_SECONDS}s",
            **({"rocksdb.memory": "1gb"} if self.backend == "rocksdb" else {}),
            "workers": max(1, workers // self.processes),
            "path": folder / "checkpoints",
            **task.flags,
            **self.flags,
        }

    @contextmanager
    def ready(self, task: Task, options: Options) -> Iterator[tuple[list[Command], Path]]:
        """Yields the command of each process, and the folder to run them in."""
        with scratch() as folder:
            if task.saved:
                shutil.copytree(task.saved, folder / "checkpoints", copy_function=os.link)
            flags, hosts = self.settings(task, folder, options.workers), ",".join(free_addresses(self.processes))
            each = [{**flags, "cluster.hosts": hosts, "cluster.index": index} for index in range(self.processes)]
            yield [self.command(own, task, folder) for own in (each if self.processes > 1 else [flags])], folder

    def run(self, task: Task, options: Options) -> tuple[Sample, str]:
        """Returns what the run took, and its standard output."""
        secret = {"STREAM_JOB_CLUSTER_SECRET": secrets.token_hex(16)} if self.processes > 1 else {}
        with self.ready(task, options) as (commands, folder):
            return measure(commands, task.records, folder, secret)

    def time(self, task: Task, options: Options) -> Sample:
        return self.run(replace(task, metered=True), options)[0]

    def save(self, files: Files, options: Options) -> Path:
        """The state that the files leave."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Product(Engine):
    binary: str = WORD_COUNT

    def build(self) -> Path:
        return build_product(self.binary)

    def command(self, flags: Flags, task: Task, folder: Path) -> Command:
        return [self.build(), "--profile", "local", *as_words(flags)]

    def save(self, files: Files, options: Options) -> Path:
        def make(folder: Path) -> None:
            self.run(Task.reading(files, "discard", {"path": folder, "keep": 1}), options)

        version = f"{self.build().stat().st_mtime_ns} {options.workers}"
        return cached(TARGET / f"bench/saved/{files.name}-{files.records}-{self.backend}", version, make)


@cache
def build_product(binary: str, profile: str = "release") -> Path:
    # The tests' packages and features, and with an example their dependencies too, so that each is compiled once.
    cargo: Command = [ROOT / "scripts/dev", "cargo", "build", "--quiet", "--workspace", "--all-features"]
    own = [] if binary == WORD_COUNT else ["--bin", binary]
    run([*cargo, "--target-dir", TARGET, "--profile", profile, "--example", WORD_COUNT, *own])
    return TARGET / ("debug" if profile == "dev" else profile) / (binary if own else f"examples/{binary}")


class Metered(Engine):
    """An engine that is slow to start. It times itself, and prints the reading last."""

    def time(self, task: Task, options: Options) -> Sample:
        whole, output = self.run(replace(task, metered=True), options)
        try:
            meter = json.loads(output.splitlines()[-1])
        except (IndexError, ValueError) as error:
            raise BenchError(f"the meter gave no reading: {output[-200:]}") from error
        cpu_seconds = meter.get("cpu_seconds", whole.cpu_seconds)
        return Sample(task.records * meter["share"], meter["seconds"], cpu_seconds, whole.peak_bytes)


@dataclass(frozen=True, kw_only=True)
class Flink(Metered):
    main_class: str = "WordCount"
    heap_megabytes: int = 1024
    collector: str = "Parallel"
    warm_up_seconds: int = 4
    # A whole number of intervals, so that each run holds as many checkpoints.
    window_seconds: int = 2 * INTERVAL_SECONDS

    def build(self) -> Path:
        return build_flink()

    def command(self, flags: Flags, task: Task, folder: Path) -> Command:
        # Flink's own scripts also start with the whole heap.
        heap = f"{max(self.heap_megabytes, 512 * int(str(flags['workers'])))}m"
        jvm = [f"-XX:+Use{self.collector}GC", f"-Xms{heap}", f"-Xmx{heap}", f"-Djava.io.tmpdir={folder}"]
        own: dict[str, str | int | Path] = {"records": task.lines or task.records}
        if task.metered:
            own |= {"warm-up": self.warm_up_seconds, "window": self.window_seconds}
        if task.saved:
            own["restore"] = next((folder / "checkpoints").glob("savepoint-*"))
        return [*java(self.main_class, *jvm), *as_words({**flags, **own})]

    def save(self, files: Files, options: Options) -> Path:
        def make(folder: Path) -> None:
            self.run(Task.reading(files, "discard", {"save": folder, "interval": "1h"}), options)

        version = f"{fingerprint(PEERS / 'flink/pom.xml', FLINK_SOURCES / 'WordCount.java')} {options.workers}"
        return cached(CACHE / f"saved-by-flink/{files.name}-{files.records}-{self.backend}", version, make)


@cache
def build_flink() -> Path:
    """Returns Java's argument file, which holds what every run needs."""

    def make(folder: Path) -> None:
        shutil.copytree(PEERS / "flink", folder, dirs_exist_ok=True)
        run(["mvn", "-q", "-B", "compile", "dependency:build-classpath", "-Dmdep.outputFile=jars"], folder)
        run(["jar", "--create", "--file", "peer.jar", "-C", "target/classes", "."], folder)
        arguments = folder / "arguments"
        class_path = os.pathsep.join([str(folder / "peer.jar"), (folder / "jars").read_text()])
        arguments.write_text(f'-cp "{class_path}" -Xlog:disable -Dorg.slf4j.simpleLogger.defaultLogLevel=error\n')
        # An archive of the classes that a small job loads lets every later one start sooner.
        with scratch() as temporary:
            task = Task({"input": FLINK_SOURCES, "output": temporary / "rows"}, 0)
            flags = as_words(Flink(backend="rocksdb").settings(task, temporary, workers=2))
            training = ["-XX:ArchiveClassesAtExit=classes.jsa", f"-Djava.io.tmpdir={temporary}", "peer.WordCount"]
            run(["java", f"@{arguments}", *training, *flags], folder)
        with arguments.open("a") as file:
            file.write(f'"-XX:SharedArchiveFile={folder / "classes.jsa"}"\n')

    version = fingerprint(PEERS / "flink/pom.xml", *FLINK_SOURCES.rglob("*.java"))
    return cached(CACHE / "flink", version, make) / "arguments"


def java(main_class: str, *jvm_flags: str) -> Command:
    return ["java", f"@{build_flink()}", *jvm_flags, f"peer.{main_class}"]


class Renoir(Engine):
    def build(self) -> Path:
        source = PEERS / "renoir"
        version = fingerprint(*source.glob("Cargo.*"), *source.glob("src/*.rs"))
        cargo = ["cargo", "build", "--quiet", "--release", "--locked", "--target-dir"]
        return cached(CACHE / "renoir", version, lambda folder: run([*cargo, folder], source)) / "release/renoir-peer"

    def command(self, flags: Flags, task: Task, folder: Path) -> Command:
        return [self.build(), flags["input"], flags["output"], flags["workers"]]


@dataclass(frozen=True, kw_only=True)
class Python(Metered):
    library: str
    # The latest Python for which the library and its dependencies have wheels.
    python_version: str

    def build(self) -> Path:
        requirements = PEERS / f"python/{self.library}.txt"

        def make(folder: Path) -> None:
            create = ["micromamba", "create", "--quiet", "--yes", "--override-channels", "--channel", "conda-forge"]
            run([*create, "--prefix", folder, f"python={self.python_version}", "pip"])
            run([folder / "bin/pip", "install", "--quiet", "--only-binary", ":all:", "--requirement", requirements])

        return cached(CACHE / f"{self.library}-{self.python_version}", fingerprint(requirements), make) / "bin/python"

    def command(self, flags: Flags, task: Task, folder: Path) -> Command:
        return [self.build(), "-B", PEERS / f"python/{self.library}_word_count.py", *as_words(flags)]
