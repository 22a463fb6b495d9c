"""The analyses of every function of a module, each computed when first asked for."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property

from memlab.analysis.calls import CallGraph
from memlab.analysis.flow import Flow, FunctionSummary, Origin
from memlab.analysis.liveness import Liveness
from memlab.analysis.origins import Answer, Origins
from memlab.analysis.summaries import NOTHING_YET, after_cloning, of_indirect_call, summarize
from memlab.errors import InputError
from memlab.ir import Module, Op, Value
from memlab.semantics import Contracts
from memlab.semantics.ordering.index import Orderings


class Analysis:
    """Valid for as long as the module does not change.

    The functions in `cloning` are seen as they will be once they clone the results that they do not own,
    and the module as it will be `without` some frees.
    """

    def __init__(
        self, module: Module, contracts: Contracts, cloning: Collection[Op] = (), without: Collection[Op] = ()
    ) -> None:
        self.cloning = cloning
        self._without = without
        self.module = module
        self.contracts = contracts
        self._origins: dict[Op, Origins] = {}
        self._liveness: dict[Op, Liveness] = {}

    def __repr__(self) -> str:
        return f"<Analysis of {self.module.source.name}: {len(self.calls.ops)} functions>"

    @cached_property
    def calls(self) -> CallGraph:
        return CallGraph(self.module, self.contracts)

    @cached_property
    def orderings(self) -> Orderings:
        return Orderings(self.module.root, self.contracts, self.calls.symbols)

    def flow(self, function: Op) -> Flow:
        return self.origins(function).flow

    def origins(self, function: Op) -> Origins:
        summaries = self.summaries
        if function not in self._origins:
            self._origins[function] = self._analyse(function, summaries)
        return self._origins[function]

    def liveness(self, function: Op) -> Liveness:
        """Liveness of every value of the function, buffer or not."""
        if function not in self._liveness:
            self._liveness[function] = Liveness(function, self.contracts, lambda value: value)
        return self._liveness[function]

    def function_of(self, value: Value) -> Op:
        function = self.calls.function_of(value.block.region.op)
        if function is None:
            raise InputError(f"{value!r} is not within a function of this program")
        return function

    def resolve(self, value: Value) -> list[Value]:
        """The value and every value of its function that it may flow into."""
        return self.flow(self.function_of(value)).resolve(value)

    def resolve_reverse(self, value: Value) -> list[Value]:
        """The value and every value of its function that may flow into it."""
        return self.flow(self.function_of(value)).resolve_reverse(value)

    def origins_of(self, value: Value) -> list[Origin]:
        """The allocations, arguments and globals from which the value's buffer may come."""
        return self.flow(self.function_of(value)).origins(value)

    def same_allocation(self, a: Value, b: Value) -> Answer:
        """Yes, no or unknown, with the reason."""
        function = self.function_of(a)
        if function is not self.function_of(b):
            raise InputError(f"{a!r} and {b!r} are in different functions")
        if not (a.type.is_buffer and b.type.is_buffer):
            raise InputError(f"{b if a.type.is_buffer else a!r} is not a buffer")
        return self.origins(function).same_allocation(a, b)

    @cached_property
    def summaries(self) -> dict[Op, FunctionSummary]:
        """The summary of each function that is called. Recursive ones are iterated to a fixed point."""
        calls = self.calls
        summaries: dict[Op, FunctionSummary] = {}
        pending = dict.fromkeys(
            f for f in calls.callees_first if f in calls.calls_of or f in calls.indirect_calls_of
        )
        while pending:
            batch, pending = list(pending), {}
            for function in batch:
                pending.pop(function, None)
                origins = self._origins[function] = self._analyse(function, summaries)
                summary = summarize(origins)
                if function in self.cloning:
                    summary = after_cloning(summary)
                if summary != summaries.get(function, NOTHING_YET):
                    callers = (calls.function_of(call) for call in calls.callers_of(function))
                    pending.update({caller: None for caller in callers if caller and caller in self._origins})
                summaries[function] = summary
        return summaries

    def _analyse(self, function: Op, summaries: dict[Op, FunctionSummary]) -> Origins:
        calls = self.calls  # a flow that referred to this analysis would keep it alive

        def summary_of(call: Op) -> FunctionSummary | None:
            callee = calls.callee.get(call)
            if targets := calls.targets.get(call):
                return of_indirect_call([summaries.get(target, NOTHING_YET) for target in targets])
            return summaries.get(callee, NOTHING_YET) if callee else None

        ops = calls.ops[function]
        ops = [op for op in ops if op not in self._without] if self._without else ops
        return Origins(Flow(function, ops, self.contracts, summary_of))
