"""Plays one round."""

import signal
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from random import Random

from ..common import Failure
from .faults import Fault
from .network import Host
from .plan import Round
from .trial import INTERVAL_SECONDS, MOST_PROCESSES, Trial
from .world import World

AFTERSHOCK_CHANCE: float = 0.2


@dataclass(frozen=True)
class Blow:
    """A fault that the job has come through."""

    fault: Fault
    #: Whether the job logged a warning or an error, a process ended, or checkpoints stalled.
    was_felt: bool
    #: Those committed between the fault before and this one.
    checkpoints: int
    #: From the fault's end until the job had made progress again.
    recovery_seconds: float


@dataclass
class Outcome:
    round: Round
    blows: list[Blow] = field(default_factory=list)
    #: Kills within half a second of a fault, which do not count as faults.
    aftershocks: int = 0
    transfers: int = 0
    problems: list[str] = field(default_factory=list)


def play(world: World, hosts: list[Host], plan: Round) -> Outcome:
    outcome = Outcome(plan)
    with ExitStack() as stack:
        trial = Trial(world, hosts, f"round-{plan.number}", plan.setup, plan.seed, stack)
        try:
            trial.start_copy(*((MOST_PROCESSES, 1) if plan.setup.is_cluster else (1, 2)), plan.setup.backend)
            trial.await_progress()
            for number, fault in enumerate(plan.faults):
                strike(trial, fault, Random(f"{plan.seed}/{number}"), outcome)
            outcome.transfers = trial.finish()
        except Failure as failure:
            trial.journal.problem(str(failure))
        if trial.journal.problems:
            trial.keep_evidence()
    outcome.problems = trial.journal.problems
    return outcome


def strike(trial: Trial, fault: Fault, random: Random, outcome: Outcome) -> None:
    journal = trial.journal
    # Progress is seen just after a checkpoint, and faults must come at any point between two.
    delay = random.uniform(0, INTERVAL_SECONDS)
    time.sleep(delay)
    while not trial.is_working():
        trial.await_progress()
        time.sleep(delay)

    journal.note(f"FAULT: {fault.name}")
    checkpoints, upsets = journal.checkpoints, journal.upsets
    fault.inject(trial, random)
    ended = time.monotonic()
    has_stalled = ended - journal.committed_at > 2 * INTERVAL_SECONDS
    journal.note("the fault is over")
    journal.checkpoints = 0

    has_aftershock = random.random() < AFTERSHOCK_CHANCE
    if has_aftershock:
        time.sleep(random.uniform(0.1, 0.5))
    else:
        trial.await_progress()
    was_felt = has_stalled or journal.upsets > upsets
    if has_aftershock:
        random.choice(trial.processes).send(signal.SIGKILL)
        outcome.aftershocks += 1
        trial.await_progress()
    outcome.blows.append(Blow(fault, was_felt, checkpoints, time.monotonic() - ended))
