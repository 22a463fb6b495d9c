"""Stages that may have no program to show, because the pass failed or its output cannot be read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from memlab.errors import Diagnostic, MemlabError, ToolError
from memlab.interpreter.records.result import UNDECIDED
from memlab.program import Program
from memlab.trace import Stage, Trace

CRASH, INVALID_IR, REFUSED, WRONG_RESULT = "crash", "invalid-ir", "refused", "wrong-result"
UNKNOWN_PASS = "unknown-pass"
_NOT_INSERTING_FREES = ("lower", "simplif", "optimize")


class Failure(NamedTuple):
    """How a pass ended without output: `kind` is crash, invalid-ir or refused.

    If it is not certain which pass that was, `suspects` lists them.
    """

    kind: str
    diagnostics: Sequence[Diagnostic]
    suspects: Sequence[str] = ()


class ToolStage(Stage):
    """The stage after a pass of the opt tool. If there is no program, `program` raises a `MemlabError`."""

    def __init__(
        self, name: str, program: Program | None, options: str = "", failure: Failure | None = None
    ) -> None:
        super().__init__(name, program, (), options, upstream=True)  # type: ignore[arg-type]
        self._failure = failure
        self.unchanged = False  # the pass is known to have left the IR as it was

    @property
    def failure(self) -> Failure | None:
        return self._failure

    @property
    def program(self) -> Program:
        if self._failure:
            raise ToolError(*self._failure.diagnostics)
        return self._program

    @property
    def verdict(self) -> str:
        try:
            return self.failure.kind if self.failure else super().verdict
        except MemlabError:
            return UNDECIDED


class ToolTrace(Trace):
    def _rows(self) -> list[dict[str, object]]:
        return [{"stage": stage.name, **_counts(stage), "verdict": stage.verdict} for stage in self.stages]


def _counts(stage: Stage) -> dict[str, object]:
    try:
        return dict(stage.counts)
    except MemlabError:
        return dict.fromkeys(("allocations", "frees", "clones", "alias_checks"))


def is_unchanged(trace: Trace, number: int) -> bool:
    """Whether a pass changed nothing, so that its stage needs no verdict of its own."""
    stage = trace[number]
    is_same = number > 0 and isinstance(stage, ToolStage) and stage.unchanged and not stage.failure
    return is_same and stage.leaks_pending == trace[number - 1].leaks_pending


def inserts_frees(name: str) -> bool:
    """Whether a pass is, by its name, one that deallocates."""
    return "dealloc" in name and not any(word in name for word in _NOT_INSERTING_FREES)


def mark_pending_leaks(stages: Sequence[Stage], planned: Sequence[str]) -> None:
    """A leak is no fault before the last pass that deallocates. `planned` starts with the stages' names."""
    last = max((i for i, name in enumerate(planned) if inserts_frees(name)), default=0)
    for stage in stages[:last]:
        stage.leaks_pending = True
