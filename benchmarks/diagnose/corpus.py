"""Blame sound passes on every corpus file. Whatever is blamed is a false alarm, or a fault of MLIR's.

    MEMLAB_CORPUS=FOLDER python -m benchmarks.diagnose.corpus [EVERY_NTH]

Each file is judged twice: pass by pass, and from the log of one run of mlir-opt-22.
"""

from __future__ import annotations

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import memlab

PASSES = ["--canonicalize", "--convert-linalg-to-loops", "--lower-affine", "--cse", "--buffer-hoisting"]


def main(every: int = 1) -> None:
    paths = [p for p in sorted(Path(os.environ["MEMLAB_CORPUS"]).rglob("*.mlir")) if p.parent.name != "large"]
    tally: Counter[str] = Counter()
    for path in paths[::every]:
        command = [
            "mlir-opt-22",
            "--allow-unregistered-dialect",
            str(path),
            *PASSES,
            "--mlir-print-ir-after-all",
        ]
        log = subprocess.run(command, capture_output=True).stderr
        sources = {"passes": (path, PASSES), "log": (log, None)}
        for how, (source, passes) in sources.items():
            try:
                result = memlab.blame(source, passes, opt_tool="mlir-opt-22")
            except memlab.MemlabError:
                tally[f"{how}: bad input"] += 1
                continue
            is_unread = "unreadable" in list(result.to_frame()["verdict"])
            tally[f"{how}: {'blamed' if result.pass_name else result.verdict}"] += 1
            if result.pass_name or is_unread:
                print(f"{path.name} ({how}): {result.summary[:200]}", flush=True)
    print(dict(sorted(tally.items())))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
