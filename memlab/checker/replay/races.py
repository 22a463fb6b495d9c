"""Whether work that runs in no fixed order may disagree about what some memory holds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memlab.checker.bounds.values import may_overlap
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.ir import Op, Value
from memlab.ir.affine import affine_map
from memlab.ir.syntax import split_list
from memlab.semantics import GLOBAL, Role
from memlab.semantics.definition import Loop, Size
from memlab.semantics.dialects import allocation_sizes, linalg, loop_of
from memlab.semantics.dialects.concurrent import omp, tasks
from memlab.semantics.dialects.llvm import constant_of
from memlab.semantics.geometry import slice_of

_INSERTION, _SCATTER = "tensor.parallel_insert_slice", "tensor.scatter"


class _Use(NamedTuple):
    op: Op
    buffer: Value
    writes: bool


class _Tile(NamedTuple):
    """The elements of `whole` that a use stays within: an offset and a size for some of its axes."""

    whole: Value
    spans: tuple[tuple[int, Size, Size], ...]


def may_race(facts: ModuleFacts, ops: Sequence[Op], steering: Sequence[Op]) -> bool:
    """Whether, among `ops`, the order of parallel work may change what a `steering` op reads."""
    races = _Races(facts, steering, any(map(_makes_overlap, ops)))
    return any(use.writes for use in races.all) and any(map(races.is_unordered, ops))


class _Races:
    def __init__(self, facts: ModuleFacts, steering: Sequence[Op], has_overlaps: bool) -> None:
        self._facts, self._effects = facts, facts.contracts.effects
        self._has_overlaps = has_overlaps
        self._calls: dict[Op, list[Op]] = {}
        for call, callee in facts.callee.items():
            self._calls.setdefault(callee, []).append(call)
        self._roots: dict[Value, set[Op] | None] = {}
        has_floats = any(map(makes_integers_of_floats, steering))
        self._uses = {
            op: [use for use in self._uses_of(op) if has_floats or not self._holds_floats(use.buffer)]
            for op in steering
        }
        self.all = [use for uses in self._uses.values() for use in uses]

    def _holds_floats(self, buffer: Value) -> bool:
        roots = (op.results[0] for op in self._makers(buffer) or ())
        return all(value.type.element.is_float for value in (buffer, *roots))

    def _uses_of(self, op: Op) -> Iterator[_Use]:
        effects = self._effects(op)
        if op.name in (_INSERTION, _SCATTER):
            yield _Use(op, op.operands[1], True)
        elif op.dialect == "linalg" and op.results and op.regions:
            yield from (_Use(op, op.operands[i], True) for i in linalg.outputs(op) if _shares_output(op, i))
        elif op not in self._facts.callee:
            yield from (
                _Use(op, op.operands[i], i in effects.writes) for i in {*effects.reads, *effects.writes}
            )

    def is_unordered(self, op: Op) -> bool:
        if (loop := loop_of(op)) and loop.is_parallel:
            uses = self._shared_uses([op])
            return any(not self._are_apart(op, loop, *pair) for pair in self._conflicts(uses, uses))
        own = self._uses.get(op, [])
        if op.dialect == "linalg" and any(self._overwrites_itself(op, use) for use in own if use.writes):
            return True
        if op.dialect in ("linalg", "tensor") and op.regions:
            inner = self._shared_uses(op.regions[0].blocks[0].ops)
            return any(self._conflicts(inner, [*inner, *own]))
        if self._effects(op).role is Role.COPY and own[1:]:
            return own[0].buffer is not own[1].buffer and self._may_share(own[0].buffer, own[1].buffer)
        if op.name == "bufferization.to_tensor":  # the tensor may be read at any later time
            later = op.block.ops[op.block.ops.index(op) + 1 :]
            return bool(own) and any(self._conflicts(own, self._shared_uses(later)))
        if op.name == tasks.EXECUTE:
            return any(self._conflicts(self._shared_uses([op]), self._until_awaited(op)))
        if op.name in (omp.PARALLEL, omp.TASK, "omp.teams"):
            return any(self._conflicts(self._shared_uses([op]), self.all))
        return op.name == tasks.SUSPEND or (op.name == _SCATTER and bool(own))

    def _shared_uses(self, outer: Sequence[Op]) -> list[_Use]:
        """Those within some ops and their callees, of memory that is not made there."""
        facts, ops = self._facts, [op for each in outer for op in each.walk()]
        callees = [facts.callee[op] for op in ops if op in facts.callee]
        ops += facts.ops_reached_from(callees + [f for op in ops for f in facts.targets.get(op, ())])
        own = {op for op in ops if self._effects(op).allocator != GLOBAL}
        uses = (use for op in ops for use in self._uses.get(op, ()))
        uses = (use for use in uses if not ((makers := self._makers(use.buffer)) and makers <= own))
        return [
            use for use in uses if not use.buffer.type.is_tensor or use.op.block.region.op.parent in outer
        ]

    def _until_awaited(self, task: Op) -> list[_Use]:
        later = task.block.ops[task.block.ops.index(task) + 1 :]
        for count, op in enumerate(later):
            if op.name == tasks.AWAIT and op.operands[0] in task.results:
                return self._shared_uses(later[:count])
        return self.all

    def _conflicts(self, some: Sequence[_Use], others: Sequence[_Use]) -> Iterator[tuple[_Use, _Use]]:
        pairs = ((a, b) for a in some for b in others if a.writes or b.writes)
        return ((a, b) for a, b in pairs if self._may_share(a.buffer, b.buffer))

    def _may_share(self, a: Value, b: Value) -> bool:
        if a.type.is_tensor or b.type.is_tensor:
            return a is b
        first, second = self._makers(a), self._makers(b)
        if first is None or second is None:
            return True
        return not set(map(self._memory, first)).isdisjoint(map(self._memory, second))

    def _memory(self, maker: Op) -> Op | None:
        is_global = self._effects(maker).role is Role.GLOBAL
        return self._facts.symbols.lookup(maker, maker.attr("name") or "") if is_global else maker

    def _makers(self, buffer: Value) -> set[Op] | None:
        """The ops that may have made its memory, if only views and calls lie between."""
        while buffer.op and (source := dict(self._effects(buffer.op).views).get(buffer.index)) is not None:
            buffer = buffer.op.operands[source]
        if buffer.op:
            effects = self._effects(buffer.op)
            is_new = effects.fresh and (effects.allocator != GLOBAL or effects.role is Role.GLOBAL)
            return {buffer.op} if is_new else None
        function = buffer.block.region.op
        if buffer not in self._roots and buffer.block.is_entry and function not in self._facts.referenced:
            self._roots[buffer] = None  # for a recursion
            given = [self._makers(call.operands[buffer.index]) for call in self._calls.get(function, ())]
            if given and None not in given:
                self._roots[buffer] = {op for makers in given for op in makers or ()}
        return self._roots.get(buffer)

    def _overwrites_itself(self, op: Op, written: _Use) -> bool:
        """Whether a point of a structured op writes an element that a point parallel to it uses."""
        maps = dict(enumerate(linalg.indexing_maps(op) or ()))
        return self._overlaps(written.buffer) or any(
            _shares_output(op, output)
            or any(
                value is not written.buffer or maps.get(position) != maps.get(output)
                for position, value in enumerate(op.operands)
                if value.type.is_memref and self._may_share(value, written.buffer)
            )
            for output in linalg.outputs(op)
            if op.operands[output] is written.buffer
        )

    def _overlaps(self, buffer: Value) -> bool:
        return self._has_overlaps and may_overlap(buffer.type)

    def _are_apart(self, op: Op, loop: Loop, a: _Use, b: _Use) -> bool:
        """Whether both keep to one tile, which each induction variable moves by no less than its size."""
        tile = self._tile(a)
        if tile is None or tile != self._tile(b) or self._overlaps(tile.whole):
            return False
        if tile.whole.type.is_memref and any(tile.whole.block in each.blocks for each in op.walk()):
            return False
        return all(
            any(
                0 < _number(size) <= _factor(offset, variable) * max(_number(axis.step), 1)
                for _, offset, size in tile.spans
            )
            for axis, variable in zip(loop.axes, op.regions[0].blocks[0].args)
        )

    def _tile(self, use: _Use) -> _Tile | None:
        op, view, form = use.op, use.buffer.op, self._effects(use.op).contract.access
        if op.name == _INSERTION:
            return _slice(op, use.buffer)
        if op.dialect == "vector" or any(value.type.is_vector for value in (*op.operands, *op.results)):
            return None  # it may run on past its view
        if view and view.name == "memref.subview" and view.operands[1:]:
            return _slice(view, view.operands[0])
        if not form:
            return None
        indices = dict(enumerate(op.operands[form.buffer + 1 :]))
        if form.map:
            results = enumerate(affine_map(op.attr(form.map) or "").results)
            indices = {
                axis: indices[e[1]] for axis, e in results if not isinstance(e, int) and e[0] == "input"
            }
        return _Tile(use.buffer, tuple((axis, index, 1) for axis, index in indices.items()))


def _makes_overlap(op: Op) -> bool:
    """Whether two indices of its result may be one element, though those of its operand are not."""
    if op.name == "memref.subview":
        return not all(map(_number, slice_of(op)[2]))
    is_new = op.name in ("memref.reinterpret_cast", "memref.get_global") or allocation_sizes(op) is not None
    return is_new and op.results[0].type.is_memref and may_overlap(op.results[0].type)


def _slice(op: Op, whole: Value) -> _Tile:
    axes = enumerate(zip(*slice_of(op)))
    return _Tile(whole, tuple((axis, offset, size) for axis, (offset, size, step) in axes if step == 1))


def _number(size: object) -> int:
    """0 if it is no constant."""
    return size if isinstance(size, int) else (isinstance(size, Value) and constant_of(size)) or 0


def _factor(offset: Size, variable: Value) -> int:
    """The constant by which an offset is a multiple of a variable, or 0."""
    if offset is variable or isinstance(offset, int) or not (op := offset.op):
        return int(offset is variable)
    if op.name == "arith.muli" and variable in op.operands:
        return max(map(_number, op.operands))
    if op.name == "affine.apply" and list(op.operands) == [variable]:
        result = affine_map(op.attr("map") or "").results[0]
        if not isinstance(result, int) and result[:2] == ("*", ("input", 0)):
            return _number(result[2])
    return 0


def _shares_output(op: Op, position: int) -> bool:
    """Whether an output lacks one of the parallel loops of a `linalg.generic`."""
    if op.name != "linalg.generic":
        return False
    kinds, maps = split_list((op.attr("iterator_types") or "[]")[1:-1]), linalg.indexing_maps(op) or []
    return any(
        "parallel" in kind and ("input", axis) not in maps[position] for axis, kind in enumerate(kinds)
    )


def makes_integers_of_floats(op: Op) -> bool:
    is_scalar = not op.regions and not any(value.type.is_buffer for value in op.operands)
    return (
        is_scalar
        and any(v.type.element.is_float for v in op.operands)
        and any(v.type.element.is_integer for v in op.results)
    )
