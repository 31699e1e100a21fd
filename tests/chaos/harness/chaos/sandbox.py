"""Gives the run its own network, mounts and process ids, so that the kernel removes all of it however the run ends."""

import os
import subprocess
import sys
import threading
from pathlib import Path

from ..common import Failure

#: Holds the scratch folder, in the sandbox only.
VARIABLE: str = "CHAOS_SANDBOX"
NAMESPACES: list[str] = ["--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
PATH: str = f"{os.environ['PATH']}:/usr/sbin:/sbin"


def system(*command: str | Path, text: str = "") -> None:
    try:
        result = subprocess.run(command, input=text, capture_output=True, text=True, env={"PATH": PATH})
    except OSError as error:
        raise Failure(f"cannot run {command[0]}, which comes with util-linux or iproute2: {error}") from error
    if result.returncode != 0:
        raise Failure(f"`{' '.join(map(str, command))}` failed: {result.stderr.strip()}")


def launcher() -> list[str]:
    """The command that makes a sandbox. Anybody but root needs a user namespace for it."""
    command = ["unshare", *([] if os.geteuid() == 0 else ["--user", "--map-root-user"]), *NAMESPACES]
    try:
        system(*command, "ip", "link", "add", "name", "probe", "type", "veth")
    except Failure as error:
        raise Failure(f"{error}\nThe faults need Linux, and either root or unprivileged user namespaces.") from error
    return command


def run_inside(command: list[str], scratch: Path) -> int:
    """Runs this script again in a sandbox, which ends when its standard input closes."""
    again = [*command, sys.executable, "-B", "-m", __package__, *sys.argv[1:]]
    environment = os.environ | {VARIABLE: str(scratch)}
    child = subprocess.Popen(again, env=environment, stdin=subprocess.PIPE, start_new_session=True)
    try:
        return child.wait()
    finally:
        child.communicate()


def enter() -> Path | None:
    """The scratch folder, if this is the run in the sandbox."""
    # Being the first process proves that the namespaces are new, and are not the machine's own.
    if VARIABLE not in os.environ or os.getpid() != 1:
        return None

    def end_with_parent() -> None:
        os.read(0, 1)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    # Java's servers look up the machine's name.
    system("hostname", "localhost")
    return Path(os.environ[VARIABLE])
