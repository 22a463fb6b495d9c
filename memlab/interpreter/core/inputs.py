"""What comes from outside the program: arguments, and whatever a witness says that externals do."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from memlab.errors import InputError
from memlab.interpreter.core.allocation import natural_layout, new_buffer, sizes_from
from memlab.interpreter.core.heap import Heap
from memlab.interpreter.core.tensors import new_tensor
from memlab.interpreter.numeric.layout import mismatch
from memlab.interpreter.numeric.scalars import (
    codec,
    fits_integer,
    fitter,
    is_data,
    is_dense_tensor,
    is_number,
)
from memlab.interpreter.records.faults import INVALID_FREE
from memlab.interpreter.records.values import (
    BORROWED,
    Allocation,
    Buffer,
    Stop,
    Tensor,
    Unknown,
    element_width,
)
from memlab.interpreter.records.witness import BufferInput, Keys, Witness
from memlab.ir import Op, Type, Value
from memlab.semantics import GLOBAL, Role


class Outside:
    """With `has_defaults`, what the witness leaves out is zero. Otherwise no value is made up."""

    computes: Callable[[Value], bool]  # whether the run needs a value

    def __init__(self, heap: Heap, keys: Keys, witness: Witness, has_defaults: bool) -> None:
        self.heap = heap
        self.keys = keys
        self.witness = witness
        self.has_defaults = has_defaults
        self.arguments: dict[int, Any] = {}
        self.kept: list[Allocation] = []  # captured by ops that have only a contract
        self.observed: dict[str, list[list[Any]]] = {}  # what Python externals returned
        self.sparse_tensors: dict[Allocation, Any] = {}  # the runtime library's, if their entries are known
        self._used: Counter[tuple[str, str]] = Counter()
        self._foreign: set[Allocation] = set()

    def unknown(self, op: Op, predicate: str) -> Unknown:
        return Unknown(op, f"{op.name} {predicate}")

    def take(self, field: str, op: Op) -> Any:
        """The witness's next item of this field for this op, or None."""
        table = getattr(self.witness, field)
        if not table:
            return None
        key = self.keys.op(op)
        items, position = table.get(key, ()), self._used[field, key]
        self._used[field, key] += 1
        return items[position] if position < len(items) else None

    def enter(self, function: Op, given: Sequence[Any], ready: Mapping[int, Buffer]) -> list[Any]:
        """The entry function's arguments. Those in `ready` have been made from arrays."""
        parameters = function.regions[0].blocks[0].args
        specs: list[Any] = [*given, *[None] * (len(parameters) - len(given))]
        self.arguments = dict(ready)
        pending = [i for i in range(len(parameters)) if i not in ready]
        # A buffer may share the allocation of any argument, so the sharers come after, and the contents last.
        for position in sorted(pending, key=lambda i: getattr(specs[i], "same_as", None) is not None):
            parameter, spec = parameters[position], specs[position]
            if parameter.type.is_buffer:
                self.arguments[position] = self._empty(function, parameter, parameter.type, spec, BORROWED)
                self.arguments[position].allocation.owner_is_unknown |= parameter.type.is_sparse
            else:
                self.arguments[position] = self.scalar(function, parameter, parameter.type, spec)
        for position in pending:
            if parameters[position].type.is_buffer and specs[position]:
                self.write(function, parameters[position], self.arguments[position], specs[position].contents)
        self._foreign.update(buffer.allocation for buffer in ready.values())
        return [self.arguments[position] for position in range(len(parameters))]

    def scalar(self, op: Op, value: Value, type_: Type, given: Any) -> Any:
        if is_dense_tensor(type_):
            return self._tensor(op, value, given)
        if not is_data(type_):
            return Unknown(op, f"values of type {type_} are not supported")
        if type_.is_vector and given is None and op is not value.block.region.op and not self.computes(value):
            return Unknown(op)
        given = 0 if given is None else given.tolist() if hasattr(given, "tolist") else given
        kinds: Any = (
            (int,) if type_.is_integer else (int, float, complex) if type_.is_complex else (int, float)
        )
        if is_number(type_) and isinstance(given, kinds):
            if not type_.is_integer or fits_integer(given, type_):
                return fitter(type_)(given)
        elif type_.is_vector:
            from memlab.interpreter.numeric.arrays import vector_from

            if (vector := vector_from(given, type_)) is not None:
                return vector
        raise self._refusal(value, f"{given!r:.60} is no {type_}")

    def _tensor(self, op: Op, value: Value, given: Any) -> Tensor:
        spec = BufferInput() if given is None else given
        if not isinstance(spec, BufferInput):
            raise self._refusal(value, f"expected a {value.type}, not {given!r:.60}")
        sizes = sizes_from(value.type, ()) if spec.shape is None else list(spec.shape)
        if (
            problem := "a size is negative"
            if min(sizes, default=0) < 0
            else mismatch(value.type, sizes, (), 0)
        ):
            raise self._refusal(value, f"it is no {value.type}: {problem}")
        tensor = new_tensor(self.heap, op, value, sizes)
        tensor.allocation.fill = lambda: None  # zeros
        self.write(op, value, tensor, spec.contents)
        return tensor

    def buffer(self, op: Op, value: Value, given: Any, allocator: str, type_: Type | None = None) -> Buffer:
        buffer = self._empty(op, value, type_ or value.type, given, allocator)
        if given:
            self.write(op, value, buffer, given.contents, type_)
        return buffer

    def resource(self, op: Op, value: Value, allocator: str, size: int) -> Buffer:
        """One whose size its contract gives."""
        if size < 0:
            raise Stop(f"{op.name} asks for a negative size: {size}", op)
        return self._empty(op, value, value.type, None, allocator, size)

    def _empty(
        self, op: Op, value: Value, type_: Type, given: Any, allocator: str, size: int | None = None
    ) -> Buffer:
        spec = BufferInput() if given is None else given
        if not isinstance(spec, BufferInput):
            raise self._refusal(value, f"expected a buffer of type {type_}, not {given!r:.60}")
        sizes = sizes_from(type_, ()) if spec.shape is None else list(spec.shape)
        strides, offset = natural_layout(type_, sizes)
        layout = (
            strides if spec.strides is None else spec.strides,
            offset if spec.offset is None else spec.offset,
        )
        if len(layout[0]) != len(sizes) or min(sizes, default=0) < 0:
            raise self._refusal(value, f"sizes {sizes} and strides {list(layout[0])} make no buffer")
        if problem := mismatch(type_, sizes, *layout):
            raise self._refusal(value, f"the buffer is no {type_}: {problem}")
        if spec.same_as is None:
            if type_.is_resource and not sizes:
                buffer = self.heap.allocate(op, value, allocator, size or 0, (), ())
            else:
                buffer = new_buffer(self.heap, op, value, allocator, sizes, type_, layout)
            buffer.allocation.fill = lambda: None  # zeros, whatever the allocator
            is_open = type_.shaped.element_count is None and spec.shape is None and size is None
            buffer.allocation.grows = is_open and (allocator == BORROWED or type_.is_resource)
            self._foreign.add(buffer.allocation)
            return buffer
        other = self.arguments.get(spec.same_as)
        if type(other) is not Buffer:
            raise self._refusal(value, f"argument {spec.same_as} is no buffer to share an allocation with")
        buffer = other.renamed(value, op, "argument")
        buffer.sizes, (buffer.strides, buffer.offset) = sizes, layout
        if other.allocation.data is None:
            needed = buffer.shift + (buffer.reach()[1] + 1) * element_width(type_)
            other.allocation.bytes = max(other.allocation.bytes, needed)
        return buffer

    def write(
        self, op: Op, value: Value, buffer: Buffer, contents: Mapping[int, Any], type_: Type | None = None
    ) -> None:
        """Store a witness's sparse contents, once something needs the buffer's bytes."""
        type_, allocation = type_ or value.type, buffer.allocation
        element, width, placed = type_.shaped.element, element_width(type_), {}
        for position, item in contents.items():
            if not 0 <= position < math.prod(buffer.sizes):
                raise self._refusal(value, f"its contents name position {position}, which it does not have")
            at = buffer.offset
            for size, stride in zip(buffer.sizes[::-1], buffer.strides[::-1]):
                position, index = divmod(position, size)
                at += index * stride
            self.heap.check_reach(op, value, buffer, at, at, width)
            held = (
                self._stored_buffer(op, value, item, element)
                if element.is_buffer
                else self.scalar(op, value, element, item)
            )
            placed[buffer.shift + at * width] = held
        if not is_data(element):
            allocation.objects = {**(allocation.objects or {}), **placed}
            return
        earlier = allocation.fill if allocation.data is None else None

        def fill() -> None:
            if earlier:
                earlier()
            for at, number in placed.items():
                codec(element).store(allocation.data, at, number)

        if allocation.data is None and earlier:
            allocation.fill = fill
        elif placed:
            self.heap.data(allocation)
            fill()

    def default_element(self, op: Op, holder: Allocation, name: Value, type_: Type | None = None) -> Any:
        """What a buffer of buffers holds where the program has stored nothing."""
        type_ = type_ or name.type
        if not type_.is_buffer:
            return Unknown(op, f"values of type {type_} are not supported")
        if holder not in self._foreign and holder.allocator != GLOBAL:
            origin = f"from a place in {holder.name} where none was stored"
            if free := self._certain_free(op, holder, name):
                self.heap.record(INVALID_FREE, f"{name!r} is freed, but is a buffer loaded {origin}", free)
            raise Stop(f"{op.name} loads a buffer {origin}", op)
        return self._stored_buffer(op, name, None, type_)

    def _certain_free(self, load: Op, holder: Allocation, name: Value) -> Op | None:
        """The free that follows a load with no branch or call between, if only stores can fill its table."""
        effects, table = self.heap.contracts.effects, holder.value
        users = [op for op in table.block.region.op.walk() if table in op.operands]
        accesses = [op for op in users if not effects(op).frees]
        if not all(
            (form := effects(op).contract.access) and op.operands[form.buffer] is table for op in accesses
        ):
            return None
        for op in load.block.ops[load.block.ops.index(load) :]:
            if any(op.operands[position] is name for position in effects(op).frees):
                return op if effects(op).role is not Role.CONDITIONAL_FREE else None
            if op.regions or not effects(op).declared or effects(op).role in (Role.CALL, Role.ASSERT):
                return None
        return None

    def _stored_buffer(self, op: Op, name: Value, given: Any, type_: Type) -> Buffer:
        """A buffer that was stored before the run, perhaps by an earlier call that left it to this one."""
        buffer = self.buffer(op, name, given, BORROWED, type_)
        buffer.allocation.owner_is_unknown = True
        return buffer

    def fill_with_defaults(self, op: Op, name: Value, buffer: Buffer) -> None:
        holder = buffer.allocation
        if holder in self._foreign:
            holder.objects = holder.objects or {}
            for position in buffer.byte_offsets(element_width(name.type)):
                if position not in holder.objects:
                    holder.objects[position] = self.default_element(
                        op, holder, name, name.type.shaped.element
                    )

    def _refusal(self, value: Value, problem: str) -> InputError:
        return InputError(self.heap.source.error(value, f"bad input for {value!r}: {problem}"))
