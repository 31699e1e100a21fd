"""Installs each server once, into the user's cache folder."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from .server import CACHE, LIGHT_JVM, ServerError

HERE: Path = Path(__file__).parent


def once(name: str, recipe: str, install: Callable[[Path], None]) -> Path:
    """The folder that `install` filled. A changed `recipe` gets a new one."""
    folder = CACHE / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    done = folder / "installed"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "install.lock").open("w") as lock:
        if not done.exists():
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            print(f"scripts/services: installing {name} into {folder}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            install(folder)
            done.touch()
    return folder


def tool(*command: str | Path) -> None:
    """Runs a program, showing its output only if it fails."""
    if shutil.which(command[0]) is None:
        raise ServerError(f"{command[0]} is needed, and is not on the PATH")
    environment = {"MAVEN_OPTS": " ".join(LIGHT_JVM), **os.environ}
    result = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode != 0:
        raise ServerError(f"{command[0]} failed:\n{result.stdout[-3000:]}{result.stderr[-3000:]}")


def fetch_jars(pom: Path, folder: Path) -> None:
    goal = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"
    tool("mvn", "--quiet", "--batch-mode", "--file", pom, goal, f"-DoutputDirectory={folder}")
