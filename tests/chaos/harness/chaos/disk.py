"""File systems in memory, which can be filled."""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .sandbox import system


def mount(folder: Path, size: str) -> Path:
    folder.mkdir(parents=True)
    system("mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder)
    return folder


@contextmanager
def mounted(folder: Path, size: str) -> Iterator[Path]:
    mount(folder, size)
    try:
        yield folder
    finally:
        system("umount", "--lazy", folder)


def keep_full(folder: Path, seconds: float) -> None:
    """Takes all free space, and again whatever the job frees."""
    end = time.monotonic() + seconds
    with (folder / "ballast").open("wb") as ballast:
        os.unlink(ballast.name)
        while time.monotonic() < end:
            space = os.statvfs(folder)
            try:
                if free := space.f_bavail * space.f_frsize:
                    os.posix_fallocate(ballast.fileno(), os.fstat(ballast.fileno()).st_size, free)
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
            time.sleep(0.03)
