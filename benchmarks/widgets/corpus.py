"""Draws every pane of the first and last stage of each file: python -m benchmarks.widgets.corpus FILE...

It prints each exception, and each pane that could show only an error.
"""

from __future__ import annotations

import sys
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from memlab.widgets.session.requests import Questions
from memlab.widgets.session.subjects import as_subject

import memlab

_FUNCTIONS = 4  # of each file


def questions_about(questions: Questions) -> Iterator[list[Any]]:
    for stage in {0, len(questions.main.stages) - 1}:
        yield from ([topic, "main", stage] for topic in ("listing", "summary", "verdict"))
        yield from (
            ["replay", stage, i] for i, _ in enumerate(questions.answer(["faults", stage])["cards"][:2])
        )
        for function in list(questions.main.model(stage).functions)[:_FUNCTIONS]:
            yield from (
                ["svg", view, stage, function, 0, None] for view in ("origins", "ownership", "timeline")
            )
            yield ["svg", "timeline", stage, function, 0, {}]


def main() -> None:
    drawn = 0
    for file in sys.argv[1:]:
        try:
            program = memlab.load(Path(file))
        except memlab.MemlabError:
            continue
        start, question = time.process_time(), None
        try:
            questions = Questions(as_subject(program, deallocate=True))
            for question in questions_about(questions):
                if error := questions.answer(question).get("error"):
                    print(f"{file}: {question}: {error[:200]}")
            drawn += 1
        except Exception:
            print(f"{file}: {question}: {traceback.format_exc(-3)}")
        if (seconds := time.process_time() - start) > 5:
            print(f"{file}: took {seconds:.0f} s")
    print(f"{drawn} of {len(sys.argv) - 1} files loaded and were drawn")


if __name__ == "__main__":
    main()
