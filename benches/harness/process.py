"""Running programs, and measuring them."""

import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from .context import ROOT, BenchError, scratch

Command = Sequence[str | int | Path]
LIMIT_SECONDS: int = 900
STOPWATCH: Command = (sys.executable, "-I", "-S", Path(__file__).with_name("stopwatch.py"))
# Settings from the caller's shell would change what is measured.
FOREIGN_SETTINGS: tuple[str, ...] = ("STREAM_JOB_", "PATHWAY_", "BYTEWAX_", "OTEL_")


@dataclass(frozen=True)
class Sample:
    """One run. The times cover `records`, which may be fewer than the input holds."""

    records: float
    seconds: float
    cpu_seconds: float = 0
    peak_bytes: int = 0
    # Seconds, by percentile.
    latency: dict[str, float] | None = None


@dataclass(frozen=True)
class Child:
    command: str
    process: subprocess.Popen[bytes]
    notes: Path

    def output(self) -> str:
        return (self.notes / "output").read_text()

    def ended(self) -> bool:
        """Raises if it has failed."""
        if self.process.poll():
            errors = (self.notes / "errors").read_text()[-8000:]
            raise BenchError(f"`{self.command}` exited with {self.process.returncode}:\n{errors}")
        return self.process.returncode == 0

    def wait_until(self, condition: Callable[[], bool], pause: float = 0.05) -> None:
        deadline = time.monotonic() + LIMIT_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                raise BenchError(f"`{self.command}` took more than {LIMIT_SECONDS} s")
            time.sleep(pause)


def run(command: Command, folder: Path = ROOT) -> None:
    """Runs a build or a tool, with its output on standard error."""
    words = [str(word) for word in command]
    try:
        subprocess.run(words, cwd=folder, stdout=sys.stderr, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise BenchError(f"`{shlex.join(words)}` failed: {error}") from error


@contextmanager
def started(command: Command, folder: Path, variables: Mapping[str, str] = {}, timed: bool = False) -> Iterator[Child]:
    """Starts a command in the folder, and kills what is left of it afterwards."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN_SETTINGS)}
    with scratch() as notes, (notes / "output").open("w") as output, (notes / "errors").open("w") as errors:
        process = subprocess.Popen(
            [str(word) for word in ([*STOPWATCH, notes / "figures", *command] if timed else command)],
            cwd=folder,
            env={**environment, "TMPDIR": str(folder), **variables},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            start_new_session=True,
        )
        try:
            yield Child(shlex.join(map(str, command)), process, notes)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def measure(
    commands: Sequence[Command], records: float, folder: Path, variables: Mapping[str, str] = {}
) -> tuple[Sample, str]:
    """Runs the commands side by side, and returns what they took together and the first one's standard output."""
    with ExitStack() as stack:
        children = [stack.enter_context(started(command, folder, variables, timed=True)) for command in commands]
        children[0].wait_until(lambda: sum(child.ended() for child in children) == len(children))
        seconds, cpu, peaks = zip(*(map(float, (child.notes / "figures").read_text().split()) for child in children))
        return Sample(records, max(seconds), sum(cpu), int(sum(peaks))), children[0].output()


def free_addresses(count: int) -> list[str]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{free.getsockname()[1]}" for free in sockets]
