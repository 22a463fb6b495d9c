"""Draws the IR, origins, ownership and timeline at every stage from tensors to the LLVM dialect.

    python -m benchmarks.widgets.whole_compile FILE

It prints the CPU time of each stage, and each request that could show only an error.
"""

from __future__ import annotations

import sys
import time
from pathlib import Path

import memlab
from benchmarks.widgets.corpus import requests_about
from memlab.widgets.panes import PANES
from memlab.widgets.session.requests import Session
from memlab.widgets.session.subjects import as_subject

LOWERING = [
    "convert-linalg-to-loops",
    "expand-strided-metadata",
    "lower-affine",
    "convert-scf-to-cf",
    "convert-to-llvm",
    "reconcile-unrealized-casts",
]


def whole_compile(file: Path) -> memlab.Trace:
    passes = ["--one-shot-bufferize=bufferize-function-boundaries", "--buffer-deallocation-pipeline"]
    return memlab.load(file, opt_tool="mlir-opt-22").apply(*passes, *LOWERING)


def main() -> None:
    trace = whole_compile(Path(sys.argv[1]))
    session = Session(as_subject(trace), None, PANES.values())
    for number, stage in enumerate(trace):
        start = time.process_time()
        for request in requests_about(session, [number]):
            if error := session.answer(request).get("error"):
                print(f"  {request}: {error[:200]}")
        verdict = session.answer(["verdict", "main", number])["label"]
        print(f"{number} {stage.name}: {verdict}, {time.process_time() - start:.1f} s", flush=True)


if __name__ == "__main__":
    main()
