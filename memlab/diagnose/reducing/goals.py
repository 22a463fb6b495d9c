"""What must stay true of a program while it shrinks, tested for many candidates at once.

The candidates of a batch share their runs of the opt tool, which takes longer to start than to work.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any, TypeVar

from memlab.diagnose.common.stages import WRONG_RESULT
from memlab.diagnose.reducing.leak_cause import leak_causes
from memlab.diagnose.reducing.reproducer_validity import step_budget
from memlab.errors import MemlabError, ToolCrash, ToolError
from memlab.frontend.tagged import generic_text
from memlab.frontend.tool import GENERIC_FORM, PART_MARKER, SPLIT, OptTool
from memlab.interpreter import BufferInput, Fault, Keys, RunResult, Witness
from memlab.interpreter.records.faults import NEED_A_FULL_RUN, UNINITIALIZED_READ
from memlab.interpreter.running import MAX_STEPS
from memlab.ir import Value
from memlab.program import Program

CRASHED = "crashed"
RUNS_AT_ONCE = 3
# memlab refuses the candidate, or meets an operand, a value or an attribute that does not fit its op.
_INVALID_CANDIDATE = (MemlabError, LookupError, ValueError)
Item = TypeVar("Item")
Result = TypeVar("Result")


def at_once(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map in threads, for work that mostly waits for the opt tool."""
    with ThreadPoolExecutor(RUNS_AT_ONCE) as pool:
        return list(pool.map(work, items))


def batch_text(texts: Sequence[str]) -> str:
    return f"\n{PART_MARKER}\n".join(filter(None, texts))


def through_tool(texts: Sequence[str], tool: OptTool, flags: Sequence[str]) -> list[str]:
    """What the tool makes of each text: "" if it fails, `CRASHED` if it crashes."""
    places = [i for i, text in enumerate(texts) if text and text != CRASHED]
    if not places:
        return list(texts)
    try:
        batch = batch_text([texts[i] for i in places])
        outputs = tool.run([*GENERIC_FORM, *SPLIT, *flags], batch).output.split(PART_MARKER)
    except ToolCrash:
        outputs = [CRASHED]
    except ToolError:  # it hangs on one of them, which is not worth more waiting
        outputs = [""] * len(places)
    if len(places) == 1 and len(outputs) != 1:
        outputs = [""]
    elif len(outputs) != len(places):  # a crash: try again in smaller batches
        step = math.ceil(len(places) / RUNS_AT_ONCE)
        groups = [[texts[i] for i in places[start : start + step]] for start in range(0, len(places), step)]
        outputs = list(chain.from_iterable(at_once(lambda group: through_tool(group, tool, flags), groups)))
    found = dict(zip(places, outputs))
    return [found.get(i, text).strip() for i, text in enumerate(texts)]


def text_for_tool(program: Program) -> str:
    return generic_text(program.module, lambda node: "unknown", "")


def survives(test: Callable[..., object], *arguments: Any) -> bool:
    """Whether a test holds of a candidate, which may be invalid IR because the tool has yet to verify it."""
    try:
        return bool(test(*arguments))
    except _INVALID_CANDIDATE:
        return False


class Inputs:
    """A witness whose arguments follow the entry's parameters as some of those are dropped."""

    def __init__(self, witness: Witness, kind: str, program: Program, *later: Program) -> None:
        self.witness = witness
        # An index may come from data, which only a full run computes.
        self._in_full = kind in (*NEED_A_FULL_RUN, WRONG_RESULT)

        def runs(steps: int) -> Iterator[RunResult]:
            return (
                p.run(witness, lifetimes_only=not self._in_full, max_steps=steps) for p in (program, *later)
            )

        self.steps = step_budget(program, runs, MAX_STEPS)
        self._positions = {value.id: i for i, value in enumerate(self.parameters(program))}

    def parameters(self, program: Program) -> Sequence[Value]:
        return (
            Keys(program.followed.module, program.followed.contracts)
            .find(self.witness.entry)
            .regions[0]
            .blocks[0]
            .args
        )

    def positions(self, candidate: Program) -> list[int]:
        """The original position of each parameter; -1 for a new one, which is given zero."""
        return [self._positions.get(value.id, -1) for value in self.parameters(candidate)]

    def _witness_for(self, candidate: Program) -> Witness:
        positions = self.positions(candidate)
        given = dict(enumerate(self.witness.arguments))
        arguments = [given.get(position) for position in positions]
        moved = {old: new for new, old in enumerate(positions)}
        for i, argument in enumerate(arguments):
            if isinstance(argument, BufferInput) and argument.same_as is not None:
                arguments[i] = argument._replace(same_as=moved.get(argument.same_as))
        return self.witness._replace(arguments=arguments)

    def run(self, program: Program, candidate: Program) -> RunResult:
        """Run a candidate, or what passes have made of it."""
        return program.run(
            self._witness_for(candidate), lifetimes_only=not self._in_full, max_steps=self.steps
        )

    def reads_unset_memory(self, candidate: Program) -> bool:
        run = candidate.run(self._witness_for(candidate), lifetimes_only=False, max_steps=self.steps)
        return any(fault.kind == UNINITIALIZED_READ for fault in run.faults)


class Goal:
    """A property to keep. `width` is the best size of a batch, `cost` the relative cost of a test."""

    width = 48
    cost = 1

    def holds(self, candidates: Sequence[Program]) -> Iterable[bool]:
        raise NotImplementedError

    def admits(self, candidate: Program) -> bool:
        """A slower test, for a candidate that holds and is about to be kept."""
        return True

    def repeats(self, candidate: Program) -> bool:
        """The slowest test, for the final result: whether it fails in the same way on every run."""
        return True


class SameFault(Goal):
    """The same op commits the same fault, on a buffer from the same allocation and after the same free."""

    def __init__(self, program: Program, fault: Fault) -> None:
        self._identity = _identity_of(fault)
        self._causes = leak_causes(fault)
        self._inputs = Inputs(fault.witness, fault.kind, program)
        self._may_read_unset_memory = self._inputs.reads_unset_memory(program)

    def _fault_in(self, candidate: Program) -> Fault | None:
        run = self._inputs.run(candidate, candidate)
        same = (fault for fault in run.faults if _identity_of(fault) == self._identity)
        return next((fault for fault in same if leak_causes(fault) >= self._causes), None)

    def holds(self, candidates: Sequence[Program]) -> list[bool]:
        texts = [text_for_tool(c) if survives(self._fault_in, c) else "" for c in candidates]
        return [text not in ("", CRASHED) for text in through_tool(texts, candidates[0].tool, ())]

    def admits(self, candidate: Program) -> bool:
        """A dropped store must not put a new fault before the one that is kept."""
        return self._may_read_unset_memory or not self._inputs.reads_unset_memory(candidate)


def _identity_of(fault: Fault) -> tuple[object, ...]:
    return fault.kind, *(op and op.id for op in (fault.op, fault.free_op, fault.allocation_op))


class Confirmed(Goal):
    """A goal whose successes must also pass a slower test."""

    def __init__(self, goal: Goal, confirms: Callable[[Program], object]) -> None:
        self.width, self.cost = goal.width, 4 * goal.cost
        self._goal = goal
        self._confirms = confirms

    def holds(self, candidates: Sequence[Program]) -> Iterable[bool]:
        return self._goal.holds(candidates)

    def admits(self, candidate: Program) -> bool:
        return self._goal.admits(candidate) and bool(self._confirms(candidate))
