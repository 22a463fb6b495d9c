"""Draws every pane of the first and last stage of each file: python -m benchmarks.widgets.corpus FILE...

It prints each exception, and each pane that could show only an error.
"""

from __future__ import annotations

import sys
import time
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import memlab
from memlab.widgets.panes import PANES
from memlab.widgets.session.requests import Session
from memlab.widgets.session.subjects import as_subject

_FUNCTIONS = 4  # of each file


def requests_about(session: Session, stages: Iterable[int]) -> Iterator[list[Any]]:
    for stage in stages:
        yield from ([topic, "main", stage] for topic in ("listing", "summary", "verdict"))
        for number, _ in enumerate(session.answer(["verdict", "main", stage])["faults"][:2]):
            yield from ([topic, stage, number] for topic in ("fault", "life", "replay"))
        for function in list(session.main.model(stage).functions)[:_FUNCTIONS]:
            yield from (["graphs_svg", view, stage, function, None] for view in ("origins", "ownership"))
            yield from (["timeline", stage, function, inputs, False] for inputs in (None, {}))


def main() -> None:
    drawn = 0
    for file in sys.argv[1:]:
        try:
            program = memlab.load(Path(file))
        except memlab.MemlabError:
            continue
        start, request = time.process_time(), None
        try:
            session = Session(as_subject(program, deallocate=True), None, PANES.values())
            for request in requests_about(session, {0, len(session.main.stages) - 1}):
                if error := session.answer(request).get("error"):
                    print(f"{file}: {request}: {error[:200]}")
            drawn += 1
        except Exception:
            print(f"{file}: {request}: {traceback.format_exc(-3)}")
        if (seconds := time.process_time() - start) > 5:
            print(f"{file}: took {seconds:.0f} s")
    print(f"{drawn} of {len(sys.argv) - 1} files loaded and were drawn")


if __name__ == "__main__":
    main()
