"""Finds the same ops in two dumps, which share no identities, in time near-linear in their size.

Ops are paired by keys, from the most telling to the least. Each pair then pairs the ops that define its
operands and the op around it, which is what tells two equal allocations apart.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence

from memlab.ir import Block, Module, Op, Value
from memlab.ir.nodes import new_id

Node = Op | Block | Value
Key = Callable[[Op], Hashable]


def nodes(module: Module) -> Iterator[Node]:
    """Everything that has an id, in a fixed order."""
    for op in module.walk():
        yield op
        yield from op.results
        for block in op.blocks:
            yield block
            yield from block.args


def match_ops(old: Module, new: Module) -> dict[Op, Op]:
    """Map each op of `new` to the op of `old` that it comes from, if there is one."""
    return _Matcher(old.root, new.root).pairs


def share_ids(pairs: dict[Op, Op], new: Module, taken: set[int]) -> None:
    """Give matched ops, and their blocks and values, the ids of their partners.

    `taken` holds the ids given so far, so that a module can be matched to a second one for what is left.
    """

    def inherit(node: Node, old: Node) -> None:
        if node.id not in taken and old.id not in taken:
            node.id = old.id
            taken.add(old.id)

    for op in new.walk():
        if old := pairs.get(op):
            inherit(op, old)
            for value, old_value in _paired_values(op.results, old.results):
                inherit(value, old_value)
            for block, old_block in _paired_blocks(op, old, pairs):
                inherit(block, old_block)
                for value, old_value in _paired_values(block.args, old_block.args):
                    inherit(value, old_value)


def _paired_values(new: Sequence[Value], old: Sequence[Value]) -> Iterator[tuple[Value, Value]]:
    if len(new) == len(old):
        yield from zip(new, old)
        return
    by_type: dict[object, list[Value]] = {}
    for value in reversed(old):
        by_type.setdefault(value.type, []).append(value)
    yield from ((value, by_type[value.type].pop()) for value in new if by_type.get(value.type))


def _paired_blocks(op: Op, old: Op, pairs: dict[Op, Op]) -> Iterator[tuple[Block, Block]]:
    for region, old_region in zip(op.regions, old.regions):
        yield from zip(region.blocks[:1], old_region.blocks)
        for block in region.blocks[1:]:
            partners = (pairs[inner].block for inner in block.ops if inner in pairs)
            if found := next((b for b in partners if b.region is old_region and not b.is_entry), None):
                yield block, found


class _Matcher:
    def __init__(self, old: Op, new: Op) -> None:
        self.pairs: dict[Op, Op] = {new: old}
        self._matched: dict[Op, int] = {new: 0, old: 0}  # both ops of a pair have its number
        self._numbers: dict[Hashable, int] = {}
        self._scope: dict[Op, int] = {}
        self._shape: dict[Op, int] = {}
        self._history: dict[Op, int] = {}
        self._old, self._new = self._describe(old), self._describe(new)
        scope, shape, history = self._scope, self._shape, self._history
        self._by(lambda op: op.symbol and (scope[op], op.name), _in_order)
        self._by(lambda op: op.location not in ("", "unknown") and (shape[op], op.location), _if_unique)
        for choose in (_if_unique, _if_equally_many):
            self._by(history.__getitem__, choose)
        self._by(shape.__getitem__, _if_unique)
        self._by_operands(shape.__getitem__)
        self._by_operands(lambda op: (scope[op], op.name))
        self._by_neighbour()
        self._by(lambda op: (shape[op], self._matched.get(op.parent or op)), _in_order)
        self._by(shape.__getitem__, _if_equally_many)
        self._by(lambda op: bool(op.regions) and (scope[op], op.name), _if_equally_many)

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _describe(self, root: Op) -> list[Op]:
        """An op's shape is its own text and its function. Its history adds those of its operands."""
        number, scope, history = self._number, self._scope, self._history
        scope[root] = history[root] = 0
        ops = root.walk()[1:]
        for op in ops:
            parent = op.block.region.op
            scope[op] = number((scope[parent], name)) if (name := op.symbol) else scope[parent]
            types = [value.type for value in op.operands + op.results]
            shape = self._shape[op] = number((scope[op], op.name, op.properties, op.attributes, *types))
            sources = [history.get(v.owner) if isinstance(v.owner, Op) else _place(v) for v in op.operands]
            history[op] = number((shape, parent.name, *sources))
        return ops

    def _pair(self, new: Op, old: Op) -> None:
        work, matched = [(new, old)], self._matched
        while work:
            new, old = work.pop()
            if new in matched or old in matched or new.name != old.name:
                continue
            self.pairs[new] = old
            matched[new] = matched[old] = new_id()
            outer, old_outer = new.block.region.op, old.block.region.op
            if self._shape.get(outer) == self._shape.get(old_outer):
                work.append((outer, old_outer))
            for a, b in zip(new.operands, old.operands):
                source, old_source = a.op, b.op
                if source and old_source and self._may_be_one(source, old_source):
                    work.append((source, old_source))

    def _may_be_one(self, new: Op, old: Op) -> bool:
        """Whether two ops may be the same. A loop may gain results, but a constant keeps its value."""
        return self._shape[new] == self._shape[old] or (
            bool(new.regions) and self._scope[new] == self._scope[old]
        )

    def _groups(self, ops: list[Op], key: Key) -> dict[Hashable, list[Op]]:
        groups: dict[Hashable, list[Op]] = {}
        for op in ops:
            if op not in self._matched and (found := key(op)):
                groups.setdefault(found, []).append(op)
        return groups

    def _by(self, key: Key, choose: Callable[[int, int], bool]) -> None:
        olds = self._groups(self._old, key)
        proposed: dict[Op, Op] = {}
        for found, news in self._groups(self._new, key).items():
            if found in olds and choose(len(news), len(olds[found])):
                proposed.update(zip(news, olds[found]))
        # Users come first, so that what they use is paired through them.
        for op in reversed(self._new):
            if op in proposed:
                self._pair(op, proposed[op])

    def _by_operands(self, key: Key) -> None:
        """Pair the users of matched values. A pair may lead to the next, so keys are made on the way."""
        users: dict[tuple[Op, Hashable], list[Op]] = {}
        for op in reversed(self._old):
            if op not in self._matched:
                for source in dict.fromkeys(map(_definer, op.operands)):
                    users.setdefault((source, key(op)), []).append(op)
        for op in self._new:
            if op not in self._matched:
                sources = (self.pairs.get(_definer(value)) for value in op.operands)
                lists = [self._without_matched(users.get((s, key(op)), [])) for s in sources if s]
                if lists and all(lists):
                    self._pair(op, min(lists, key=len)[-1])

    def _without_matched(self, stack: list[Op]) -> list[Op]:
        while stack and stack[-1] in self._matched:
            stack.pop()
        return stack

    def _by_neighbour(self) -> None:
        """Pair ops of one name that follow the same matched op, or that end matched blocks."""
        anchors: dict[Op, Hashable] = {}
        for ops in (self._old, self._new):
            anchor = 0
            for op in ops:
                anchor = self._matched.get(op, anchor)
                around = self._matched.get(op.block.region.op)
                anchors[op] = (around, "end") if op is op.block.ops[-1] and around else anchor
        self._by(lambda op: (anchors[op], self._shape[op]), _in_order)
        self._by(lambda op: bool(op.operands or op.regions) and (anchors[op], op.name), _if_equally_many)


def _definer(value: Value) -> Op:
    return value.op or value.block.region.op


def _place(argument: Value) -> Hashable:
    block = argument.block
    return block.region.op.name, argument.index if len(block.args) < 32 else argument.type


def _if_unique(new: int, old: int) -> bool:
    return new == old == 1


def _if_equally_many(new: int, old: int) -> bool:
    return new == old


def _in_order(new: int, old: int) -> bool:
    return True
