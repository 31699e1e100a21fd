"""Which rounds a seed stands for. The seed fixes every choice, but not how the processes interleave."""

import math
from dataclasses import dataclass, field
from random import Random

from .faults import FAULTS, Fault
from .trial import Setup

FAULTS_PER_ROUND: int = 21
#: Each store's share of the faults. A round on a server costs more.
STORES: dict[str, int] = {"disk": 3, "s3": 2, "hdfs": 1}


@dataclass
class Round:
    number: int
    seed: str
    setup: Setup
    faults: list[Fault] = field(default_factory=list)

    def fullness(self) -> float:
        return len(self.faults) / STORES[self.setup.store]


def setup(number: int, shapes: list[bool]) -> Setup:
    """Any 24 rounds in a row have every combination."""
    backend = ["fs", "rocksdb"][number // 2 % 2]
    has_kafka = (number // 12 + (number + 1) // 2) % 2 == 0
    return Setup(list(STORES)[number % 3], backend, shapes[number % len(shapes)], has_kafka)


def plan(seed: int, faults: int, lanes: int, shapes: list[bool]) -> list[Round]:
    """`shapes` says whether rounds are of a cluster, in turn."""
    random = Random(seed)
    count = min(faults, max(lanes, math.ceil(faults / FAULTS_PER_ROUND)))
    rounds = [Round(number, f"{seed}/{number}", setup(number, shapes)) for number in range(count)]
    # One of each quick kind first, so that a short run has them all.
    for fault in [fault for fault in FAULTS if fault.is_quick][:faults]:
        if suited := [each for each in rounds if fault.suits(each.setup)]:
            min(suited, key=Round.fullness).faults.append(fault)
    is_long = faults > lanes * FAULTS_PER_ROUND
    for _ in range(faults - sum(len(each.faults) for each in rounds)):
        shortest = min(rounds, key=Round.fullness)
        choices = [fault for fault in FAULTS if fault.suits(shortest.setup) and (fault.is_quick or is_long)]
        shortest.faults += random.choices(choices, [fault.weight for fault in choices])
    for each in rounds:
        random.shuffle(each.faults)
    return rounds
