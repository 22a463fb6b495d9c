"""What all exercises have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from html import escape
from typing import Any

from memlab import weights
from memlab.course.marks import Mark
from memlab.display import preformatted
from memlab.program import Program


class BaseExercise(ABC):
    """A task about a program, with a way to mark answers. `Exercise` makes each kind."""

    def __init__(self, title: str, task: str, program: Program) -> None:
        self.title = title
        self.task = task
        self.program = program

    @property
    def text(self) -> str:
        """The program as the learner sees it."""
        return weights.restored(self.program.module.source.text)

    @abstractmethod
    def mark(self, answer: Any) -> Mark:
        """Judge an answer. A wrong, missing or unreadable one gets a mark too, and raises nothing."""

    @abstractmethod
    def solution(self) -> Any:
        """A correct answer, worked out by the engine."""

    def __repr__(self) -> str:
        return f"<Exercise: {self.title}>"

    def __str__(self) -> str:
        lines = (f"{number:3}  {line}" for number, line in enumerate(self.text.splitlines(), 1))
        return "\n".join([self.title, self.task, "", *lines])

    def _repr_html_(self) -> str:
        hint = escape("Answer with .mark(...), or run %load_ext memlab to get a form.")
        return f"{preformatted(str(self))}<p>{hint}</p>"
