"""The one call that makes each kind of exercise."""

from collections.abc import Sequence

from memlab.course.aliases import alias_quiz
from memlab.course.base_exercise import BaseExercise
from memlab.course.handout import ProgramLike
from memlab.course.owners import ownership_quiz
from memlab.course.place_frees import FreesExercise
from memlab.course.quiz import Quiz
from memlab.course.remove_copies import CopiesExercise
from memlab.course.stages import first_fault_quiz
from memlab.trace import Trace


class Exercise(BaseExercise):
    """Make one with `Exercise.frees`, `.copies`, `.ownership`, `.aliases` or `.first_fault`.

    Each takes a program, a path or MLIR text. With `function`, the learner gets only that function and
    what it uses. After `%load_ext memlab`, an exercise shows itself in a notebook as a form.
    """

    @staticmethod
    def frees(
        program: ProgramLike, function: str | None = None, *, mend: bool = False, lean: bool = False
    ) -> FreesExercise:
        """Place the frees yourself, and get a proof or the input that breaks them.

        mend  start from the program's own frees, which are otherwise taken out
        lean  the peak of a run must also be as low as with memlab's frees
        """
        return FreesExercise(program, function, mend, lean)

    @staticmethod
    def copies(program: ProgramLike, function: str | None = None) -> CopiesExercise:
        """Change a program on tensors so that it gives the same results, and bufferization copies less."""
        return CopiesExercise(program, function)

    @staticmethod
    def ownership(program: ProgramLike, function: str | None = None, *, ask: Sequence[str] = ()) -> Quiz:
        """Predict who owns a buffer. `ask` holds "%a", "%a in ^block" or "%a at LINE"; by default, a few."""
        return ownership_quiz(program, function, ask)

    @staticmethod
    def aliases(program: ProgramLike, function: str | None = None, *, ask: Sequence[str] = ()) -> Quiz:
        """Predict whether two buffers are one allocation. `ask` holds pairs such as "%a %b"."""
        return alias_quiz(program, function, ask)

    @staticmethod
    def first_fault(trace: Trace) -> Quiz:
        """Predict after which pass of a trace the checker first finds a fault, and of which kind."""
        return first_fault_quiz(trace)


# So that `isinstance(x, Exercise)` holds for every kind.
Exercise.register(FreesExercise)
Exercise.register(CopiesExercise)
Exercise.register(Quiz)
