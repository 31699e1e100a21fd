"""A job under test: its input, outputs, disks and processes, from its first start to the check of what it wrote."""

import shutil
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import TypeVar

from ..common import Failure, flags
from ..folders import Folder
from . import disk, model
from .feed import PARTITIONS, Feed
from .journal import LOG_FILTER, Journal
from .network import Host
from .outages import Outages
from .processes import Launch, Process
from .world import World

T = TypeVar("T")

#: A job has hung if it does not do what is due for this long while nothing is wrong.
PATIENCE_SECONDS: int = 120
#: For this long after an outage, a request that it broke may still fail a job that is stopping.
AFTERMATH_SECONDS: int = 20
INTERVAL_SECONDS: float = 0.3
MOST_PROCESSES: int = 3
SETTINGS: dict[str, object] = {
    "profile": "prod",
    "interval": f"{INTERVAL_SECONDS * 1000:.0f}ms",
    "tolerable_failures": 4,
    "restart": 'exponential_delay(initial = "50ms", max = "500ms", reset_after = "2s")',
    "status.listen": "off",
}
CLUSTER_TIMEOUT: str = "1500ms"
DISK_SIZE: str = "64m"


@dataclass(frozen=True)
class Setup:
    #: `disk`, `s3` or `hdfs`, for checkpoints and output files.
    store: str
    backend: str
    is_cluster: bool
    #: Without Kafka, transfers come from a growing file, and the ledger is discarded.
    has_kafka: bool

    def __str__(self) -> str:
        shape = "cluster" if self.is_cluster else "one process"
        return f"{shape}, {self.backend} on {self.store}, {'Kafka and files' if self.has_kafka else 'files'}"

    def needs(self, server: str) -> bool:
        return server == self.store or server == "kafka" and self.has_kafka


class Trial:
    def __init__(self, world: World, hosts: list[Host], name: str, setup: Setup, seed: str, stack: ExitStack) -> None:
        """`hosts` has room for two copies. `stack` takes what must be undone."""
        self.world, self.name, self.setup = world, name, setup
        self._all_hosts, self._stack = hosts, stack
        self.journal: Journal = stack.enter_context(closing(Journal(world.logs / f"{name}.log")))
        #: Those of this trial's own disks and links.
        self.outages: Outages = Outages()
        folder = world.scratch / name
        self.disk: Path = stack.enter_context(disk.mounted(folder / "disk", DISK_SIZE))
        # On the checkpoints' own file system, working files are linked instead of copied.
        is_shared = Random(seed).random() < 0.3
        self.work: Path = self.disk if is_shared else stack.enter_context(disk.mounted(folder / "work", DISK_SIZE))
        self._checkpoints, self._archive, self._statements = (
            world.folder(setup.store, self.disk, f"{name}-{part}") for part in ("checkpoints", "archive", "statements")
        )
        if setup.has_kafka:
            with world.outages["kafka"].held_off():
                world.topics.create(name, PARTITIONS)
                world.topics.create(f"{name}-transfers", PARTITIONS)
        target = f"{name}-transfers" if setup.has_kafka else folder / "transfers.csv"
        self._feed: Feed = stack.enter_context(closing(Feed(world.topics, target, Random(seed))))
        self.processes: list[Process] = []
        self.hosts: list[Host] = []

    def start_copy(self, processes: int, workers: int, backend: str) -> list[Process]:
        """Starts a copy on the hosts that the last one did not use. Returns the last one's processes, retired."""
        older = self.retire()
        self.journal.current_copy += 1
        copy = self.journal.current_copy
        self.journal.note(f"copy {copy} starts: {processes} x {workers} workers, {backend}")
        self.hosts = self._all_hosts[copy % 2 * MOST_PROCESSES :][:processes]
        settings = SETTINGS | {"name": self.name, "workers": workers, "backend": backend}
        settings |= {"path": self._checkpoints.url, "archive": self._archive.url, "statements": self._statements.url}
        settings["ledger"] = self.world.topics.url(self.name) if self.setup.has_kafka else "discard"
        # Short enough that faults make checkpoints time out, and that the longer ones fail the job.
        settings["timeout"] = "2s" if self.setup.store == "disk" else "6s"
        # Checkpoints that overlap would soon keep a server on the same machine busy all the time.
        if self.setup.store != "disk" and copy % 4 != 0:
            settings["min_pause"] = settings["interval"]
        environment = self.world.variables | {"TMPDIR": str(self.work), "RUST_LOG": LOG_FILTER}
        environment |= {"PATH": "/usr/bin:/bin", "HADOOP_USER_NAME": "bank"}
        if processes > 1:
            addresses = ",".join(f"{host.address}:2101" for host in self.hosts)
            settings |= {"cluster.hosts": addresses, "cluster.timeout": CLUSTER_TIMEOUT}
            environment["STREAM_JOB_CLUSTER_SECRET"] = "a secret made up for this run"
        self.processes = []
        for index, host in enumerate(self.hosts):
            own = flags(settings | ({"cluster.index": index} if processes > 1 else {}))
            launch = Launch(copy, index, [*host.enter, *self.world.command, *own, *self._feed.arguments], environment)
            process = Process(launch, self.journal, self.had_outage_since)
            self.processes.append(self._stack.enter_context(closing(process)))
        return older

    def retire(self) -> list[Process]:
        for process in self.processes:
            process.retire()
        return self.processes

    def had_outage_since(self, moment: float) -> bool:
        shared = [outages for name, outages in self.world.outages.items() if self.setup.needs(name)]
        return any(outages.any_since(moment) for outages in [self.outages, *shared])

    def wait_until(self, what: str, is_done: Callable[[], bool], pause: float = 0.1) -> None:
        """The time in which other rounds keep a server down does not count."""
        since = time.monotonic()
        while not is_done():
            if self.journal.problems:
                raise Failure("the round was given up")
            if self.had_outage_since(since):
                since = time.monotonic()
            if time.monotonic() > since + PATIENCE_SECONDS:
                raise Failure(f"hung: waited {PATIENCE_SECONDS} s for {what}")
            time.sleep(pause)

    def await_progress(self) -> None:
        """Waits until records that are new to the job have passed all its operators, and a checkpoint has followed."""
        began = time.monotonic()
        self.wait_until("the job to make progress", lambda: self.journal.progressed_at > began, 0.03)

    def is_working(self) -> bool:
        """Whether every process has been part of the latest progress, with nothing wrong since."""
        at = self.journal.progressed_at
        return not self.had_outage_since(at) and all(p.is_running() and p.started_at < at for p in self.processes)

    def await_exit(self, processes: list[Process], codes: set[int]) -> None:
        for process in processes:
            who = f"process {process.launch.index} of copy {process.launch.copy}"
            self.wait_until(f"{who} to exit", lambda: process.exit_code(0.1) is not None, 0)
            if (code := process.exit_code(0)) not in codes:
                raise Failure(f"{who} exited with {code} instead of {min(codes)}")

    def stop(self, index: int) -> None:
        """Signals one process, which must end them all."""
        began = time.monotonic() - AFTERMATH_SECONDS
        self.retire()[index].send(signal.SIGTERM)
        self.await_exit(self.processes, {0, 1})
        if not self.had_outage_since(began):
            self.await_exit(self.processes, {0})

    def finish(self) -> int:
        """Lets the running processes publish everything, checks it, and returns the number of transfers."""
        self.journal.note("the input ends")
        self._feed.finish()
        books = model.books(self._feed.transfers)
        try:
            self._await_output(books)
            self.stop(0)
        except Failure as failure:
            self.journal.problem(str(failure))
        outputs = [
            ("the archive files", self._read(self.setup.store, self._archive.lines), books.entries, True),
            ("the statement files", self._read(self.setup.store, self._statements.lines), books.statements, False),
        ]
        if self.setup.has_kafka:
            outputs.append(("the Kafka ledger", self._ledger(), books.entries, True))
        for output in outputs:
            for problem in model.check(*output):
                self.journal.problem(problem)
        return len(self._feed.transfers)

    def keep_evidence(self) -> None:
        for process in self.processes:
            process.close()
        working_files = shutil.ignore_patterns("stream-job-work-*")
        shutil.copytree(self.disk, self.journal.path.with_suffix(""), ignore=working_files)

    def _await_output(self, books: model.Books) -> None:
        def has(folder: Folder, rows: list[str]) -> bool:
            return sum(self._read(self.setup.store, folder.published).values()) >= sum(len(row) + 1 for row in rows)

        # Sizes alone would be reached too soon by a job that repeats rows.
        last_period = max(int(row.split(",")[1]) for row in books.statements)
        self.wait_until("the last window to close", lambda: self.journal.newest_period >= last_period)
        self.wait_until("all statements", lambda: has(self._statements, books.statements), 0.5)
        self.wait_until("the whole archive", lambda: has(self._archive, books.entries), 0.5)
        if self.setup.has_kafka:
            self.wait_until("the whole ledger", lambda: len(self._ledger()) >= len(books.entries), 0.5)

    def _ledger(self) -> list[str]:
        return self._read("kafka", lambda: self.world.topics.read(self.name))

    def _read(self, server: str, read: Callable[[], T]) -> T:
        """Keeps other rounds from restarting the server meanwhile."""
        if server not in self.world.outages:
            return read()
        with self.world.outages[server].held_off():
            return read()
