"""What the servers share: a process, its log and its ports."""

import fcntl
import os
import random
import signal
import socket
import subprocess
import threading
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import IO

CACHE: Path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "stream-job")
HOST: str = "127.0.0.1"
LIGHT_JVM: list[str] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
START_SECONDS: int = 240
# Kills the server when its standard input closes, so that it ends even if scripts/services is killed.
TETHER: str = 'exec 3<&0; (read -r _ <&3; kill -9 0) & exec "$@" </dev/null 3<&-'


class ServerError(Exception):
    """A server could not be installed or started."""


class Server(ABC):
    """A server that can be stopped and started again on the same ports and data."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.folder: Path = folder
        self.log: Path = folder / "log"
        self.command: list[str] = []
        self.environment: dict[str, str] = {}
        self._process: subprocess.Popen[bytes] | None = None
        self._closed: bool = False
        self._launching: threading.Lock = threading.Lock()
        self._port_locks: list[IO[str]] = []

    @abstractmethod
    def configure(self) -> dict[str, str]:
        """Installs the server and makes its command, and returns the variables that will lead to it."""

    @abstractmethod
    def is_ready(self) -> bool:
        """Whether the started server takes requests."""

    def set_up(self) -> dict[str, str]:
        """Starts the server for the first time, and returns the variables that lead to it."""
        variables = self.configure()
        self.start()
        return variables

    def start(self) -> None:
        with self._launching:
            if self._closed:
                raise ServerError("the servers are stopping")
            if self._process is None or self._process.poll() is not None:
                self.stop(signal.SIGKILL)
                with self.log.open("w") as log:
                    self._process = subprocess.Popen(
                        ["sh", "-c", TETHER, "sh", *self.command],
                        cwd=self.folder,
                        env=os.environ | self.environment,
                        stdin=subprocess.PIPE,
                        stdout=log,
                        stderr=log,
                        start_new_session=True,
                    )
            process = self._process
        deadline = time.monotonic() + START_SECONDS
        while not self.is_ready():
            if process.poll() is not None or time.monotonic() > deadline:
                raise ServerError(f"{self.folder.name} did not start. Its log ends:\n{self.logged()[-4000:]}")
            time.sleep(0.1)

    def stop(self, how: signal.Signals) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.send_signal(how)
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout=60)
            # Closing its standard input ends whatever is left.
            process.communicate()

    def close(self) -> None:
        with self._launching:
            self._closed = True
            self.stop(signal.SIGKILL)

    def logged(self) -> str:
        return self.log.read_text(errors="replace")

    def reserve_port(self) -> int:
        """A free port that stays free across restarts: below those that clients get, and locked against other copies."""
        locks = CACHE / "ports"
        locks.mkdir(parents=True, exist_ok=True)
        for port in random.sample(range(21000, 22000), 1000):
            lock = (locks / str(port)).open("w")
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                with socket.socket() as probe:
                    probe.bind((HOST, port))
            except OSError:
                lock.close()
                continue
            self._port_locks.append(lock)
            return port
        raise ServerError("no port from 21000 to 21999 is free")
