"""One object for every kind of load, store and atomic, with one way to point it elsewhere."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from memlab.errors import Refusal
from memlab.ir import INDEX, Op, Type, Value
from memlab.ir.affine import AffineMap, Expression, affine_map, map_text
from memlab.passes.framework.builder import Builder
from memlab.semantics import Contracts

_WITHOUT_MAP = {
    "affine.load": "memref.load",
    "affine.store": "memref.store",
    "affine.vector_load": "vector.load",
    "affine.vector_store": "vector.store",
}


class BufferAccess(NamedTuple):
    """`indices` has one affine expression for each axis of the buffer, over the values in `inputs`."""

    op: Op
    buffer: Value
    indices: tuple[Expression, ...]
    inputs: tuple[Value, ...]
    reads: bool
    writes: bool
    value_type: Type
    position: int  # of the buffer among the operands
    map_name: str  # the attribute that holds the indices, for an affine op

    @classmethod
    def of(cls, op: Op, contracts: Contracts) -> BufferAccess | None:
        """None unless the op's contract says that it loads from or stores to a ranked buffer."""
        effects = contracts.effects(op)
        shape = effects.contract.access
        if shape is None or not (buffer := op.operands[shape.buffer]).type.is_memref:
            return None
        rank = len(buffer.type.shaped.shape or ())
        indices: tuple[Expression, ...] = tuple(("input", i) for i in range(rank))
        if shape.map:
            decoded = affine_map(op.attr(shape.map) or "")
            indices, rank = decoded.results, decoded.dimensions + decoded.symbols
        inputs = tuple(op.operands[shape.buffer + 1 : shape.buffer + 1 + rank])
        value = op.results[0] if shape.value is None else op.operands[shape.value]
        reads, writes = bool(effects.reads), bool(effects.writes)
        return cls(op, buffer, indices, inputs, reads, writes, value.type, shape.buffer, shape.map)

    @property
    def anchor(self) -> Op:
        """The op before which to compute indices. A mask holds the access and nothing else."""
        parent = self.op.parent
        return parent if parent and parent.name == "vector.mask" else self.op

    @property
    def span(self) -> int:
        """How many of the buffer's last axes the value stretches along: 0 for one element."""
        if self.value_type is self.buffer.type.shaped.element or not self.value_type.is_shaped:
            return 0
        return max(len(self.value_type.shaped.shape or ()), 1)

    @property
    def is_movable(self) -> bool:
        """False if the op permutes axes, or relies on the buffer's bounds to cut its vector short."""
        permutation = self.op.attr("permutation_map")
        if permutation is None:
            return self.span <= len(self.indices)
        in_bounds = self.op.integers("in_bounds")
        return (
            len(in_bounds) == self.span
            and all(in_bounds)
            and permutation == _last_axes(len(self.indices), self.span)
        )

    def retarget(
        self, build: Builder, buffer: Value, indices: Sequence[Expression], inputs: Sequence[Value]
    ) -> BufferAccess:
        """Make the op access `buffer` at `indices`. `build` must insert before `anchor`."""
        op, about = self.op, buffer.type.shaped
        if about.shape is None or len(about.shape) != len(indices) or len(indices) < self.span:
            raise Refusal(f"'{op.name}' cannot access {buffer.type} with {len(indices)} indices")
        if about.element is not self.buffer.type.shaped.element:
            raise Refusal(f"'{op.name}' of {self.value_type} cannot access {buffer.type}")
        if self.map_name and tuple(inputs) == self.inputs:
            old = affine_map(op.attr(self.map_name) or "")
            op.set_attr(self.map_name, map_text(old._replace(results=tuple(indices))))
            operands = list(inputs)
        else:
            if self.map_name:  # other inputs may be neither dimensions nor symbols
                op.set_attr(self.map_name, None)
                op.name = _WITHOUT_MAP[op.name]
            operands = [_materialize(build, index, inputs) for index in indices]
        before, after = op.operands[: self.position], op.operands[self.position + 1 + len(self.inputs) :]
        op.set_operands([*before, buffer, *operands, *after], segment=self.position + 1)
        if op.attr("permutation_map") is not None:
            op.set_attr("permutation_map", _last_axes(len(indices), self.span))
        moved = BufferAccess.of(op, build.rewriter.contracts)
        assert moved is not None
        return moved


def _last_axes(rank: int, span: int) -> str:
    return map_text(AffineMap(rank, 0, tuple(("input", i) for i in range(rank - span, rank)), ()))


def _materialize(build: Builder, index: Expression, inputs: Sequence[Value]) -> Value:
    if isinstance(index, int):
        return build.constant(index)
    if index[0] == "input":
        return inputs[index[1]]
    # Only a divisor has to be a symbol, and only a product of two values is beyond an affine map.
    used: dict[bool, dict[Value, str]] = {False: {}, True: {}}

    def name(value: Value, is_symbol: bool) -> str:
        names = used[is_symbol]
        return names.setdefault(value, f"{'s' if is_symbol else 'd'}{len(names)}")

    def spell(expression: Expression, is_symbol: bool) -> str:
        if isinstance(expression, int):
            return str(expression)
        if expression[0] == "input":
            return name(inputs[expression[1]], is_symbol)
        kind, left, right = expression
        if kind == "*" and not is_symbol and not isinstance(left, int) and not isinstance(right, int):
            factors = [_materialize(build, factor, inputs) for factor in (left, right)]
            return name(build.value("arith.muli", factors, INDEX), False)
        return f"({spell(left, is_symbol)} {kind} {spell(right, is_symbol or kind not in ('+', '*'))})"

    result = spell(index, False)
    dimensions, symbols = (", ".join(names.values()) for names in used.values())
    text = f"map = affine_map<({dimensions})[{symbols}] -> ({result})>"
    return build.value("affine.apply", [*used[False], *used[True]], INDEX, text, "index")
