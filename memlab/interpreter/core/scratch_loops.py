"""Finds the loops whose trips are all alike as to lifetimes, since each keeps its buffers to itself."""

from __future__ import annotations

from memlab.interpreter.core.backward_slice import Relevance
from memlab.ir import Block, Op, Value
from memlab.semantics import Role
from memlab.semantics.dialects import loop_of
from memlab.semantics.execution import TRAPS
from memlab.semantics.table import Contracts

_REACHING_OUT = (Role.CALL, Role.ASSERT, Role.ADDRESS)
_WITHOUT_EFFECT = (Role.PLAIN, Role.CONSTANT, Role.SELECT, Role.YIELD, Role.LOAD)


class ScratchLoops:
    def __init__(self, relevance: Relevance, contracts: Contracts) -> None:
        self._relevance, self._effects = relevance, contracts.effects
        self._known: dict[Op, bool] = {}
        self._allocation_of: dict[Value, Value] = {}  # of each name of a scratch buffer
        self._freed: set[Value] = set()

    def __contains__(self, loop: Op) -> bool:
        """Whether its trips only make buffers that they leak, or free after their last use."""
        if loop not in self._known:
            self._allocation_of, self._freed = {}, set()
            counters, body = loop_of(loop), loop.regions[0].blocks[0]
            self._known[loop] = (
                counters is not None
                and not self._relevance.has_asynchronous_work
                and not any(map(self._relevance.matters, [*loop.results, *body.args[len(counters.axes) :]]))
                and self._is_self_contained(body)
            )
        return self._known[loop]

    def _is_self_contained(self, block: Block) -> bool:
        alive: set[Value] = set()
        for op in block.ops:
            effects = self._effects(op)
            if any(self._allocation_of.get(value) in self._freed for value in op.operands):
                return False
            if op.name == "memref.alloc":
                alive.add(op.results[0])
                self._allocation_of[op.results[0]] = op.results[0]
            elif op.name == "memref.dealloc" and op.operands[0] in alive:
                alive.remove(op.operands[0])
                self._freed.add(op.operands[0])
            elif not self._is_harmless(op):
                return False
            for result, operand in effects.views:
                if allocation := self._allocation_of.get(op.operands[operand]):
                    self._allocation_of[op.results[result]] = allocation
        return True

    def _is_harmless(self, op: Op) -> bool:
        """Whether it changes nothing that the run needs, and names no buffer anew but by a view."""
        effects = self._effects(op)
        viewed = {op.results[result] for result, _ in effects.views}
        if not effects.known or effects.frees or effects.captures or effects.handles or op.successors:
            return False
        if op.name in (*TRAPS, "ub.unreachable"):
            return False
        if effects.role in _REACHING_OUT or (effects.role is Role.YIELD and effects.touches_buffers):
            return False
        if any(result.type.is_buffer and result not in viewed for result in op.results):
            return False
        if self._relevance.matters(op) and (effects.writes or effects.role not in _WITHOUT_EFFECT):
            return False
        flow = effects.contract.regions
        return not (flow and flow.kind == "while") and all(
            self._is_self_contained(block) for region in op.regions for block in region.blocks
        )
