"""Runs programs on tensors, and compares what they print with native runs after bufferization.

python -m benchmarks.interpreter.tensor_corpus          each X.mlir under $MEMLAB_TENSOR_CORPUS against X.out
python -m benchmarks.interpreter.tensor_corpus MODEL    the @main of one file against its bufferized form
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import memlab

_ADDRESS = re.compile(r"0x[0-9a-f]+")
_BUFFERIZE = (
    "--one-shot-bufferize=bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map"
)


def without_addresses(output: str) -> str:
    return _ADDRESS.sub("", output)


def bufferized(text: str) -> str:
    command = ["mlir-opt-22", "--convert-elementwise-to-linalg", _BUFFERIZE, "--buffer-deallocation-pipeline"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def judge(path: Path) -> tuple[str, str]:
    """`same`, `undecided` or `different`, and what the run says of itself."""
    result = memlab.load(path).run()
    printed, expected = map(without_addresses, (result.output, path.with_suffix(".out").read_text()))
    if result.reason and expected.startswith(printed):
        return "undecided", result.reason
    return "same" if printed == expected else "different", ", ".join(fault.kind for fault in result.faults)


def compare_model(path: Path) -> bool:
    outputs = []
    for name, text in (("tensors", path.read_text()), ("buffers", bufferized(path.read_text()))):
        started = time.process_time()
        result = memlab.load(text).run()
        print(f"{name}: {result!r}, {time.process_time() - started:.1f} s of CPU")
        outputs.append(without_addresses(result.output))
    is_same = outputs[0] == outputs[1] != ""
    print("they print the same" if is_same else "they differ")
    return is_same


def main() -> int:
    if sys.argv[1:]:
        return 0 if compare_model(Path(sys.argv[1])) else 1
    counts: Counter[str] = Counter()
    for path in sorted(Path(os.environ["MEMLAB_TENSOR_CORPUS"]).glob("*.mlir")):
        outcome, remark = judge(path)
        counts[outcome] += 1
        if remark or outcome != "same":
            print(f"{path.name}: {outcome} {remark}")
    print(dict(counts))
    return 1 if counts["different"] else 0


if __name__ == "__main__":
    sys.exit(main())
