"""Exercises in which the learner predicts what the engine finds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from memlab.course.base_exercise import BaseExercise
from memlab.course.marks import CORRECT, REJECTED, UNANSWERED, WRONG, Mark, Remark
from memlab.errors import InputError
from memlab.program import Program
from memlab.trace import INPUT, Stage, Trace

MOST_DEFAULT_ITEMS = 6


class Item(NamedTuple):
    """One question about some `lines`. `finding` is the correct choice, and `reason` explains it."""

    question: str
    lines: Sequence[int]
    choices: Sequence[str]
    finding: str
    reason: str


class Quiz(BaseExercise):
    """After a correct answer, the workbench opens on the trace `evidence` and shows the pane `pane`."""

    def __init__(
        self,
        title: str,
        task: str,
        program: Program,
        items: Sequence[Item],
        pane: str,
        evidence: Trace | None = None,
    ) -> None:
        if not items:
            raise InputError("this program has too few buffers to ask about")
        super().__init__(title, task, program)
        self.items = items
        self.pane = pane
        self.evidence = evidence or Trace([Stage(INPUT, program, leaks_pending=True)])

    def __str__(self) -> str:
        questions = (
            f"{i}. {item.question} ({' / '.join(item.choices)})" for i, item in enumerate(self.items, 1)
        )
        return "\n".join([super().__str__(), "", *questions])

    def solution(self) -> list[str]:
        return [item.finding for item in self.items]

    def mark(self, answer: Sequence[str | None] | str | None) -> Mark:
        """`answer` has one choice for each question, in order. None leaves a question open."""
        given = [answer] if isinstance(answer, str) or not isinstance(answer, Sequence) else list(answer)
        if len(given) > len(self.items):
            return Mark(REJECTED, f"There are more answers than the {len(self.items)} asked for.")
        given += [None] * (len(self.items) - len(given))
        remarks = [_remark(item, choice) for item, choice in zip(self.items, given)]
        verdicts = [remark.verdict for remark in remarks]
        verdict = next((v for v in (REJECTED, WRONG, UNANSWERED) if v in verdicts), CORRECT)
        right, left = verdicts.count(CORRECT), verdicts.count(UNANSWERED)
        if left == len(remarks):
            return Mark(verdict, "Nothing is answered yet.", remarks)
        return Mark(
            verdict, f"{right} of {len(remarks)} right" + (f", {left} still open." if left else "."), remarks
        )


def _remark(item: Item, answer: object) -> Remark:
    if answer in (None, ..., ""):
        return Remark(item.question, None, UNANSWERED)
    choice = str(answer).strip()
    meant = next((each for each in item.choices if each.lower() == choice.lower()), None)
    if meant is None:
        return Remark(item.question, choice, REJECTED, f"Choose from: {', '.join(item.choices)}.")
    return Remark(item.question, meant, CORRECT if meant == item.finding else WRONG, item.reason)


def varied(items: Sequence[Item]) -> list[Item]:
    """A few items whose correct answers differ as much as possible, in the order of the text."""
    seen: dict[str, int] = {}
    turns = []
    for item in items:
        seen[item.finding] = seen.get(item.finding, 0) + 1
        turns.append(seen[item.finding])
    chosen = sorted(range(len(items)), key=turns.__getitem__)[:MOST_DEFAULT_ITEMS]
    return sorted((items[i] for i in chosen), key=lambda item: max(item.lines))
