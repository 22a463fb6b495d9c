"""An exercise as a form. The engine marks it, and the workbench shows the evidence."""

from __future__ import annotations

from typing import Any

import anywidget
import ipywidgets
import traitlets
from IPython.display import display

from memlab.course import FreesExercise, Mark, Quiz
from memlab.course.base_exercise import BaseExercise
from memlab.widgets.base import View
from memlab.widgets.draw.assets import script, static_text, style
from memlab.widgets.views import FaultView, Workbench

_EVIDENCE_HEIGHT = 320


class _Form(anywidget.AnyWidget):
    _esm = script("course/form.js") + "export default started;\n"
    _css = style() + static_text("course/form.css")

    sheet = traitlets.Dict().tag(sync=True)
    outcome = traitlets.Dict().tag(sync=True)


class ExerciseView(ipywidgets.VBox):  # type: ignore[misc]
    """The form of an exercise. `mark` is the mark of the latest answer, or None."""

    children: Any
    mark = traitlets.Instance(Mark, allow_none=True)

    def __init__(self, exercise: BaseExercise) -> None:
        self.exercise = exercise
        self._form = _Form(sheet=_sheet(exercise))
        self._form.on_msg(self._reply)
        self._checks = 0
        super().__init__([self._form])

    def __repr__(self) -> str:
        return str(self.exercise)

    def check(self, answer: Any) -> Mark:
        """Mark an answer as the Check button does."""
        mark = self.mark = self.exercise.mark(answer)
        self._show(mark, answer)
        return mark

    def _reply(self, _: Any, content: Any, buffers: Any) -> None:
        try:
            if content["do"] == "check":
                self.check(content["answer"])
            elif content["do"] == "solve":
                self._form.send({"solution": self.exercise.solution()})
            else:
                self.mark = None
                self._show(None, None)
        except Exception as error:
            self._show(Mark("undecided", f"memlab failed here, which is a bug: {error!r}"), None)
            raise

    def _show(self, mark: Mark | None, answer: Any) -> None:
        self._checks += 1  # so that the same mark twice still counts as a change in the browser
        self._form.outcome = {
            "number": self._checks,
            "answer": answer,
            **(_outcome(mark) if mark is not None else {}),
        }
        earlier = self.children[1:]
        self.children = [self._form, *([] if mark is None else self._evidence(mark))]
        for view in earlier:
            view.close()

    def _evidence(self, mark: Mark) -> list[View]:
        if mark.fault:
            return [FaultView(mark.fault, height=_EVIDENCE_HEIGHT)]
        if mark.correct and isinstance(quiz := self.exercise, Quiz):
            return [Workbench(quiz.evidence, panes=["ir", quiz.pane], height=_EVIDENCE_HEIGHT)]
        return []


def _sheet(exercise: BaseExercise) -> dict[str, Any]:
    sheet: dict[str, Any] = {"title": exercise.title, "task": exercise.task, "text": exercise.text}
    if isinstance(exercise, Quiz):
        sheet["items"] = [
            {"question": i.question, "lines": i.lines, "choices": i.choices} for i in exercise.items
        ]
    elif isinstance(exercise, FreesExercise):
        sheet["frees"] = exercise.ready_frees(exercise.function)
    return sheet


def _outcome(mark: Mark) -> dict[str, Any]:
    return {
        "verdict": mark.verdict,
        "summary": mark.summary,
        "remarks": [remark._asdict() for remark in mark.remarks],
        "lines": [each.line for each in mark.diagnostics if each.source_line],
        # A fault tells its own story in the view below.
        "details": [] if mark.fault else [[each.line, each.message] for each in mark.diagnostics],
    }


def show_exercises_as_forms(shell: Any) -> None:
    """Lets a cell end with an exercise, although the engine knows nothing of widgets."""
    formatter = shell.display_formatter.ipython_display_formatter
    formatter.for_type(BaseExercise, lambda exercise: display(ExerciseView(exercise)))  # type: ignore[no-untyped-call]
