"""Time and peak memory for a large log: opening it, reading one stage, and blaming its last pass.

    python -m benchmarks.diagnose.log [MEGABYTES]

The log is real: mlir-opt-22 runs passes on a long chain of layers, and the last dump gets a second free.
"""

from __future__ import annotations

import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import memlab
from harness import workloads


def write_log(path: Path, megabytes: int) -> None:
    flags = [
        "--ownership-based-buffer-deallocation",
        "--canonicalize",
        "--buffer-deallocation-simplification",
    ]
    command = [
        "mlir-opt-22",
        *flags,
        "--bufferization-lower-deallocations",
        "--cse",
        "--mlir-print-ir-after-all",
    ]
    log = subprocess.run(
        command, input=workloads.program("chain", 2000), capture_output=True, text=True
    ).stderr
    last = log[log.rindex("// -----//") :]
    with path.open("w") as file:
        file.write(log)
        while file.tell() < megabytes << 20:
            # No two dumps are alike, so that none can be skipped.
            file.write(last.replace("module {", f"module attributes {{my.offset = {file.tell()}}} {{", 1))
        file.write(
            re.sub(r" *memref.dealloc .*\n", r"\g<0>\g<0>", last, count=1).replace("(cse)", "(guilty)")
        )


def main(megabytes: int = 200) -> None:
    def report(what: str) -> None:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(f"{what}: {time.process_time() - began:.1f} s of CPU so far, peak {peak} MB", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.log"
        write_log(path, megabytes)
        began = time.process_time()
        log = memlab.load_log(path)
        report(f"opened {len(log)} stages")
        report(f"read {len(log[len(log) // 2].program.module.walk())} ops of a stage in the middle")
        report(f"blamed {memlab.blame(log).pass_name}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
