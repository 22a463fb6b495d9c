"""Collects a pass's edits and applies them at once, so that its analyses never go stale meanwhile."""

from __future__ import annotations

from collections import Counter

from memlab.ir import Block, Module, Op, Value
from memlab.passes.framework.flags import Flag
from memlab.semantics import Contracts, Role
from memlab.semantics.dialects import BUILTIN_DIALECTS

# What passes emit only for the sake of other ops.
_SUPPORT = frozenset(
    (
        *("arith.constant", "arith.andi", "arith.ori", "arith.xori", "arith.cmpi", "arith.select"),
        *(
            "memref.extract_strided_metadata",
            "memref.extract_aligned_pointer_as_index",
            "memref.reinterpret_cast",
        ),
    )
)


def is_support(op: Op) -> bool:
    """Whether a pass made the op, and it does nothing but compute its results."""
    return op.generated is not None and op.name in _SUPPORT


class Rewriter:
    def __init__(self, module: Module, contracts: Contracts) -> None:
        self.contracts = contracts
        self.constants: dict[tuple[Block, str], Value] = {}
        # Valid as long as a pass emits the ops of each block from top to bottom.
        self.flag_values: dict[tuple[Block, Flag], Value] = {}
        self._module = module
        self._first: dict[Block, list[Op]] = {}
        self._before: dict[Op, list[Op]] = {}
        self._after: dict[Op, list[Op]] = {}
        self._erased: set[Op] = set()
        self._replaced: dict[Value, Value] = {}
        self._blocks: dict[Block, None] = {}

    @property
    def has_edits(self) -> bool:
        return bool(self._blocks or self._replaced)

    def first_in(self, block: Block) -> list[Op]:
        """Ops that are added to this list, or to those of `before` and `after`, go there."""
        self._blocks[block] = None
        return self._first.setdefault(block, [])

    def before(self, op: Op) -> list[Op]:
        self._blocks[op.block] = None
        return self._before.setdefault(op, [])

    def after(self, op: Op) -> list[Op]:
        self._blocks[op.block] = None
        return self._after.setdefault(op, [])

    def erase(self, op: Op) -> None:
        self._blocks[op.block] = None
        self._erased.add(op)

    def replace(self, old: Value, new: Value) -> None:
        self._replaced[old] = new

    def current(self, value: Value) -> Value:
        while value in self._replaced:
            value = self._replaced[value]
        return value

    def home_of_constants(self, block: Block) -> Block:
        """The function's entry, unless an op of the user's, which may be isolated, lies between."""
        while True:
            op = block.region.op
            if (
                self.contracts.effects(op).role in (Role.FUNCTION, Role.MODULE)
                or op.dialect not in BUILTIN_DIALECTS
            ):
                return block.region.blocks[0]
            block = op.block

    def commit(self) -> None:
        before, after, erased = self._before, self._after, self._erased
        for block in self._blocks:
            ops = self._first.get(block, [])
            for op in block.ops:
                if op in before:
                    ops += before[op]
                if op not in erased:
                    ops.append(op)
                if op in after:
                    ops += after[op]
            block.set_ops(ops)
        if self._replaced or erased:
            ops = self._module.walk()
            if self._replaced:
                for op in ops:
                    if not self._replaced.keys().isdisjoint(op.operands):
                        op.operands = [self.current(operand) for operand in op.operands]
            _sweep_support(ops)


def _sweep_support(ops: list[Op]) -> None:
    """Drop generated ops whose results nothing uses any more."""
    support = [op for op in ops if op.generated and op.name in _SUPPORT]
    if not support:
        return
    uses = Counter([operand for op in ops for operand in op.operands])
    dead: set[Op] = set()
    for op in reversed(support):
        if not any(uses[result] for result in op.results):
            dead.add(op)
            uses.subtract(op.operands)
    for block in {op.block for op in dead}:
        block.ops = [op for op in block.ops if op not in dead]
