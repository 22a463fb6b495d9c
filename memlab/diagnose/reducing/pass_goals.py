"""Goals for reducing a pass bug: the pass still breaks the program, and nothing is wrong before it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

from memlab.checker.replay.replays import MENDABLE
from memlab.diagnose.blaming.first_broken_stage import Break
from memlab.diagnose.common.behaviour import Trial, TrialResult, attempt, difference, is_reproducible, lasting
from memlab.diagnose.common.stages import CRASH, INVALID_IR, REFUSED, WRONG_RESULT
from memlab.diagnose.common.tool_pipeline import UNVERIFIED, ToolPipeline
from memlab.diagnose.reducing.bug_report import reproducer_text
from memlab.diagnose.reducing.goals import (
    CRASHED,
    RUNS_AT_ONCE,
    Goal,
    Inputs,
    at_once,
    batch_text,
    survives,
    text_for_tool,
    through_tool,
)
from memlab.diagnose.reducing.leak_cause import leak_causes
from memlab.diagnose.reducing.reproducer_validity import Soundness
from memlab.errors import Source
from memlab.interpreter import Fault
from memlab.ir import Module
from memlab.ir.reader import read_generic
from memlab.program import Program
from memlab.trace import Trace

_FAILURES_OF_A_STEP = 2
_FAILURES_OF_THE_RESULT = 6
_MISSES_IN_A_ROW = 5
_ERROR = re.compile(r"error: (.*)")


def same_pass(pipeline: ToolPipeline, trace: Trace, found: Break) -> Goal:
    goals = {
        CRASH: _SameCrash,
        INVALID_IR: _SameInvalidIR,
        REFUSED: _SameRefusal,
        WRONG_RESULT: _SameWrongResult,
    }
    return goals.get(found.kind, _SameNewFault)(pipeline, trace, found)


class _SamePass(Goal):
    def __init__(self, pipeline: ToolPipeline, trace: Trace, found: Break) -> None:
        self._pipeline, self._trace, self._found = pipeline, trace, found
        self._guilty = [*pipeline.settings, pipeline.passes[found.number - 1].flag]
        self._soundness = Soundness(trace[0].program)

    def admits(self, candidate: Program) -> bool:
        return survives(self._soundness.is_kept_by, candidate)

    def _texts(self, candidates: Sequence[Program]) -> list[str]:
        return [text_for_tool(c) if survives(self._soundness.stays_aligned, c) else "" for c in candidates]

    def _through(self, texts: list[str], count: int) -> list[str]:
        """The texts after the first `count` passes."""
        for flags in self._pipeline.commands(count) or [[]]:
            texts = through_tool(texts, self._pipeline.tool, flags)
        return texts

    def _before(self, texts: list[str]) -> list[str]:
        return ["" if text == CRASHED else text for text in self._through(texts, self._found.number - 1)]


class _SameFailure(_SamePass):
    """A pass that uses memory which it has freed may crash, or make invalid IR, in only some of its runs."""

    width = 12
    cost = 2

    @cached_property
    def _fails_as_text(self) -> bool:
        return self._fails(self._trace[0].program, 1)

    def _fails(self, program: Program, times: int) -> bool:
        fails = partial(self._pipeline.fails_on, count=self._found.number, kind=self._found.kind)
        return all(at_once(fails, [reproducer_text(program)] * times))

    def _keeps_failing(self, candidate: Program, times: int) -> bool:
        """If the bug report's command line shows it for the original, it must for the reproducer."""
        return survives(self._fails, candidate, times) or not self._fails_as_text

    def admits(self, candidate: Program) -> bool:
        return super().admits(candidate) and self._keeps_failing(candidate, _FAILURES_OF_A_STEP)

    def repeats(self, candidate: Program) -> bool:
        return self._keeps_failing(candidate, _FAILURES_OF_THE_RESULT)


class _SameCrash(_SameFailure):
    _misses = 0

    def holds(self, candidates: Sequence[Program]) -> Iterator[bool]:
        """A crash takes its whole batch with it, so candidates share a run only while crashes are rare."""

        def crashes(text: str) -> bool:
            return bool(text) and through_tool([text], self._pipeline.tool, self._guilty) == [CRASHED]

        texts = self._before(self._texts(candidates))
        if self._misses >= _MISSES_IN_A_ROW and not crashes(batch_text(texts)):
            texts = [""] * len(texts)
        for start in range(0, len(texts), RUNS_AT_ONCE):
            for has_crashed in at_once(crashes, texts[start : start + RUNS_AT_ONCE]):
                self._misses = 0 if has_crashed else self._misses + 1
                yield has_crashed


class _SameInvalidIR(_SameFailure):
    def holds(self, candidates: Sequence[Program]) -> list[bool]:
        tool, guilty = self._pipeline.tool, self._guilty
        befores = self._before(self._texts(candidates))
        afters = through_tool(befores, tool, guilty)
        failed = ["" if after else before for before, after in zip(befores, afters)]
        return list(map(bool, through_tool(failed, tool, [*guilty, UNVERIFIED])))


class _SameRefusal(_SamePass):
    """The pass fails with the same first error."""

    width = 12
    cost = 2

    @cached_property
    def _expected(self) -> list[str] | None:
        return self._error(text_for_tool(self._trace[self._found.number - 1].program))

    def _error(self, text: str) -> list[str] | None:
        """None if the pass succeeds. It may fail without a word."""
        outcome = self._pipeline.tool.run(self._guilty, text)
        return None if outcome.ok else _ERROR.findall(outcome.errors)[:1]

    def holds(self, candidates: Sequence[Program]) -> Iterator[bool]:
        def is_refused(pair: tuple[str, str]) -> bool:
            before, after = pair
            return bool(before) and not after and survives(lambda: self._error(before) == self._expected)

        befores = self._before(self._texts(candidates))
        pairs = list(zip(befores, through_tool(befores, self._pipeline.tool, self._guilty)))
        for start in range(0, len(pairs), RUNS_AT_ONCE):
            yield from at_once(is_refused, pairs[start : start + RUNS_AT_ONCE])


class _SameMiscompile(_SamePass):
    """The witness's run goes wrong after the pass, and not before it."""

    @cached_property
    def _inputs(self) -> Inputs:
        found, trace = self._found, self._trace
        assert found.witness
        return Inputs(found.witness, found.kind, trace[0].program, trace[found.number].program)

    def holds(self, candidates: Sequence[Program]) -> list[bool]:
        def passes(test: Callable[[Program, Program], bool], candidate: Program, text: str) -> bool:
            return text not in ("", CRASHED) and survives(lambda: test(candidate, _read(text, candidate)))

        texts = self._texts(candidates)
        afters = zip(candidates, texts, self._through(texts, self._found.number))
        broken = [text if passes(self._is_broken, c, after) else "" for c, text, after in afters]
        return [passes(self._is_intact, c, before) for c, before in zip(candidates, self._before(broken))]

    def _is_broken(self, candidate: Program, after: Program) -> bool:
        raise NotImplementedError

    def _is_intact(self, candidate: Program, before: Program) -> bool:
        raise NotImplementedError


class _SameNewFault(_SameMiscompile):
    @cached_property
    def _causes(self) -> set[str]:
        return leak_causes(self._found.fault) if self._found.fault else set()

    def _faults(self, candidate: Program, stage: Program) -> list[Fault] | None:
        run = self._inputs.run(stage, candidate)
        return None if run.reason else run.faults

    def _is_broken(self, candidate: Program, after: Program) -> bool:
        faults = self._faults(candidate, after) or []
        same = (fault for fault in lasting(faults)[:1] or faults if fault.kind == self._found.kind)
        return any(leak_causes(fault) >= self._causes for fault in same)

    def _is_intact(self, candidate: Program, before: Program) -> bool:
        faults = self._faults(candidate, before)
        may_leak = self._found.kind not in MENDABLE or self._trace[self._found.number - 1].leaks_pending
        is_faultless = faults is not None and not (lasting(faults) if may_leak else faults)
        return is_faultless and self._soundness.initialises(candidate)


class _SameWrongResult(_SameMiscompile):
    def _trial(self, candidate: Program) -> Trial:
        trial = self._found.trial
        assert trial
        types = tuple(parameter.type for parameter in self._inputs.parameters(candidate))
        seeds = tuple((*trial.seeds, 0)[i] for i in self._inputs.positions(candidate))
        return Trial(trial.entry, types, seeds, trial.results)

    def _outcomes(self, candidate: Program, stage: Program) -> list[TrialResult]:
        """The results of the candidate and of the stage; empty unless the candidate runs to its end."""
        right, other = (
            attempt(p, self._trial(candidate), max_work=self._inputs.steps) for p in (candidate, stage)
        )
        return (
            [right, other] if right and right.is_complete and other and not lasting(other.run.faults) else []
        )

    def _is_broken(self, candidate: Program, after: Program) -> bool:
        outcomes = self._outcomes(candidate, after)
        return bool(outcomes and difference(*outcomes)) and is_reproducible(
            candidate, self._trial(candidate), outcomes[0]
        )

    def _is_intact(self, candidate: Program, before: Program) -> bool:
        outcomes = self._outcomes(candidate, before)
        return bool(outcomes) and outcomes[1].is_complete and not difference(*outcomes)


def _read(text: str, candidate: Program) -> Program:
    module = Module(
        read_generic(text, candidate.module.source)[0], Source(candidate.name), candidate.module.resources
    )
    return Program(module, candidate.contracts, candidate.tool)
