"""Checks that a job's memory, disk and time stay in bounds. docs/project-tests.md describes each check."""

import argparse
import tempfile
from pathlib import Path

from ..common import TARGET, copy_program, run_script, say
from . import budget, flat, growth


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("check", choices=["flat", "budget", "growth"])
    parser.add_argument("--minutes", type=float, default=30, help="the length of `flat` (default 30)")
    parser.add_argument("--program", type=Path, help="a build of the job `endurance`, instead of making one")
    arguments = parser.parse_args()

    # Not in the system's temporary folder, which may be in memory.
    TARGET.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="soak-", dir=TARGET) as name:
        folder = Path(name).resolve()
        program = copy_program("endurance", arguments.program, folder)
        if arguments.check == "flat":
            problems = flat.run(program, folder, arguments.minutes)
        else:
            problems = (budget if arguments.check == "budget" else growth).run(program, folder)
    say("\n".join(f"FAILED: {problem}" for problem in problems) or "passed")
    return 1 if problems else 0


run_script("scripts/soak", main)
