"""An exercise as a form. The engine marks it, and the workbench shows the evidence."""

from __future__ import annotations

from html import escape
from itertools import zip_longest
from typing import Any

import anywidget
import ipywidgets
import traitlets
from IPython.display import display

from memlab.course import FreesExercise, Mark, Quiz
from memlab.course.base_exercise import BaseExercise
from memlab.course.handout import sheet_text
from memlab.course.marks import REJECTED
from memlab.errors import Diagnostic
from memlab.program import Program
from memlab.widgets.base import View
from memlab.widgets.draw.assets import static_text, style, widget_script
from memlab.widgets.export.still import KeepsStill
from memlab.widgets.views import FaultView, Workbench

_EVIDENCE_HEIGHT = 320
_HEADINGS = {
    "correct": "✓ Correct.",
    "wrong": "✕ Not yet.",
    "rejected": "! Not accepted.",
    "undecided": "? Undecided.",
}


class _Form(KeepsStill, anywidget.AnyWidget):
    """An answer travels as text: the program with its frees, or a quiz's choices, one a line."""

    _esm = widget_script("course/form.js")
    _css = style() + static_text("course/form.css")

    sheet = traitlets.Dict().tag(sync=True)
    outcome = traitlets.Dict().tag(sync=True)
    draft = traitlets.Unicode()

    def still_html(self) -> str:
        sheet, outcome = self.sheet, self.outcome
        parts = [f"<p><b>Exercise: {escape(sheet['title'])}</b><br>{escape(sheet['task'])}</p>"]
        program = sheet["text"] if "items" in sheet or not self.draft else self.draft
        lines = "\n".join(f"{number:3}  {line}" for number, line in enumerate(program.splitlines(), 1))
        parts.append(f'<pre style="padding:6px 10px;white-space:pre;overflow-x:auto">{escape(lines)}</pre>')
        for item, choice in zip_longest(sheet.get("items", ()), self.draft.splitlines()):
            if item:
                parts.append(f"<p>{escape(item['question'])}: <b>{escape(choice or 'not answered')}</b></p>")
        if outcome.get("verdict") and outcome["answer"] == self.draft:
            parts.append(f"<p><b>{outcome['heading']}</b> {escape(outcome['summary'])}</p>")
        return "".join(parts)

    @traitlets.observe("draft", "outcome")
    def _save_picture(self, _: Any) -> None:
        self.refresh_still()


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
        """Put an answer in the form, and mark it as the Check button does."""
        mark = self.exercise.mark(answer)
        text = _as_text(self.exercise, answer, mark)
        if text.strip():
            self._form.send({"answer": text})
        self._show(mark, text)
        return mark

    def _reply(self, _: Any, content: Any, buffers: Any) -> None:
        text = content.get("answer", "")
        try:
            if content["do"] == "check":
                answer = text.split("\n") if isinstance(self.exercise, Quiz) else text
                self._show(self.exercise.mark(answer), text)
            elif content["do"] == "keep":
                self._form.draft = text
                self._form.send({"kept": text})
            elif content["do"] == "solve":
                self._form.send({"solution": self.exercise.solution()})
            else:
                self._show(None, "")
        except Exception as error:
            self._show(Mark("undecided", f"memlab failed here, which is a bug: {error!r}"), text)
            raise

    def _show(self, mark: Mark | None, answer: str) -> None:
        self.mark = mark
        self._checks += 1  # so that the same mark twice still counts as a change in the browser
        self._form.draft = answer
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
        sheet["function"] = exercise.function.symbol
        sheet["frees"] = {each.symbol: exercise.ready_frees(each) for each in exercise.program.functions}
    return sheet


def _as_text(exercise: BaseExercise, answer: Any, mark: Mark) -> str:
    """An answer that was given in Python, as the form would hold it."""
    if isinstance(exercise, Quiz):
        return "\n".join("" if each.verdict == REJECTED else each.answer or "" for each in mark.remarks)
    if isinstance(answer, Program):
        return sheet_text(answer)
    return answer.replace("\r\n", "\n") if isinstance(answer, str) else ""


def _outcome(mark: Mark) -> dict[str, Any]:
    return {
        "verdict": mark.verdict,
        "heading": _HEADINGS.get(mark.verdict, ""),
        "summary": mark.summary,
        "remarks": [remark._asdict() for remark in mark.remarks],
        "lines": [each.line for each in mark.diagnostics if each.source_line],
        # A fault tells its own story in the view below.
        "details": [] if mark.fault else [_detail(each) for each in mark.diagnostics],
    }


def _detail(diagnostic: Diagnostic) -> str:
    return f"line {diagnostic.line}: {diagnostic.message}" if diagnostic.line else diagnostic.message


def show_exercises_as_forms(shell: Any) -> None:
    """Lets a cell end with an exercise, although the engine knows nothing of widgets."""
    formatter = shell.display_formatter.ipython_display_formatter
    formatter.for_type(BaseExercise, lambda exercise: display(ExerciseView(exercise)))  # type: ignore[no-untyped-call]
