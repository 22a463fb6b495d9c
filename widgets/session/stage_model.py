"""What the views know about one stage. Each part is worked out when it is first asked for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any
from weakref import WeakKeyDictionary

from memlab.widgets.panes import runs
from memlab.widgets.panes.origins import OriginsModel
from memlab.widgets.panes.ownership import OwnershipModel
from memlab.widgets.panes.timeline import TimelineModel

from memlab.analysis.lanes import Lifetimes
from memlab.analysis.lifetimes import lifetimes
from memlab.errors import InputError
from memlab.frontend.listing import Line, listing
from memlab.interpreter import Fault, Keys, RunResult
from memlab.ir import Block, Op, Value
from memlab.program import Program
from memlab.trace import Stage

PICTURES = ("origins", "ownership", "timeline")
PictureModel = OriginsModel | OwnershipModel | TimelineModel
Inputs = Mapping[str, Any] | None
# Idle stages and several views share a program, and printing it takes a run of the opt tool.
_LINES: WeakKeyDictionary[Program, list[Line]] = WeakKeyDictionary()


class StageModel:
    """`faults` and `run` are those that the user came with."""

    def __init__(self, stage: Stage, faults: Sequence[Fault] = (), run: RunResult | None = None) -> None:
        self.stage = stage
        self.program: Program = stage.program
        self.given_faults = faults
        self.given_run = run
        self.lifetimes = lru_cache(None)(self._lifetimes)
        self._picture_model = lru_cache(16)(self._make_picture_model)

    @property
    def lines(self) -> list[Line]:
        if self.program not in _LINES:
            _LINES[self.program] = listing(self.program.module, self.program.tool)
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

    def function_around(self, node: Op | Value | Block) -> str:
        op = node if isinstance(node, Op) else (node.block if isinstance(node, Value) else node).region.op
        return next((self._names_by_id[o.id] for o in (op, *op.ancestors()) if o.id in self._names_by_id), "")

    @cached_property
    def _names_by_id(self) -> dict[int, str]:
        return {function.id: name for function, name in self.function_names.items()}

    @cached_property
    def nodes(self) -> dict[int, Op | Value | Block]:
        ops = self.program.module.walk()
        blocks = [block for op in ops for region in op.regions for block in region.blocks]
        values = [
            *(value for op in ops for value in op.results),
            *(a for block in blocks for a in block.args),
        ]
        every: list[Op | Value | Block] = [*ops, *blocks, *values]
        return {node.id: node for node in every}

    @cached_property
    def faults(self) -> list[Fault]:
        """Those that the user came with, or else the checker's."""
        return list(self.given_faults or self.stage.check().faults)

    def _lifetimes(self, function: Op) -> Lifetimes:
        return lifetimes(self.program.analysis, function)

    def fields(self, name: str) -> list[runs.Field]:
        """The inputs of a run of this function, preset to those of the user's run or fault."""
        function = self.function(name)
        witnesses = [each.witness for each in (self.given_run, *self.given_faults) if each]
        preset = next((w for w in witnesses if self.keys.find(w.entry) is function), None)
        return runs.fields(self.program, function, self.keys, preset)

    def picture_model(self, view: str, name: str, inputs: Inputs = None) -> PictureModel:
        typed = None if inputs is None else tuple((key, runs.as_typed(x)) for key, x in inputs.items())
        return self._picture_model(view, name, typed)

    def _make_picture_model(
        self, view: str, name: str, inputs: tuple[tuple[str, str], ...] | None
    ) -> PictureModel:
        function, program = self.function(name), self.program
        if view == "origins":
            return OriginsModel(program.analysis.origins(function))
        if view == "ownership":
            return OwnershipModel(self.stage, function)
        if inputs is None:
            return TimelineModel(self.lifetimes(function))
        run = self.given_run
        if inputs or not run or self.keys.find(run.witness.entry) is not function:
            witness = runs.witness(self.function_names[function], function, self.fields(name), dict(inputs))
            run = runs.heap_history(program, witness)
        return TimelineModel(runs.lifetimes_of(run), along_run=True, outcome=runs.outcome(run))
