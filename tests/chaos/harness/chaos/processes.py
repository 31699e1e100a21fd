"""The processes of one copy of the job, which are started again when they end, as a service manager would."""

import signal
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from .journal import Journal

RESPAWN_SECONDS: float = 0.1


@dataclass(frozen=True)
class Launch:
    copy: int
    index: int
    command: list[str]
    environment: dict[str, str]


class Process:
    def __init__(self, launch: Launch, journal: Journal, had_outage_since: Callable[[float], bool]) -> None:
        self.launch: Launch = launch
        self.started_at: float = 0
        self._journal, self._had_outage_since = journal, had_outage_since
        self._is_retired: bool = False
        self._lock: threading.Lock = threading.Lock()
        self._child: subprocess.Popen[str] = self._spawn()
        self._killed: subprocess.Popen[str] | None = None
        self._thread: threading.Thread = threading.Thread(target=self._supervise, daemon=True)
        self._thread.start()

    def is_running(self) -> bool:
        return self._child.poll() is None

    def send(self, number: signal.Signals) -> None:
        with self._lock:
            self._journal.note(f"{number.name} to {self.launch.copy}.{self.launch.index}")
            if number == signal.SIGKILL:
                self._killed = self._child
            self._child.send_signal(number)

    def retire(self) -> None:
        """It is not started again."""
        with self._lock:
            self._is_retired = True

    def exit_code(self, seconds: float) -> int | None:
        """Waits that long for a retired process to end."""
        self._thread.join(seconds)
        return None if self._thread.is_alive() else self._child.returncode

    def close(self) -> None:
        self.retire()
        self._child.kill()
        self._thread.join()

    def _spawn(self) -> subprocess.Popen[str]:
        self.started_at = time.monotonic()
        return subprocess.Popen(
            self.launch.command,
            env=self.launch.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )

    def _supervise(self) -> None:
        while True:
            with self._child as child:
                for line in child.stdout or ():
                    self._journal.hear(self.launch.copy, self.launch.index, line.rstrip())
            self._journal.note(f"{self.launch.copy}.{self.launch.index} exited with {child.returncode}")
            self._journal.upsets += 1
            if not (self._is_retired or child is self._killed or self._could_not_start()):
                self._journal.problem(f"process {self.launch.index} exited with {child.returncode} by itself")
            time.sleep(RESPAWN_SECONDS)
            with self._lock:
                if self._is_retired:
                    return
                self._child = self._spawn()

    def _could_not_start(self) -> bool:
        """A job gives up on a server that is out of reach at its start. After that it must restart by itself."""
        has_worked = self._journal.progressed_at > self.started_at
        return self._child.returncode in (1, 2) and not has_worked and self._had_outage_since(self.started_at)
