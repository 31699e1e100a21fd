"""The table of faults."""

from statistics import median

from ..common import print_table, say
from .faults import FAULTS
from .play import Blow, Outcome

#: If this many faults of a kind all go unnoticed, they are not being injected.
MOST_UNFELT: int = 15


def row(name: str, blows: list[tuple[bool, Blow]]) -> list[object]:
    in_cluster = sum(is_cluster for is_cluster, _ in blows)
    recoveries = [blow.recovery_seconds for _, blow in blows]
    felt = sum(blow.was_felt for _, blow in blows)
    return [name, len(blows) - in_cluster, in_cluster, felt, f"{median(recoveries):.1f}", f"{max(recoveries):.1f}"]


def report(outcomes: list[Outcome]) -> list[str]:
    """Prints the table, and returns all problems."""
    problems = [f"round {each.round.number}: {problem}" for each in outcomes for problem in each.problems]
    blows = [(each.round.setup.is_cluster, blow) for each in outcomes for blow in each.blows]
    if not blows:
        return problems or ["no fault was injected"]
    rows: list[list[object]] = [["fault", "one process", "cluster", "felt", "median recovery s", "longest"]]
    for fault in FAULTS:
        if own := [(is_cluster, blow) for is_cluster, blow in blows if blow.fault is fault]:
            rows.append(row(fault.name, own))
            if len(own) >= MOST_UNFELT and not any(blow.was_felt for _, blow in own):
                problems.append(f"no job noticed `{fault.name}`")
    print_table([*rows, row("all", blows)])
    between = [blow.checkpoints for _, blow in blows]
    say(f"{len(blows):,} faults, and {sum(each.aftershocks for each in outcomes):,} more kills just after one")
    say(f"{sum(between):,} checkpoints between faults: at least {min(between)} before each, median {median(between):g}")
    say(f"{sum(each.transfers for each in outcomes):,} transfers checked in {len(outcomes)} rounds")
    return problems
