"""The faults. Each begins on a job that is making progress, and is over when its function returns."""

import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from . import disk, network
from .processes import Process
from .trial import MOST_PROCESSES, Setup, Trial

REPLACED: int = 3
#: Longer than a store's client waits for an answer.
LONG_SECONDS: int = 35


@dataclass(frozen=True)
class Fault:
    name: str
    weight: float
    inject: Callable[[Trial, Random], None]
    suits: Callable[[Setup], bool] = lambda _setup: True
    #: Whether even a short run has it.
    is_quick: bool = True


def duration(random: Random) -> float:
    """Some are shorter than the checkpoint and cluster timeouts, and some longer."""
    return random.uniform(0.4, 1.2) if random.random() < 0.6 else random.uniform(1.6, 3.2)


def start_reshaped(trial: Trial, random: Random) -> list[Process]:
    """Starts a copy with any number of workers, and now and then on the other backend."""
    processes = random.choice([2, MOST_PROCESSES, MOST_PROCESSES]) if trial.setup.is_cluster else 1
    workers = random.randint(1, 2 if trial.setup.is_cluster else 3)
    return trial.start_copy(processes, workers, random.choice([trial.setup.backend] * 4 + ["fs", "rocksdb"]))


def send_all(processes: list[Process], number: signal.Signals) -> None:
    for process in processes:
        process.send(number)


def kill_first(trial: Trial, _random: Random) -> None:
    trial.processes[0].send(signal.SIGKILL)


def kill_another(trial: Trial, random: Random) -> None:
    random.choice(trial.processes[1:]).send(signal.SIGKILL)


def kill_all(trial: Trial, _random: Random) -> None:
    send_all(trial.processes, signal.SIGKILL)


def pause(trial: Trial, random: Random) -> None:
    process = random.choice(trial.processes)
    process.send(signal.SIGSTOP)
    time.sleep(duration(random))
    process.send(signal.SIGCONT)


def stop_and_reshape(trial: Trial, random: Random) -> None:
    trial.stop(random.randrange(len(trial.processes)))
    start_reshaped(trial, random)


def second_copy(trial: Trial, random: Random) -> None:
    trial.await_exit(start_reshaped(trial, random), {REPLACED})


def replace_paused(trial: Trial, random: Random) -> None:
    send_all(trial.processes, signal.SIGSTOP)
    older = start_reshaped(trial, random)
    if random.random() < 0.5:
        trial.await_progress()
    else:
        time.sleep(random.uniform(0, 0.5))
    send_all(older, signal.SIGCONT)
    trial.await_exit(older, {REPLACED})


def replace_cut_off(trial: Trial, random: Random) -> None:
    """What the older copy had sent reaches the servers after the newer one has taken over."""
    with network.cut(network.to_servers(trial.hosts)):
        time.sleep(random.uniform(0.3, 0.6))
        older = start_reshaped(trial, random)
        trial.await_progress()
    trial.await_exit(older, {REPLACED})


def fill_disk(trial: Trial, random: Random) -> None:
    with trial.outages.during():
        disk.keep_full(trial.disk, duration(random))


def fill_work(trial: Trial, random: Random) -> None:
    with trial.outages.during():
        disk.keep_full(trial.work, duration(random))


def hold_cut(trial: Trial, ways: list[list[tuple[str, str]]], seconds: float, random: Random) -> None:
    """Cuts one of two ways, or both. A request whose answer is dropped has still taken effect."""
    directions = random.choice([*ways, ways[0] + ways[1]])
    trial.journal.note(f"dropping {directions} for {seconds:.1f} s")
    with trial.outages.during(), network.cut(directions):
        time.sleep(seconds)


def cut_from_servers(trial: Trial, random: Random, seconds: float | None = None) -> None:
    hosts = [random.choice(trial.hosts)]
    hold_cut(trial, [network.to_servers(hosts), network.from_servers(hosts)], seconds or duration(random), random)


def cut_for_long(trial: Trial, random: Random) -> None:
    cut_from_servers(trial, random, LONG_SECONDS)


def cut_between(trial: Trial, random: Random) -> None:
    one, *others = random.sample(trial.hosts, random.randint(2, len(trial.hosts)))
    outward = [(one.address, other.address) for other in others]
    hold_cut(trial, [outward, [(receiver, sender) for sender, receiver in outward]], duration(random), random)


def restart_of(title: str, server: str, weight: float, is_quick: bool = True) -> Fault:
    def restart(trial: Trial, random: Random) -> None:
        """The other rounds suffer it too, uncounted."""
        with trial.world.outages[server].during():
            trial.world.servers[server].stop(random.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
            trial.world.servers[server].start()

    return Fault(f"restart of {title}", weight, restart, lambda setup: setup.needs(server), is_quick)


def has_servers(setup: Setup) -> bool:
    return setup.has_kafka or setup.store != "disk"


def in_cluster(setup: Setup) -> bool:
    return setup.is_cluster


FAULTS: list[Fault] = [
    Fault("kill -9 of process 0", 16, kill_first),
    Fault("kill -9 of another process", 16, kill_another, in_cluster),
    Fault("kill -9 of all processes", 5, kill_all, in_cluster),
    Fault("SIGSTOP, then SIGCONT", 9, pause),
    Fault("SIGTERM, then another shape", 5, stop_and_reshape),
    Fault("a second copy", 9, second_copy),
    Fault("a second copy, the first paused", 7, replace_paused),
    Fault("a second copy, the first cut off", 5, replace_cut_off, has_servers),
    Fault("full checkpoint and output disk", 20, fill_disk, lambda setup: setup.store == "disk"),
    Fault("full working folder", 8, fill_work),
    Fault("partition from the servers", 11, cut_from_servers, has_servers),
    Fault("partition between processes", 18, cut_between, in_cluster),
    Fault(f"partition from the servers for {LONG_SECONDS} s", 1, cut_for_long, has_servers, is_quick=False),
    restart_of("Kafka", "kafka", 4),
    restart_of("MinIO", "s3", 3),
    restart_of("HDFS", "hdfs", 1.2, is_quick=False),
]
