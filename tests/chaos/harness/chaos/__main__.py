"""Runs a job through real faults, and checks that it loses and repeats nothing. See docs/project-tests.md."""

import argparse
import queue
import random
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..common import TARGET, copy_program, run_script, say
from . import sandbox
from .network import Host
from .plan import Round, plan
from .play import Outcome, play
from .report import report
from .trial import MOST_PROCESSES
from .world import PROGRAM, World, install_servers

SHAPES: dict[str, list[bool]] = {"both": [False, True], "one": [False], "cluster": [True]}
#: No round begins after this many have failed.
MOST_FAILURES: int = 5


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/chaos", description=__doc__)
    parser.add_argument("--faults", type=positive, default=100, help="how many to inject (default 100)")
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 30), help="fixes the input and the faults")
    parser.add_argument("--round", type=int, help="play only this round of the seed")
    parser.add_argument("--lanes", type=positive, default=4, help="rounds that run side by side (default 4)")
    parser.add_argument("--processes", choices=SHAPES, default="both", help="which kind of job to run")
    parser.add_argument("--program", type=Path, help="a build of the job `bank`, instead of making one")
    parser.add_argument("--logs", type=Path, default=TARGET / "chaos", help="where the logs of failed rounds stay")
    parser.add_argument("--keep-logs", action="store_true", help="also keep those of rounds that pass")
    parser.add_argument("job", nargs="*", metavar="-- FLAG", help="more flags for the job")
    return parser.parse_args()


def play_all(arguments: argparse.Namespace, scratch: Path) -> int:
    began = time.monotonic()
    rounds = plan(arguments.seed, arguments.faults, arguments.lanes, SHAPES[arguments.processes])
    rounds = [each for each in rounds if arguments.round in (None, each.number)]
    logs = arguments.logs / f"seed-{arguments.seed}-{time.strftime('%Y%m%d-%H%M%S')}"
    logs.mkdir(parents=True)
    say(f"seed {arguments.seed}: {sum(len(each.faults) for each in rounds)} faults in {len(rounds)} rounds")
    world = World(scratch, logs, arguments.job)
    lanes: queue.Queue[list[Host]] = queue.Queue()
    for lane in range(arguments.lanes):
        lanes.put([Host(lane * 2 * MOST_PROCESSES + number, scratch) for number in range(2 * MOST_PROCESSES)])
    outcomes: list[Outcome] = []

    def take_turn(each: Round) -> None:
        if sum(bool(outcome.problems) for outcome in outcomes) >= MOST_FAILURES:
            return
        hosts = lanes.get()
        try:
            outcome = play(world, hosts, each)
        except Exception:
            outcome = Outcome(each, problems=[f"the script itself failed:\n{traceback.format_exc()}"])
        lanes.put(hosts)
        outcomes.append(outcome)
        verdict = f"FAILED: {outcome.problems[0]}" if outcome.problems else "passed"
        what = f"round {each.number} ({each.setup}), {len(outcome.blows)} faults"
        say(f"{time.monotonic() - began:5.0f} s  {what}: {verdict}")
        if not (outcome.problems or arguments.keep_logs):
            (logs / f"round-{each.number}.log").unlink()

    with ThreadPoolExecutor(arguments.lanes) as pool:
        list(pool.map(take_turn, rounds))
    problems = report(outcomes)
    say("\n".join(f"FAILED: {problem}" for problem in problems) or "passed: nothing lost, repeated or hung")
    if any(logs.iterdir()):
        say(f"The logs of seed {arguments.seed} are in {logs}")
    else:
        logs.rmdir()
    return 1 if problems else 0


def main() -> int:
    arguments = parse_arguments()
    if scratch := sandbox.enter():
        return play_all(arguments, scratch)
    launcher = sandbox.launcher()
    with tempfile.TemporaryDirectory(prefix="stream-job-chaos-") as folder:
        copy_program(PROGRAM, arguments.program, Path(folder))
        install_servers()
        return sandbox.run_inside(launcher, Path(folder))


run_script("scripts/chaos", main)
