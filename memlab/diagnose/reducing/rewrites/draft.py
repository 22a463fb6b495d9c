"""The editor that the reducer's rewrites use. Its edits keep every use dominated by its definition."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

from memlab.ir import I1, Block, Module, Op, Symbols, Type, Value, attributes
from memlab.ir.copying import copy_module
from memlab.ir.editing import Editor
from memlab.ir.graphs import reverse_postorder
from memlab.ir.nodes import new_id
from memlab.passes.framework.builder import segments
from memlab.semantics import Contracts, Role
from memlab.semantics.flow import Channel

# What takes the place of a value that is gone: nothing, a value that is already there, or a new one.
NOTHING, EXISTING, OTHER_EXISTING, ZERO, ONE = "nothing", "existing", "other existing", "zero", "one"
_LOOK_BACK = 40


class Inapplicable(Exception):
    """The rewrite does not apply to the program as it now is."""


class Draft(Editor):
    """A copy of a module under edit. Rewrites name ops by id, so that they outlast other rewrites."""

    edits_follow_ops = True  # a nest of regions is inlined all at once

    def __init__(self, module: Module, contracts: Contracts) -> None:
        self.contracts = contracts
        self._original = module
        copy = copy_module(module)
        self._start(copy, copy.walk())

    def _start(self, module: Module, ops: Iterable[Op]) -> None:
        """Begin a round of edits, with none pending and nothing cached."""
        super().__init__(module)
        self.symbols = Symbols()
        self._ops = {op.id: op for op in ops}
        self._positions: dict[Op, int] = {}
        self._calls: dict[Op | None, list[Op]] | None = None

    def op(self, op_id: int) -> Op:
        if op_id not in self._ops:
            raise Inapplicable
        return self._ops[op_id]

    def value(self, value_id: int) -> Value:
        found = next((v for op in self._ops.values() for v in op.defined_values if v.id == value_id), None)
        if found is None:
            raise Inapplicable
        return found

    def present(self, ids: Iterable[int]) -> list[Op]:
        return [self._ops[op_id] for op_id in ids if op_id in self._ops]

    def role(self, op: Op) -> Role:
        return self.contracts.effects(op).role

    def users(self) -> dict[Value, list[Op]]:
        found: dict[Value, list[Op]] = {}
        for op in self._ops.values():
            for operand in op.operands:
                found.setdefault(operand, []).append(op)
        return found

    def calls_of(self, function: Op) -> list[Op]:
        if self._calls is None:
            self._calls = {}
            for op in self._ops.values():
                if self.role(op) is Role.CALL:
                    self._calls.setdefault(self.symbols.callee(op), []).append(op)
        return self._calls.get(function, [])

    def clone(self, op: Op) -> Op:
        """Clone an op as it was before the edits. The clone has new ids, and uses the same outer values."""
        copy = next(other for other in copy_module(self._original).walk() if other.id == op.id)
        outside = {value.id: value for other in self._ops.values() for value in other.defined_values}
        inside = {value for inner in copy.walk() for value in inner.defined_values}
        for inner in copy.walk():
            inner.operands = [value if value in inside else outside[value.id] for value in inner.operands]
            nodes: list[Op | Block | Value] = [inner, *inner.blocks, *inner.defined_values]
            for node in nodes:
                node.id = new_id()
        return copy

    def erase_all(self, ops: Sequence[Op], stand_in: str) -> None:
        """Erase ops. A user of their results gets a stand-in or, if there is none, goes too."""
        users = self.users()
        work = list(ops)
        while work:
            op = work.pop()
            if op not in self._erased:
                self._erased.update(op.walk())
                if stand_in == NOTHING:
                    dependent = (user for value in op.results for user in users.get(value, ()))
                    work += (user for user in dependent if not self.ends_block(user))
        for op in [op for op in self._ops.values() if op in self._erased and op.parent not in self._erased]:
            for value in op.results:
                if any(user not in self._erased for user in users.get(value, ())):
                    self.replace(value, self.stand_in(value, op, stand_in))

    def ends_block(self, op: Op) -> bool:
        is_last = op is op.block.ops[-1] and self.role(op.block.region.op) is not Role.MODULE
        return is_last and (not op.results or bool(op.successors))

    def stand_in(self, value: Value, place: Op, choice: str) -> Value:
        """Another value of the same type above `place`: an existing one, or else a new one."""
        aligned = []
        if value.op is place:  # what the op was given in the value's position
            aligned = place.operands[len(place.operands) - len(place.results) :][value.index :][:1]
        visible = chain(dict.fromkeys(self._alive([*aligned, *place.operands])), self.visible(place))
        existing = (v for v in visible if v.type is value.type and v is not value)
        if choice == OTHER_EXISTING:
            next(existing, None)
        if choice in (ZERO, ONE):
            with suppress(Inapplicable):
                return self.make_value(value.type, place, choice, value.name)
        return next(existing, None) or self.make_value(value.type, place, ZERO, value.name)

    def visible(self, place: Op) -> Iterator[Value]:
        """Values that are defined shortly above `place`, nearest first."""
        for op in chain([place], place.ancestors()):
            if op.parent is None or self.role(op) is Role.FUNCTION:
                return
            block = op.block
            if op not in self._positions:
                self._positions.update((other, i) for i, other in enumerate(block.ops))
            position = self._positions[op]
            for earlier in reversed(block.ops[max(position - _LOOK_BACK, 0) : position]):
                yield from self._alive(earlier.results)
            yield from self._alive(block.args)
            if not block.is_entry:
                entry = block.region.blocks[0]
                yield from self._alive([*(r for o in entry.ops[:_LOOK_BACK] for r in o.results), *entry.args])

    def _alive(self, values: Iterable[Value]) -> Iterator[Value]:
        return (value for value in map(self.current, values) if value.op not in self._erased)

    def make_value(self, type_: Type, place: Op, choice: str, name: str = "") -> Value:
        """Insert a zero or a one above `place`. For a memref, `ZERO` is an alloc and `ONE` an alloca."""
        if text := literal(type_, int(choice == ONE)):
            op = Op("arith.constant", [], f"value = {text}")
        elif type_.is_memref and type_.shaped.element_count is not None and not type_.shaped.layout:
            op = Op("memref.alloca" if choice == ONE else "memref.alloc", [], segments(0, 0))
        else:
            raise Inapplicable
        op.line, op.column = place.line, place.column
        self.before(place).append(op)
        return op.add_result(type_, f"?{name}" if type_.is_buffer and name else "")

    def drop_positions(self, channel: Channel, positions: Sequence[int], stand_in: str) -> None:
        """Stop passing some values. Their remaining uses get a loop's initial value or another stand-in."""
        users = self.users()
        initial = next((sender.values for sender in channel.senders if sender.op.regions), None)
        for receiver in channel.receivers:
            owner, values = receiver
            place = owner if isinstance(owner, Op) else owner.ops[0]
            for i in (position for position in positions if values[position] in users):
                other = initial[i] if initial and stand_in == EXISTING else None
                self.replace(values[i], other or self.stand_in(values[i], place, stand_in))
            receiver.drop(positions)
        dropped = set(positions)
        for sender in channel.senders:
            sender.drop(dropped)

    def commit(self) -> None:
        """Apply the edits so far, and drop unused constants and unreachable blocks."""
        self._edit_blocks()
        ops = self.module.walk()
        self._replace_uses(ops)
        used = {operand for op in ops for operand in op.operands}
        if not used <= {value for op in ops for value in op.defined_values}:
            raise Inapplicable
        unused = {op for op in ops if self.role(op) is Role.CONSTANT and used.isdisjoint(op.results)}
        self._erase_now(unused)
        self._start(self.module, (op for op in ops if op not in unused))

    def _edit_blocks(self) -> None:
        """Edit from the outside in, so that an op moved out of an erased region keeps its edits."""
        stack = [self.module.root]
        while stack:
            for region in stack.pop().regions:
                for block in region.blocks:
                    self._edit_block(block)
                if len(region.blocks) > 1:
                    reachable = set(reverse_postorder(region))
                    region.blocks = [block for block in region.blocks if block in reachable]
                stack += (op for block in region.blocks for op in block.ops if op.regions)

    def sweep(self) -> None:
        """Apply the edits so far, and drop the ops and symbols whose last use they took."""
        self.commit()
        before = self._original.walk()
        was_used = {value.id for op in before for value in op.operands}
        was_needed = {op.id: not was_used.isdisjoint(value.id for value in op.results) for op in before}
        users = self.users()
        for op in reversed(self._ops.values()):
            is_idle = all(self._erased.issuperset(users.get(result, ())) for result in op.results)
            if is_idle and op.results and was_needed.get(op.id, not self.contracts.effects(op).reads):
                self._erased.update(op.walk())
        left = (op for op in self._ops.values() if op not in self._erased)
        gone = named_symbols(before) - named_symbols(left)
        self._erased.update(op for op in self._ops.values() if gone and op.symbol in gone)


Rewrite = Callable[[Draft], None]


def named_symbols(ops: Iterable[Op]) -> set[str]:
    texts = (text for op in ops for text in (op.properties, op.attributes) if "@" in text)
    return {name for text in texts for name in attributes.symbol_path(text)}


def literal(type_: Type, number: int) -> str:
    """The attribute for a constant or splat of this type, or "" if `arith.constant` cannot make one."""
    if type_ is I1:
        return "true" if number else "false"
    if (type_.is_vector or type_.is_tensor) and type_.shaped.element_count is not None:
        element = literal(type_.shaped.element, number).partition(" : ")[0]
        return element and f"dense<{element}> : {type_}"
    if type_.is_float:
        return f"{float(number)} : {type_}"
    return f"{number} : {type_}" if type_.is_signless else ""
