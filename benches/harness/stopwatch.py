"""stopwatch.py FILE COMMAND...: runs COMMAND, and writes its seconds, CPU seconds and peak bytes to FILE.

This is a program of its own because a child's peak memory starts at its parent's, and the harness is large.
"""

import os
import sys
import time

start: float = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
seconds: float = time.perf_counter() - start
peak_bytes: int = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
with open(sys.argv[1], "w") as figures:
    print(seconds, usage.ru_utime + usage.ru_stime, peak_bytes, file=figures)
sys.exit(os.waitstatus_to_exitcode(status))
