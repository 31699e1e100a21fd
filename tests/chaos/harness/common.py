"""What both scripts need: the job's binary, a way to fail, and tables."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from servers.server import ServerError

ROOT: Path = Path(__file__).resolve().parents[3]
TARGET: Path = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))


class Failure(Exception):
    """The job did something wrong, or the run cannot go on."""


def run_script(name: str, main: Callable[[], int]) -> NoReturn:
    """Exits with what `main` returns. A signal unwinds it, so that it cleans up."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _frame: sys.exit(128 + received))
    try:
        sys.exit(main())
    except (Failure, ServerError) as error:
        sys.exit(f"{name}: {error}")


def copy_program(name: str, built: Path | None, folder: Path) -> Path:
    """Builds the job for release unless it is `built`. The run uses a copy, which no later build changes."""
    if built is None:
        cargo = ["cargo", "build", "--release", "--locked", "--workspace", "--all-features", "--bin", name]
        if subprocess.run([ROOT / "scripts/dev", *cargo], cwd=ROOT).returncode != 0:
            raise Failure(f"cannot build the job `{name}`")
        built = TARGET / "release" / name
    if not built.is_file():
        raise Failure(f"there is no program at {built}")
    return Path(shutil.copy(built, folder / name))


def flags(settings: dict[str, object]) -> list[str]:
    return [word for name, value in settings.items() for word in (f"--{name.replace('_', '-')}", str(value))]


def say(text: str) -> None:
    """Writes in one piece, since several threads do."""
    sys.stdout.write(f"{text}\n")
    sys.stdout.flush()


def print_table(rows: Sequence[Sequence[object]]) -> None:
    """The first row is the heading."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    say("")
    for first, *rest in cells:
        say("  ".join([first.ljust(widths[0]), *(cell.rjust(width) for cell, width in zip(rest, widths[1:]))]))
    say("")
