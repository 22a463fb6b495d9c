"""What must stay true of a program while it shrinks, tested for many candidates at once.

The interpreter rejects most candidates. The rest share one run of the opt tool.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from memlab.checker.replays import MENDABLE
from memlab.diagnose.behaviour import Outcome, Trial, attempt, difference, is_reproducible, lasting
from memlab.diagnose.judging import Break
from memlab.diagnose.stages import CRASH, INVALID_IR, WRONG_RESULT
from memlab.diagnose.tool_pipeline import UNVERIFIED, ToolPipeline
from memlab.errors import Source, ToolCrash, ToolError
from memlab.frontend.tagged import generic_text
from memlab.frontend.tool import GENERIC_FORM, PART_MARKER, SPLIT, OptTool
from memlab.interpreter import BufferInput, Fault, Keys, RunResult, Witness
from memlab.interpreter.faults import BAD_LAYOUT, OUT_OF_BOUNDS
from memlab.ir import Module
from memlab.ir.reader import read_generic
from memlab.program import Program
from memlab.trace import Trace

_CRASHED = "crashed"


def _through_tool(texts: Sequence[str], tool: OptTool, flags: Sequence[str]) -> list[str]:
    """What the tool makes of each text: "" if it fails, `_CRASHED` if it crashes."""
    places = [i for i, text in enumerate(texts) if text and text != _CRASHED]
    if not places:
        return list(texts)
    try:
        batch = f"\n{PART_MARKER}\n".join(texts[i] for i in places)
        outputs = tool.run([*GENERIC_FORM, *SPLIT, *flags], batch).output.split(PART_MARKER)
    except ToolCrash:
        outputs = [_CRASHED]
    except ToolError:  # it hangs on one of them, which is not worth more waiting
        outputs = [""] * len(places)
    if len(outputs) != len(places):
        half = places[len(places) // 2]
        if len(places) > 1:
            return _through_tool(texts[:half], tool, flags) + _through_tool(texts[half:], tool, flags)
        outputs = [""]
    found = dict(zip(places, outputs))
    return [found.get(i, text).strip() for i, text in enumerate(texts)]


def _text(program: Program) -> str:
    return generic_text(program.module, lambda node: "unknown", "")


def _survives(test: Callable[..., object], *arguments: Any) -> bool:
    """Candidates run before the tool verifies them, and on invalid IR the interpreter may raise anything."""
    try:
        return bool(test(*arguments))
    except Exception:
        return False


class Inputs:
    """A witness whose arguments follow the entry's parameters as some of those are dropped."""

    def __init__(self, program: Program, witness: Witness, steps: int) -> None:
        self.witness = witness
        self.steps = steps
        self._parameters = self._parameters_of(program)

    def _parameters_of(self, program: Program) -> list[int]:
        entry = Keys(program.module, program.contracts).find(self.witness.entry)
        return [parameter.id for parameter in entry.regions[0].blocks[0].args]

    def positions(self, candidate: Program) -> list[int]:
        return [self._parameters.index(kept) for kept in self._parameters_of(candidate)]

    def witness_for(self, candidate: Program) -> Witness:
        positions = self.positions(candidate)
        given = dict(enumerate(self.witness.arguments))
        arguments = [given.get(position) for position in positions]
        moved = {old: new for new, old in enumerate(positions)}
        for i, argument in enumerate(arguments):
            if isinstance(argument, BufferInput) and argument.same_as is not None:
                arguments[i] = argument._replace(same_as=moved.get(argument.same_as))
        return self.witness._replace(arguments=arguments)

    def run(self, program: Program, witness: Witness, kind: str) -> RunResult:
        # An index may come from data, which only a full run computes.
        in_full = kind in (OUT_OF_BOUNDS, BAD_LAYOUT)
        return program.run(witness, lifetimes_only=not in_full, max_steps=self.steps)


def _step_budget(program: Program, witness: Witness) -> int:
    """A rewrite can make a loop endless, so a candidate may run only a little longer than the original."""
    return 4 * program.run(witness, lifetimes_only=True, check_bounds=False).steps + 2000


class Goal:
    """`width` is how many candidates it pays to test together."""

    width = 24

    def holds(self, candidates: Sequence[Program]) -> list[bool]:
        raise NotImplementedError


class SameFault(Goal):
    """The same op commits the same fault, on a buffer from the same allocation and after the same free."""

    def __init__(self, program: Program, fault: Fault) -> None:
        self._kind = fault.kind
        self._identity = fault_identity(fault)
        self._inputs = Inputs(program, fault.witness, _step_budget(program, fault.witness))

    def fault_in(self, candidate: Program) -> Fault | None:
        run = self._inputs.run(candidate, self._inputs.witness_for(candidate), self._kind)
        return next((fault for fault in run.faults if fault_identity(fault) == self._identity), None)

    def holds(self, candidates: Sequence[Program]) -> list[bool]:
        texts = [_text(c) if _survives(self.fault_in, c) else "" for c in candidates]
        return [text not in ("", _CRASHED) for text in _through_tool(texts, candidates[0].tool, ())]


def fault_identity(fault: Fault) -> tuple[object, ...]:
    return fault.kind, *(op and op.id for op in (fault.op, fault.free_op, fault.allocation_op))


class Confirmed(Goal):
    """A goal whose successes must also pass a slower test."""

    width = 1

    def __init__(self, goal: Goal, confirms: Callable[[Program], object]) -> None:
        self._goal = goal
        self._confirms = confirms

    def holds(self, candidates: Sequence[Program]) -> list[bool]:
        return [ok and bool(self._confirms(c)) for c, ok in zip(candidates, self._goal.holds(candidates))]


class SamePass(Goal):
    """The same pass breaks the program in the same way, and nothing is wrong before it."""

    def __init__(self, pipeline: ToolPipeline, trace: Trace, found: Break) -> None:
        self._pipeline = pipeline
        self._found = found
        self._leaks_pending = trace[found.number - 1].leaks_pending
        self._inputs = None
        if witness := found.witness:
            steps = max(_step_budget(trace[i].program, witness) for i in (0, found.number))
            self._inputs = Inputs(trace[0].program, witness, steps)
        # A crash takes its whole batch with it.
        self.width = 1 if found.kind == CRASH else self.width

    def holds(self, candidates: Sequence[Program]) -> list[bool]:
        found, tool = self._found, self._pipeline.tool
        texts = [_text(c) if _survives(self._is_sound, c, c) else "" for c in candidates]
        if found.kind == CRASH:
            crashing = [
                text if after == _CRASHED else ""
                for text, after in zip(texts, self._after(texts, found.number))
            ]
            return [text not in ("", _CRASHED) for text in self._after(crashing, found.number - 1)]
        befores = ["" if text == _CRASHED else text for text in self._after(texts, found.number - 1)]
        guilty = [*self._pipeline.settings, self._pipeline.passes[found.number - 1].flag]
        afters = _through_tool(befores, tool, guilty)
        if found.kind == INVALID_IR:
            failed = [before if not after else "" for before, after in zip(befores, afters)]
            return [bool(text) for text in _through_tool(failed, tool, [*guilty, UNVERIFIED])]
        return [
            after not in ("", _CRASHED) and _survives(self._breaks, candidate, before, after)
            for candidate, before, after in zip(candidates, befores, afters)
        ]

    def _after(self, texts: list[str], count: int) -> list[str]:
        """The texts after the first `count` passes."""
        for flags in self._pipeline.commands(count) or [[]]:
            texts = _through_tool(texts, self._pipeline.tool, flags)
        return texts

    def _trial(self, candidate: Program) -> Trial:
        trial = self._found.trial
        assert trial and self._inputs
        kept = self._inputs.positions(candidate)
        return Trial(trial.entry, tuple(trial.types[i] for i in kept), tuple(trial.seeds[i] for i in kept))

    def _outcome(self, program: Program, candidate: Program) -> Outcome | None:
        assert self._inputs
        outcome = attempt(program, self._trial(candidate), max_steps=self._inputs.steps)
        return outcome if outcome and outcome.is_complete else None

    def _faults(self, program: Program, candidate: Program) -> list[Fault] | None:
        assert self._inputs
        run = self._inputs.run(program, self._inputs.witness_for(candidate), self._found.kind)
        return None if run.reason else run.faults

    def _is_sound(self, program: Program, candidate: Program) -> bool:
        if self._inputs is None:
            return True
        if self._found.kind == WRONG_RESULT:
            outcome = self._outcome(program, candidate)
            return bool(outcome and is_reproducible(program, self._trial(candidate), outcome))
        faults = self._faults(program, candidate)
        must_not_leak = self._found.kind in MENDABLE and not self._leaks_pending and program is not candidate
        return faults is not None and not (faults if must_not_leak else lasting(faults))

    def _breaks(self, candidate: Program, before_text: str, after_text: str) -> bool:
        def read(text: str) -> Program:
            module = Module(read_generic(text)[0], Source(candidate.name), candidate.module.resources)
            return Program(module, candidate.contracts, candidate.tool)

        if self._found.kind != WRONG_RESULT:
            faults = self._faults(read(after_text), candidate) or []
            is_broken = self._found.kind in [fault.kind for fault in lasting(faults)[:1] or faults]
            return is_broken and self._is_sound(read(before_text), candidate)
        original, after = self._outcome(candidate, candidate), self._outcome(read(after_text), candidate)
        if not (original and after and difference(original, after)):
            return False
        before = self._outcome(read(before_text), candidate)
        return before is not None and not difference(original, before)
