"""The editor that passes use. It shares their constants and flags, and drops those left unused."""

from __future__ import annotations

from collections import Counter

from memlab.ir import Block, Module, Op, Symbols, Type, Value
from memlab.ir.editing import Editor
from memlab.passes.framework.flags import Flag
from memlab.passes.framework.resource_frees import ResourceFrees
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


class Rewriter(Editor):
    def __init__(self, module: Module, contracts: Contracts) -> None:
        super().__init__(module)
        self.contracts = contracts
        self.constants: dict[tuple[Block, str], Value] = {}
        # Valid as long as a pass emits the ops of each block from top to bottom.
        self.flag_values: dict[tuple[Block, Flag], Value] = {}
        self.freeing_functions: dict[tuple[Block, Type, str], str] = {}  # by module body, type and allocator
        self.symbols = Symbols()
        self.resource_frees = ResourceFrees(module, contracts, self.symbols)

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
        for block in self._blocks:
            self._edit_block(block)
        if self._replaced or self._erased:
            ops = self.module.walk()
            self._replace_uses(ops)
            self._erase_now(_unused_support(ops))


def _unused_support(ops: list[Op]) -> set[Op]:
    """The generated ops whose results nothing uses any more."""
    support = [op for op in ops if op.generated and op.name in _SUPPORT]
    uses = Counter([operand for op in ops for operand in op.operands] if support else ())
    dead: set[Op] = set()
    for op in reversed(support):
        if not any(uses[result] for result in op.results):
            dead.add(op)
            uses.subtract(op.operands)
    return dead
