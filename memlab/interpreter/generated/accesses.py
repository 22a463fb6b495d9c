"""Writes the loads and stores of numbers that are in bounds, known and set."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from memlab.interpreter import dispatch
from memlab.interpreter.core.shadows import mark_bytes
from memlab.interpreter.generated.expressions import lifted
from memlab.interpreter.generated.frame import Boxed, Frame, is_plain
from memlab.interpreter.generated.source import listed
from memlab.interpreter.numeric.scalars import codec, struct_of
from memlab.interpreter.ops import access, views
from memlab.interpreter.records.unset import SET
from memlab.interpreter.records.values import Buffer, Unknown, element_width
from memlab.ir import I1, Op, Value
from memlab.ir.llvm_types import I64
from memlab.semantics.dialects import definition_of, llvm

_BYTE = struct.Struct("B")


class _Access(NamedTuple):
    buffer: Value
    moved: Value  # what is loaded or stored
    is_computed: bool
    is_by_pointer: bool


def _opener(rank: int, width: int) -> Callable[[Any], tuple[Any, ...]]:
    """Gives a buffer's allocation, its first byte, its sizes and its strides in bytes.

    All are None unless every element lies within the allocation. A pointer has a width of 0.
    """
    refused = (None,) * (2 + 2 * rank)
    latest: list[Any] = [None, refused]

    def opened(buffer: Any) -> tuple[Any, ...]:
        if type(buffer) is not Buffer or (width and len(buffer.sizes) != rank):
            return refused
        allocation, shift = buffer.allocation, buffer.shift
        if not width:
            return allocation, shift
        key = (allocation, shift, buffer.offset, buffer.sizes, buffer.strides)
        try:
            if key != latest[0]:
                low, high = buffer.reach()
                if shift + low * width < 0 or shift + (high + 1) * width > allocation.bytes:
                    return refused
                strides = [stride * width for stride in buffer.strides]
                latest[:] = key, (allocation, shift + buffer.offset * width, *buffer.sizes, *strides)
        except TypeError:  # a part is unknown
            latest[0] = None
            return refused
        found: tuple[Any, ...] = latest[1]
        return found

    return opened


class Accesses:
    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._accesses: dict[Op, _Access] = {}
        self._parts: dict[Value, list[str]] = {}  # the locals for what `_opener` gives

    def prepare(self, ops: Iterable[Op]) -> None:
        """Have each buffer that these ops access taken apart where it is defined."""
        frame = self._frame
        for op in ops:
            if (found := self._decode(op)) is None:
                continue
            self._accesses[op], buffer = found, found.buffer
            if buffer not in self._parts:
                rank = 0 if found.is_by_pointer else len(buffer.type.shaped.shape or ())
                opened = frame.refer(_opener(rank, 0 if found.is_by_pointer else element_width(buffer.type)))
                parts = self._parts[buffer] = [frame.fresh() for _ in range(2 + 2 * rank)]
                frame.on_definition[buffer] = partial(
                    frame.add, f"{listed(parts)}= {opened}({frame.local(buffer)})"
                )

    def _decode(self, op: Op) -> _Access | None:
        machine = self._frame.machine
        builder = dispatch.sole_builder(machine, op)
        if builder is access.load or builder is access.store:
            form = machine.contracts.effects(op).contract.access
            assert form is not None
            buffer, moved = op.operands[form.buffer], (op.results or op.operands[form.value :])[0]
            is_usual = is_plain(moved.type) and buffer.type.is_memref and buffer.type.element is moved.type
            is_computed = not dispatch.is_left_out(machine, op, builder)
            return _Access(buffer, moved, is_computed, False) if is_usual else None
        if not machine.contracts.follows_pointers or op.name not in ("llvm.load", "llvm.store"):
            return None
        from memlab.interpreter.ops.pointers.accesses import BUILDERS
        from memlab.interpreter.ops.pointers.accesses import is_computed as computes

        moved = (op.results or op.operands)[0]
        if builder is not BUILDERS[op.name] or not is_plain(moved.type):
            return None
        return _Access(llvm.address_of(op).base, moved, computes(machine, op, moved.type), True)

    def write(self, op: Op, position: int, builder: dispatch.Builder) -> bool:
        """Whether the op is such an access, or asks for a buffer's size."""
        frame = self._frame
        if definition_of(op).is_dim and builder is views.BUILDERS[op.name]:
            (buffer, axis), size = frame.texts(op.operands), frame.local(op.results[0])
            with frame.attempt(op, position):
                frame.add(f"{size} = {buffer}.sizes[{axis}]")
                frame.require(f"{axis} >= 0 and 0 <= {size} < 1 << 63")
            return True
        if (found := self._accesses.get(op)) is None:
            return False
        allocation, kind = self._parts[found.buffer][0], "read" if op.results else "write"
        with frame.attempt(op, position):
            (self._locate_by_pointer if found.is_by_pointer else self._locate)(op, found)
            (self._load if op.results else self._store)(op, found, allocation)
        with frame.under("else"):
            with frame.under(f"if {allocation}.late_use"):
                use = frame.refer((kind, op, found.buffer))
                frame.add(f"{allocation}.last_use = {frame.now}", f"{allocation}.late_use = {use}")
            with frame.under("else"):
                op_and_name = listed(map(frame.refer, (op, found.buffer)))
                touch = f"heap.touch({op_and_name}{frame.local(found.buffer)}, {frame.refer(kind)})"
                frame.add(f"heap.step = {frame.now}", touch)
        return True

    def _locate(self, op: Op, found: _Access) -> None:
        """Leaves the position of the element's first byte in `at`."""
        frame, (_, start, *rest) = self._frame, self._parts[found.buffer]
        # An index that has yet to wrap is out of bounds, and so is left to the closure.
        indices = list(map(lifted, access.indices_of(frame.machine, op, lifted)[1](frame.operands(op))))
        used = {text for index in indices for text in (index.text, *index.examined)}
        numbers = [frame.expression(value) for value in op.operands[op.operands.index(found.buffer) + 1 :]]
        frame.examine(number for number in numbers if number.text not in used)
        texts = [index.text if index.text.isidentifier() else frame.fresh() for index in indices]
        frame.add(*(f"{text} = {index}" for text, index in zip(texts, indices) if text != index.text))
        frame.require(
            " and ".join(f"0 <= {t} and {t} < {size}" for t, size in zip(texts, rest)) or f"{start} >= 0"
        )
        terms = [f"{text} * {stride}" for text, stride in zip(texts, rest[len(texts) :])]
        frame.add(f"at = {' + '.join([start, *terms])}")

    def _locate_by_pointer(self, op: Op, found: _Access) -> None:
        from memlab.interpreter.ops.pointers.accesses import offset_of

        frame, (allocation, start) = self._frame, self._parts[found.buffer]
        frame.add(f"at = {start} + {lifted(offset_of(llvm.address_of(op))(frame.operands(op)))}")
        frame.require(f"0 <= at and at + {found.moved.type.bytes} <= {allocation}.bytes")

    def _load(self, op: Op, found: _Access, allocation: str) -> None:
        frame, type_ = self._frame, found.moved.type
        loaded, shadow = frame.local(found.moved), f"{allocation}.unset"
        if not found.is_computed:
            frame.add(f"{loaded} = {frame.refer(Boxed(Unknown(op)))}")
            return
        frame.require(f"{allocation}.unknown is None and ({shadow} is None or {shadow}.marks[at] == {SET})")
        if layout := _BYTE if type_ is I1 else struct_of(type_):
            frame.add(f"{loaded}, = {frame.refer(layout.unpack_from)}({allocation}.data, at)")
            frame.add(*[f"{loaded} &= 1"] * (type_ is I1))
        else:
            frame.add(f"{loaded} = {frame.refer(codec(type_).load)}(memoryview({allocation}.data), at)")

    def _store(self, op: Op, found: _Access, allocation: str) -> None:
        frame, type_, stored = self._frame, found.moved.type, self._frame.expression(found.moved)
        if not found.is_computed:
            frame.require(f"{allocation}.ended is None")
            frame.add(f"{allocation}.unknown = {frame.refer(Unknown(op))}")
            return
        frame.examine([stored])
        frame.require(f"{allocation}.ended is None and not {allocation}.constant")
        if found.is_by_pointer:
            from memlab.interpreter.ops.pointers.memory import may_be_address

            frame.require(f"not {allocation}.objects")
            if type_ is I64:
                frame.require(f"not {frame.refer(may_be_address)}(machine, {stored})")
        encode = _BYTE.pack_into if type_ is I1 else codec(type_).store
        frame.add(f"{frame.refer(encode)}({allocation}.data, at, {stored})")
        with frame.under(f"if {allocation}.unset is not None"):
            self._mark_set(allocation, type_.bytes or 0)

    def _mark_set(self, allocation: str, width: int) -> None:
        frame, shadow = self._frame, f"{allocation}.unset"
        with frame.under(f"if {shadow}.until_review > {width}"):
            fill, marks = frame.refer(struct.Struct(f"{width}s").pack_into), frame.refer(bytes([SET]) * width)
            frame.add(f"{fill}({shadow}.marks, at, {marks})", f"{shadow}.until_review -= {width}")
        with frame.under("else"):
            frame.add(f"{frame.refer(mark_bytes)}({allocation}, at, {width}, {SET})")
