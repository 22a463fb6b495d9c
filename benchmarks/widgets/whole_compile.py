"""Draws every pane at every stage from tensors to the LLVM dialect.

    python -m benchmarks.widgets.whole_compile FILE

It prints the CPU time of each stage, and each request that could show only an error.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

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


def stage_requests(session: Session, stage: int) -> Iterator[list[Any]]:
    """Edit, Passes and Faults ask for nothing beyond `requests_about`. The rest is Source's and Compare's."""
    yield from requests_about(session, [stage])
    usage = ["usage", stage, session.main.model(stage).busiest, None]
    yield usage
    yield from (file["text"] for file in session.answer(usage).get("files", ()))
    yield ["total", "main", stage]


def pipeline_requests(session: Session) -> Iterator[list[Any]]:
    """Advice, and the other side of Compare, are the same at every stage."""
    yield from (["copies"], ["advice"], ["outline", "other"])
    if stages := session.answer(["outline", "other"]).get("stages"):
        yield from ([topic, "other", len(stages) - 1] for topic in ("total", "summary", "verdict"))


def seconds_to_answer(session: Session, requests: Iterable[list[Any]]) -> float:
    start = time.process_time()
    for request in requests:
        if error := session.answer(request).get("error"):
            print(f"  {request}: {error[:200]}")
    return time.process_time() - start


def main() -> None:
    trace = whole_compile(Path(sys.argv[1]))
    session = Session(as_subject(trace), None, PANES.values())
    for number, stage in enumerate(trace):
        seconds = seconds_to_answer(session, stage_requests(session, number))
        verdict = session.answer(["verdict", "main", number])["label"]
        print(f"{number} {stage.name}: {verdict}, {seconds:.1f} s", flush=True)
    print(f"Advice and the compared pipeline: {seconds_to_answer(session, pipeline_requests(session)):.1f} s")


if __name__ == "__main__":
    main()
