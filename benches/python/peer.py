"""What the Python peers share: stream-job's flags, and a meter."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

FLAGS: dict[str, str] = {name.removeprefix("--"): value for name, value in zip(sys.argv[1::2], sys.argv[2::2])}
INTERVAL_SECONDS: int = int(FLAGS["interval"].removesuffix("s"))


def split(line: str) -> list[str]:
    return line.replace(",", " ").split()


@contextmanager
def meter() -> Iterator[None]:
    """Leaves the start of the interpreter, and the imports, out of the time."""
    start = time.perf_counter()
    yield
    print(json.dumps({"share": 1, "seconds": time.perf_counter() - start}))
