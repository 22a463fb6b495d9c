"""Deferred editing: edits are collected first and applied together, so that analyses stay valid meanwhile."""

from __future__ import annotations

from collections.abc import Iterable

from memlab.ir.nodes import Block, Module, Op, Value


class Editor:
    """The pending edits of a module. A subclass commits them, with the clean-up that it needs.

    An edit belongs to the place where an op stands, so erasing an op and inserting it elsewhere moves it.
    With `edits_follow_ops`, it belongs to the op, and applies within the ops inserted `before` another too.
    """

    edits_follow_ops = False

    def __init__(self, module: Module) -> None:
        self.module = module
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
        """The list of ops to insert at the start of a block. Append to it, as to `before` and `after`."""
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
        """Replace all uses of `old`, unless `new` is itself being replaced by `old`."""
        if self.current(new) is not old:
            self._replaced[old] = new

    def current(self, value: Value) -> Value:
        """The value that will stand for this one after the commit."""
        passed = []
        while value in self._replaced:
            passed.append(value)
            value = self._replaced[value]
        for old in passed[:-1]:  # or a chain of replacements would take quadratic time
            self._replaced[old] = value
        return value

    def _edit_block(self, block: Block) -> None:
        """Apply a block's insertions and erasures."""
        before, after, erased = self._before, self._after, self._erased
        ops, stack = self._first.get(block, []), block.ops[::-1]
        while stack:
            op = stack.pop()
            if op in before:
                if self.edits_follow_ops:
                    stack += (op, *reversed(before.pop(op)))
                    continue
                ops += before[op]
            if op not in erased:
                ops.append(op)
            if op in after:
                ops += after[op]
        block.set_ops(ops)

    def _replace_uses(self, ops: Iterable[Op]) -> None:
        for op in ops if self._replaced else ():
            if not self._replaced.keys().isdisjoint(op.operands):
                op.operands = [self.current(operand) for operand in op.operands]

    @staticmethod
    def _erase_now(ops: set[Op]) -> None:
        for block in {op.block for op in ops}:
            block.ops = [op for op in block.ops if op not in ops]
