"""What all exercises have, and the one call that makes each kind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING, Any

from memlab.course.handout import ProgramLike
from memlab.course.marks import Mark
from memlab.display import preformatted
from memlab.program import Program
from memlab.trace import Trace

if TYPE_CHECKING:
    from memlab.course.place_frees import FreesExercise
    from memlab.course.quiz import Quiz


class Exercise(ABC):
    """Make one with `Exercise.frees`, `.ownership`, `.aliases` or `.first_fault`.

    Each takes a program, a path or MLIR text. With `function`, the learner gets only that function and
    what it uses. After `%load_ext memlab`, an exercise shows itself in a notebook as a form.
    """

    def __init__(self, title: str, task: str, program: Program) -> None:
        self.title = title
        self.task = task
        self.program = program

    @staticmethod
    def frees(
        program: ProgramLike, function: str | None = None, *, mend: bool = False, lean: bool = False
    ) -> FreesExercise:
        """Place the frees yourself, and get a proof or the input that breaks them.

        mend  start from the program's own frees, which are otherwise taken out
        lean  the peak of a run must also be as low as with memlab's frees
        """
        from memlab.course.place_frees import FreesExercise

        return FreesExercise(program, function, mend, lean)

    @staticmethod
    def ownership(program: ProgramLike, function: str | None = None, *, ask: Sequence[str] = ()) -> Quiz:
        """Predict who owns a buffer. `ask` holds "%a", "%a in ^block" or "%a at LINE"; by default, a few."""
        from memlab.course.owners import ownership_quiz

        return ownership_quiz(program, function, ask)

    @staticmethod
    def aliases(program: ProgramLike, function: str | None = None, *, ask: Sequence[str] = ()) -> Quiz:
        """Predict whether two buffers are one allocation. `ask` holds pairs such as "%a %b"."""
        from memlab.course.aliases import alias_quiz

        return alias_quiz(program, function, ask)

    @staticmethod
    def first_fault(trace: Trace) -> Quiz:
        """Predict after which pass of a trace the checker first finds a fault, and of which kind."""
        from memlab.course.stages import first_fault_quiz

        return first_fault_quiz(trace)

    @property
    def text(self) -> str:
        """The program as the learner sees it."""
        return self.program.module.source.text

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
