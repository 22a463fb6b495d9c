"""What the views know about a whole trace."""

from __future__ import annotations

import gc
import shlex
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any
from weakref import WeakSet

from memlab.analysis.peaks import Peak
from memlab.diagnose import Log
from memlab.display import size_in_words
from memlab.errors import MemlabError
from memlab.frontend.listing import Line
from memlab.ir import Op, Value
from memlab.limits import COMPARISON_SECONDS
from memlab.memory.report import PeakReport
from memlab.passes.bufferization.reasons import CONFLICT, INSERT
from memlab.passes.framework.rewriter import is_support
from memlab.passes.framework.steps import Step
from memlab.passes.pass_list import LOWER
from memlab.passes.registry import OWNERSHIP, PASSES
from memlab.program import Program
from memlab.semantics import Role
from memlab.trace import INPUT, Stage
from memlab.widgets.session.listing import Row, changes_by_id, listing_rows, merged, source_fields
from memlab.widgets.session.stage_model import StageModel, forget
from memlab.widgets.session.subjects import Subject, through_passes
from memlab.widgets.session.verdicts import verdict_on

_STAGES_KEPT = 16  # a log may have hundreds
_LARGE = 25_000  # ops; what is worked out for each stage then takes some 100 MB
_DEALLOCATING = ("expand-realloc", OWNERSHIP)


class PipelineModel:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.stages = subject.trace.stages
        self.model = lru_cache(_STAGES_KEPT)(self._model)
        # A stage's steps are its decisions and then the pass as a whole.
        self.last_steps = [total - 1 for total in accumulate(len(stage.steps) + 1 for stage in self.stages)]
        self._programs: WeakSet[Program] = WeakSet()  # those that have had a model
        self._task = self._stage_outlines[subject.stage]["twin"], False

    @cached_property
    def is_large(self) -> bool:
        return self.op_count(self.subject.stage) > _LARGE

    def op_count(self, index: int) -> int:
        """0 for a stage that cannot be read."""
        with suppress(MemlabError):
            return len(self.stages[index].program.module.walk())
        return 0

    def turn_to(self, index: int, is_check: bool) -> None:
        """Of a large program, keep only what serves the task at hand: to draw one stage, or to check it."""
        task = self._stage_outlines[index]["twin"], is_check
        if self.is_large and task != self._task:
            self._task = task
            self.model.cache_clear()
            for program in self._programs:
                forget(program)
            gc.collect()

    def _model(self, index: int) -> StageModel:
        subject, stage = self.subject, self.stages[index]
        self._programs.add(stage.program)
        before = self._before(index) if stage.steps else None
        if index == subject.stage:
            return StageModel(stage, before, subject.faults, subject.run)
        return StageModel(stage, before)

    def _before(self, index: int) -> StageModel | None:
        """The stage that this one is compared with, if that can be read."""
        with suppress(MemlabError):
            return self.model(index - 1) if index else None
        return None

    @property
    def is_upstream(self) -> bool:
        passes = self.stages[1:]
        return all(stage.upstream for stage in passes) if passes else self.subject.is_upstream

    @property
    def _flags(self) -> list[str]:
        passes = (stage for stage in self.stages if stage.name != INPUT)
        return [f"--{stage.name}={stage.options}" if stage.options else f"--{stage.name}" for stage in passes]

    @property
    def input(self) -> Program | None:
        """None for a log, whose first dump may be slow or impossible to read."""
        return None if isinstance(self.subject.trace, Log) else self.stages[0].program

    @property
    def input_folder(self) -> str | None:
        return self.input.module.source.folder if self.input else None

    @cached_property
    def peak_report(self) -> PeakReport:
        """That of the last stage."""
        return self.subject.report or PeakReport(self.subject.trace, self._flags, None, ())

    @cached_property
    def positions(self) -> dict[Step, int]:
        """Where each decision is among the steps of the whole trace."""
        ends = zip(self.stages, self.last_steps)
        return {
            step: i for stage, last in ends for i, step in enumerate(stage.steps, last - len(stage.steps))
        }

    def outline(self) -> dict[str, Any]:
        subject = self.subject
        trace = subject.trace
        name = trace.name if isinstance(trace, Log) else self.model(0).program.name
        refusal = subject.refusal
        diagnostics = refusal.diagnostics if refusal else ()
        flags = self._flags
        command = ["mlir-opt"] if self.is_upstream else ["memlab", "opt"]
        return {
            "name": name,
            "label": "MLIR" if self.is_upstream else "memlab" if flags or refusal else "as written",
            "stages": self._stage_outlines,
            "isLarge": self.is_large,
            "command": shlex.join([*command, name, *flags]) if flags and not isinstance(trace, Log) else "",
            "summary": subject.summary,
            "refusal": str(refusal or ""),
            "refused": [[d.line, d.message] for d in diagnostics if d.severity == "error"],
        }

    @cached_property
    def _stage_outlines(self) -> list[dict[str, Any]]:
        """`twin` and `listed` name the first stage with the same program and the same listing."""
        outlines: list[dict[str, Any]] = []
        for i, (stage, last) in enumerate(zip(self.stages, self.last_steps)):
            before = self.stages[i - 1]
            is_idle = i and type(stage) is type(before) is Stage and stage.program is before.program
            twin = outlines[-1]["twin"] if is_idle else i
            is_plain = is_idle and not (stage.steps or before.steps) and (i == 1 or twin < i - 1)
            outline = {
                "name": stage.name,
                "about": _about(stage),
                "decisions": len(stage.steps),
                "last": last,
            }
            outlines.append({**outline, "twin": twin, "listed": outlines[-1]["listed"] if is_plain else i})
        return outlines

    def counterpart(self) -> Subject:
        """The same input through MLIR's deallocation or, if that is what this trace did, through memlab's."""
        starts = (i for i, stage in enumerate(self.stages) if i and stage.name in _DEALLOCATING)
        program = self.stages[next(starts, 1) - 1].program
        with program.tool.limited_to(COMPARISON_SECONDS):  # on some programs MLIR's takes exponential time
            return through_passes(program, upstream=not self.is_upstream)

    def lowered_alias_checks(self, index: int) -> int:
        """How many alias checks the lowering of deallocations has turned into code, up to this stage."""
        lowerings = (i for i in range(1, index + 1) if self.stages[i].name == LOWER)
        return sum(self.stages[i - 1].counts["alias_checks"] for i in lowerings)

    def rows(self, index: int, base: int | None = None) -> tuple[list[Row], Sequence[Line]]:
        """The stage's lines as a diff against stage `base`, or the one before; and that stage's lines."""
        model, before = self.model(index), self._before(index if base is None else base + 1)
        old_lines: Sequence[Line] = ()
        changed: dict[int, str] = {}
        moved = model.moved if base is None else ()
        if before:
            with suppress(MemlabError):
                old_lines = before.lines
                changed = changes_by_id(before.written.module, model.written.module, moved)
        return merged(model.lines, old_lines, changed, moved), old_lines

    def listing(self, index: int, base: int | None = None) -> dict[str, Any]:
        model = self.model(index)
        steps = model.stage.steps if base is None else ()
        progress = model.progress if steps else None
        return {
            "rows": listing_rows(model.program, *self.rows(index, base), progress, model.function_names),
            "functions": list(model.functions),
            "busiest": model.busiest,
            "decisions": [_decision(step, model) for step in steps],
        }

    def summary(self, index: int) -> dict[str, Any]:
        model, before = self.model(index), self._before(index)
        changed = changes_by_id(before.written.module, model.written.module, model.moved) if before else {}
        function = model.peak_function
        peak = model.lifetimes(function).peak if function else Peak(0, 0, 0)
        return {
            "counts": {**model.stage.counts, "peak_bytes": peak.bytes},
            "peak": size_in_words(peak.bytes, peak.sign),
            "peak_of": _peak_of(model),
            "peak_caveat": peak.caveat,
            "changes": Counter(changed.values()),
            "idle": bool(before) and not changed and not model.stage.steps,
        }

    def decision_counts(self, index: int) -> dict[str, Any]:
        """The counts and the peak of `summary`, each as a list with an entry per decision."""
        model = self.model(index)
        function = model.peak_function
        peaks = model.lane_phases(function).peaks if function else [(0, "")] * len(model.stage.steps)
        return {
            "counts": {**model.progress.counts(), "peak_bytes": [size for size, _ in peaks]},
            "peak": [size_in_words(*peak) for peak in peaks],
            "peak_of": _peak_of(model),
        }

    def verdict(self, index: int) -> dict[str, Any]:
        return verdict_on(self.subject, index, self.model)


def _peak_of(model: StageModel) -> str:
    """The name of the function whose peak is given, if there are several."""
    function = model.peak_function
    return model.function_names[function] if function and len(model.functions) > 1 else ""


def _about(stage: Stage) -> str:
    if stage.name == INPUT:
        return "The program as it came."
    summary = f"{PASSES[stage.name].summary.capitalize()}." if stage.name in PASSES else ""
    return f"{summary} Run by the opt tool.".strip() if stage.upstream else summary


def _decision(step: Step, model: StageModel) -> dict[str, Any]:
    reason = step.reason
    return {
        "rule": step.rule,
        "reason": reason if reason.endswith(".") else f"{reason}.",
        "ops": [op.id for op in _subjects(step, model)],
        "values": [value.id for value in step.values],
        "buffers": [root.id for root in _roots(step, model)],
        "function": model.function_around(step.op),
        **({"conflict": conflict} if (conflict := _conflict(step)) else {}),
    }


def _conflict(step: Step) -> list[dict[str, Any]]:
    """The definition, the write and the read of the conflict that a step is due to, if there is one."""
    facts = step.facts.get("because", step).facts
    if step.rule not in (CONFLICT, INSERT) or "read" not in facts:
        return []
    tensor: Value = facts["definition"]
    definer = tensor.op or tensor.block.region.op
    return [
        {
            "id": op.id,
            "tensor": repr(tensor),
            "name": op.name if tensor.op or role != "definition" else "argument",
            "line": op.line,
            **source_fields(tensor if role == "definition" else op),
        }
        for role, op in (("definition", definer), ("write", facts["write"]), ("read", facts["read"]))
    ]


def _subjects(step: Step, model: StageModel) -> list[Op]:
    """The ops that a sentence is about, the chief one last. Constants and flags only serve them."""
    effects = model.program.contracts.effects
    edited = [
        op for op in (*step.erased, *step.created, *step.moved) if op.id in model.nodes or op in step.erased
    ]
    edited = [op for op in edited if effects(op).role is not Role.CONSTANT]
    chief = [op for op in edited if not is_support(op)] or [step.op]
    return [*(op for op in edited if op not in chief), *chief]


def _roots(step: Step, model: StageModel) -> list[Value]:
    """The buffers that a sentence names, each followed by the one that it is a view of."""
    found = []
    for value in step.values:
        source = value if value.type.is_buffer else None
        while source:
            found.append(source)
            views = dict(model.program.contracts.effects(source.op).views) if source.op else {}
            source = source.op.operands[views[source.index]] if source.op and source.index in views else None
    return list(dict.fromkeys(found))
