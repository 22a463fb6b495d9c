"""What the views know about one stage. Each part is worked out when it is first asked for."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Sequence
from functools import cached_property, lru_cache
from typing import TypeVar, cast
from weakref import WeakKeyDictionary

from memlab.analysis.lanes import Lifetimes
from memlab.analysis.lifetimes import highest_peak, lifetimes
from memlab.errors import InputError
from memlab.frontend.listing import Line, listing
from memlab.interpreter import Fault, Keys, RunResult
from memlab.ir import Block, Op, Value
from memlab.program import Program
from memlab.trace import Stage
from memlab.widgets.session.lane_phases import LanePhases
from memlab.widgets.session.progress import Progress

T = TypeVar("T")
_DEEPEST_CALL = 3  # to which a peak follows each decision in a callee
# Idle stages and several views share a program, and printing it takes a run of the opt tool.
_LINES: WeakKeyDictionary[Program, list[Line]] = WeakKeyDictionary()


def forget(program: Program) -> None:
    """Drop all that has been worked out about a program."""
    _LINES.pop(program.followed, None)
    program.forget()


class StageModel:
    """`faults` and `run` are set if the view was opened on a fault or a run of this stage.

    `before` is the stage on which this one's pass ran, if that made decisions.
    """

    def __init__(
        self,
        stage: Stage,
        before: StageModel | None = None,
        faults: Sequence[Fault] = (),
        run: RunResult | None = None,
    ) -> None:
        self.stage = stage
        self.before = before
        self.written: Program = stage.program  # what the listing shows
        self.program = stage.program.followed  # what the other panes are about
        self.given_faults = faults
        self.given_run = run
        self.lifetimes = lru_cache(None)(self._lifetimes)
        self.lane_phases = lru_cache(None)(self._lane_phases)
        self._cached = lru_cache(16)(lambda make, *arguments: make(self, *arguments))

    @property
    def lines(self) -> list[Line]:
        if self.program not in _LINES:
            _LINES[self.program] = listing(self.written.module, self.program.tool)
        return _LINES[self.program]

    @cached_property
    def keys(self) -> Keys:
        return Keys(self.program.module, self.program.contracts)

    @cached_property
    def function_names(self) -> dict[Op, str]:
        return {function: self.keys.function(function) for function in self.program.functions}

    @cached_property
    def functions(self) -> dict[str, Op]:
        return {name: function for function, name in self.function_names.items()}

    @cached_property
    def busiest(self) -> str:
        """The function that does most with buffers or, failing that, the largest."""
        effects = self.program.contracts.effects

        def weight(function: Op) -> tuple[bool, int, int]:
            ops = function.walk()
            return not function.generated, sum(effects(op).touches_buffers for op in ops), len(ops)

        return max(self.functions, key=lambda name: weight(self.functions[name]), default="")

    def function(self, name: str) -> Op:
        """A stage that lacks the function shows its busiest instead."""
        if not self.functions:
            raise InputError("this program has no function with a body")
        return self.functions.get(name) or self.functions[self.busiest]

    def ops_reached(self, name: str) -> int:
        """How many ops there are in a function and in all that it calls, however deeply."""
        graph, reached = self.program.analysis.calls, [self.function(name)]
        seen = set(reached)
        for function in reached:
            callees = {graph.callee[call] for call in graph.calls_in[function] if call in graph.callee} - seen
            seen |= callees
            reached += callees
        return sum(len(graph.ops[function]) for function in reached)

    def function_around(self, node: Op | Value | Block) -> str:
        op = node if isinstance(node, Op) else (node.block if isinstance(node, Value) else node).region.op
        return next((self._names_by_id[o.id] for o in (op, *op.ancestors()) if o.id in self._names_by_id), "")

    @cached_property
    def _names_by_id(self) -> dict[int, str]:
        return {function.id: name for function, name in self.function_names.items()}

    @cached_property
    def nodes(self) -> dict[int, Op | Value | Block]:
        ops = [op for form in dict.fromkeys((self.written, self.program)) for op in form.module.walk()]
        blocks = [block for op in ops for region in op.regions for block in region.blocks]
        results = (value for op in ops for value in op.results)
        every: list[Op | Value | Block] = [*ops, *blocks, *results, *(a for b in blocks for a in b.args)]
        return {node.id: node for node in every}

    @cached_property
    def faults(self) -> list[Fault]:
        """The faults that the view was opened on, and then the others that the checker finds."""
        given = {fault.identity for fault in self.given_faults}
        return [*self.given_faults, *(f for f in self.stage.check().faults if f.identity not in given)]

    def fault(self, number: int) -> Fault | None:
        """One that was given needs no check."""
        faults = self.given_faults if number < len(self.given_faults) else self.faults
        return faults[number] if number < len(faults) else None

    def _lifetimes(self, function: Op) -> Lifetimes:
        return lifetimes(self.program.analysis, function)

    @cached_property
    def peak_function(self) -> Op | None:
        """The function whose peak stands for the stage's."""
        return highest_peak(self.program.analysis)

    @cached_property
    def progress(self) -> Progress:
        return Progress((self.before or self).written, self.written, self.stage.steps)

    @cached_property
    def moved(self) -> Collection[int]:
        """The ids of the ops that this stage's decisions moved."""
        return dict.fromkeys(op.id for step in self.stage.steps for top in step.moved for op in top.walk())

    def earlier(self, function: Op) -> Op | None:
        """The function as it was before the first decision, if it was there."""
        before = self.before or self
        return before.functions.get(before._names_by_id.get(function.id, ""))

    def _lane_phases(self, function: Op, depth: int = 0) -> LanePhases:
        def of_callee(callee: Op) -> LanePhases | None:
            now = self.functions.get(self._names_by_id.get(callee.id, ""))
            return self.lane_phases(now, depth + 1) if now and depth < _DEEPEST_CALL else None

        earlier = self.earlier(function)
        before = (self.before or self).lifetimes(earlier) if earlier else Lifetimes((), ())
        return LanePhases(self.progress, function, before, self.lifetimes(function), of_callee)

    def cached(self, make: Callable[..., T], *arguments: Hashable) -> T:
        """`make(self, *arguments)`, kept for later requests. Panes keep their models here."""
        return cast(T, self._cached(make, *arguments))

    def cached_before(self, make: Callable[..., T], function: str) -> T | None:
        """`cached`, for a function as it was before the first decision, if it was there."""
        before, earlier = self.before or self, self.earlier(self.function(function))
        return before.cached(make, before.function_names[earlier]) if earlier else None
