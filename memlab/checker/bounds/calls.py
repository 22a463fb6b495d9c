"""The part of a walk that follows calls: into the callee, or past it if it is settled or external."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Protocol

from memlab.checker.bounds.loops import Edge
from memlab.checker.bounds.ops import accesses, kernels
from memlab.checker.bounds.paths import BRANCH
from memlab.checker.bounds.state import Call, State
from memlab.checker.bounds.terms import (
    at_most,
    symbol,
)
from memlab.checker.bounds.values import unknown
from memlab.ir import Op, Region, Value
from memlab.semantics.execution import never_returns

_OPS_FOR_RESULTS = 300  # how many ops of callees a walk goes through only to learn their results


class Callees(Protocol):
    allowance: int

    def is_settled(self, function: Op) -> bool: ...

    def written_by(self, function: Op) -> Collection[Value | None]: ...


class Calls:
    """`region` walks a callee's body, and `leave` gives a call the values with which that body ends."""

    def __init__(
        self,
        state: State,
        callees: Callees,
        overwritten: Collection[Value],
        region: Callable[[Region], list[Edge]],
        leave: Callable[[Op, Sequence[Edge]], bool],
    ) -> None:
        self.state, self._callees, self._overwritten = state, callees, overwritten
        self._region, self._leave = region, leave
        self._running = [state.entry]
        self._allowance = _OPS_FOR_RESULTS + len(state.facts.ops[state.entry])

    def define_input(self, value: Value) -> None:
        self.state.set(value, unknown(value.type, value))
        if value not in self._overwritten:
            self.state.inputs.add(value)

    def follow(self, op: Op) -> bool:
        """False if the run cannot go on after the call."""
        facts = self.state.facts
        if op in facts.targets:
            return self._indirect_call(op)
        callee = kernels.launched(facts, op) or facts.callee.get(op)
        return self._call_of(op, callee, op.operands) if callee else self._external_call(op)

    def _indirect_call(self, op: Op) -> bool:
        """Unless a constant names the callee, it may be any function of its type whose address is taken."""
        state, before, (pointer, *arguments) = self.state, self.state.path, op.operands
        targets = state.facts.targets[op]
        if pointer.op and pointer.op.name == "func.constant":
            named = state.facts.symbols.lookup(pointer.op, pointer.op.attr("value") or "")
            return self._call_of(op, named, arguments) if named in targets else self._external_call(op)
        for target in targets:
            state.assume(at_most(1, symbol(0, 1)), BRANCH)
            self._call_of(op, target, arguments)
            state.path = before
        state.values.update(dict.fromkeys(op.results))
        return self._external_call(op)

    def _call_of(self, op: Op, callee: Op, arguments: Sequence[Value]) -> bool:
        state = self.state
        size, is_recursive = len(state.facts.ops[callee]), callee in self._running
        if is_recursive:
            for base in state.empty_bases(arguments):
                accesses.require_element(state, op, base, ())
            state.recursive_calls.append(Call(op, callee, state.path, list(map(state.get, arguments))))
        elif self._needs_no_proof(callee, arguments):
            if size <= self._allowance and any(map(_tells_more_than_its_type, op.results)):
                self._allowance -= size
                return self._enter(op, callee, arguments, is_settled=True)
        elif size <= self._callees.allowance:
            self._callees.allowance -= size
            return self._enter(op, callee, arguments, is_settled=False)
        else:
            state.unsupported[op] = f"@{callee.symbol} is called in too many ways to follow each"
        self._note_writes(op)
        return True

    def _needs_no_proof(self, callee: Op, arguments: Sequence[Value]) -> bool:
        state = self.state
        if (
            not self._callees.is_settled(callee)
            or state.empty_bases(arguments)
            or kernels.states_its_grid(callee)
        ):
            return False
        written, pairs = self._callees.written_by(callee), zip(callee.regions[0].blocks[0].args, arguments)
        shapes = [
            state.shape(v) for name, v in pairs if v.type.is_buffer and (name in written or None in written)
        ]
        state.written.update(shape.origin if shape else None for shape in shapes)
        return not any(shape and shape.is_constant for shape in shapes)

    def _enter(self, call: Op, callee: Op, arguments: Sequence[Value], is_settled: bool) -> bool:
        state = self.state
        values, grid, before = state.values, state.grid, state.path
        counts = len(state.obligations), len(state.recursive_calls)
        is_launch = call.name == "gpu.launch_func"
        passed = list(map(state.get, kernels.enter_launch(state, call) if is_launch else arguments))
        state.values = {}
        state.bind(callee.regions[0].blocks[0].args, passed)
        self._running.append(callee)
        edges = self._region(callee.regions[0])
        self._running.pop()
        state.values, state.grid = values, grid
        if is_settled:
            del state.obligations[counts[0] :], state.recursive_calls[counts[1] :]
        if is_launch or callee in state.facts.orderings.coroutines:
            state.path = before
            return True
        return self._leave(call, edges)

    def _note_writes(self, call: Op) -> None:
        for position in self.state.effects(call).writes:
            self.state.note_write(call.operands[position])

    def _external_call(self, op: Op) -> bool:
        self._note_writes(op)
        for result in op.results if op.attr("callee") else ():
            self.define_input(result)
        return not never_returns(op, self.state.facts.symbols)


def _tells_more_than_its_type(value: Value) -> bool:
    type_ = value.type
    return (
        type_.is_integer
        or type_.is_resource
        or ((type_.is_memref or type_.is_tensor) and type_.shaped.element_count is None)
    )
