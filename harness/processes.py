"""Times whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

MEMLAB = [sys.executable, "-m", "memlab"]
# An installed package has its bytecode compiled already, so let a checkout keep its own.
_ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}


class Timing(NamedTuple):
    seconds: float
    megabytes: float  # the peak resident size of the process, or of its largest child
    cpu_seconds: float  # with those of its children


def timed(command: list[object], expected: tuple[int, ...] = (0,)) -> Timing:
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        words = list(map(str, command))
        process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=errors, env=_ENVIRONMENT)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in expected:
            errors.seek(0)
            raise RuntimeError(
                f"{' '.join(words)} exited with {process.returncode}: {errors.read()[-400:]!r}"
            )
    return Timing(seconds, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)
