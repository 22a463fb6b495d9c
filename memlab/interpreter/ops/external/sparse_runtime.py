"""Runs the sparse runtime library: a call follows its contract, and then computes what it can.

A tensor's arrays lie one after the other in its allocation. One that is read from a file or assembled from
buffers, or whose levels are loose or structured, has unknown contents.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.numeric import sparse_storage
from memlab.interpreter.numeric.scalars import codec, fitter
from memlab.interpreter.ops.access import element_reader, element_writer
from memlab.interpreter.ops.external.declared import on_contract
from memlab.interpreter.records.values import (
    CANNOT_COMPUTE,
    Allocation,
    Buffer,
    Env,
    Step,
    Unknown,
    Unsupported,
)
from memlab.ir import I1, INDEX, Op, Type
from memlab.semantics.resources import sparse

# By the numbers that newSparseTensor takes for them.
_OVERHEAD_TYPES = dict(enumerate(map(Type, ("i64", "i64", "i32", "i16", "i8"))))
_VALUE_NAMES = ("f64", "f32", "f16", "bf16", "i64", "i32", "i16", "i8", "complex<f64>", "complex<f32>")
_VALUE_TYPES = dict(enumerate(map(Type, _VALUE_NAMES), 1))
_MOST_PLACES = 1 << 20


class _Array(NamedTuple):
    start: int  # in bytes
    length: int


class _Tensor:
    def __init__(self, levels: list[int], sizes: list[int], dimensions: list[int], types: list[Type]) -> None:
        self.levels, self.sizes, self.dimensions = levels, sizes, dimensions
        self.position_type, self.coordinate_type, self.value_type = types
        self.entries: list[sparse_storage.Entry] = []
        self.arrays: dict[tuple[str, int], _Array] = {}  # empty until they are laid out
        self.is_viewed = False


class _Call:
    """One call as it runs. It takes its arguments in order, as memrefs or as their lowered fields."""

    def __init__(self, machine: Machine, op: Op, env: Env) -> None:
        self.machine, self.op, self.env = machine, op, env
        self._rest: Iterator[Any] = iter([env[operand] for operand in op.operands])
        self._is_lowered = not any(operand.type.is_memref for operand in op.operands)

    def scalar(self) -> Any:
        return next(self._rest)

    def memref(self, type_: Type, rank: int = 1) -> tuple[Allocation, range]:
        """Its allocation, and the places of its elements."""
        buffer, width = self.scalar(), type_.bytes or 0
        offset, sizes = buffer.offset, buffer.sizes
        if self._is_lowered:
            buffer, offset, *axes = [self.scalar() for _ in range(2 + 2 * rank)]
            sizes = axes[:rank]
        start = buffer.shift + offset * width
        return buffer.allocation, range(start, start + (sizes[0] if rank else 1) * width, width)

    def read(self, type_: Type, rank: int = 1) -> list[Any]:
        allocation, places = self.memref(type_, rank)
        return [element_reader(self.machine, type_)(allocation, at) for at in places]

    def tensor(self, handle: Buffer, is_changed: bool = False) -> _Tensor:
        tensor: _Tensor | None = self.machine.outside.sparse_tensors.get(handle.allocation)
        if tensor is None or (is_changed and tensor.is_viewed):
            raise Unsupported
        if is_changed:
            tensor.arrays = {}
        return tensor

    def lay_out(self, handle: Buffer) -> _Tensor:
        tensor, heap, end = self.tensor(handle), self.machine.heap, 0
        if tensor.arrays:
            return tensor
        if sparse_storage.dense_places(tensor.levels, tensor.sizes, len(tensor.entries)) > _MOST_PLACES:
            raise Unsupported
        positions, coordinates, values = sparse_storage.arrays_of(tensor.levels, tensor.sizes, tensor.entries)
        lists = {("sparseValues", 0): (tensor.value_type, values)}
        for level, (own_positions, own) in enumerate(zip(positions, coordinates)):
            lists["sparsePositions", level] = tensor.position_type, own_positions
            lists["sparseCoordinates", level] = tensor.coordinate_type, own
            if level + 1 < len(coordinates) and sparse_storage.starts_tuples(tensor.levels[level:]):
                together = [each for row in zip(*coordinates[level:]) for each in row]
                lists["sparseCoordinatesBuffer", level] = tensor.coordinate_type, together
        for key, (type_, items) in lists.items():
            width = type_.bytes or 1
            tensor.arrays[key] = _Array(end + -end % width, len(items))
            end = tensor.arrays[key].start + len(items) * width
        heap.check_reach(self.op, self.op.operands[0], handle, 0, end - 1, 1)
        for key, (type_, items) in lists.items():
            data, store = heap.data(handle.allocation), codec(type_).store
            for i, item in enumerate(map(fitter(type_), items)):
                store(data, tensor.arrays[key].start + i * (type_.bytes or 0), item)
        return tensor


def _new(call: _Call, function: str) -> None:
    dimensions, sizes, levels = [call.read(INDEX) for _ in range(3)]
    call.memref(INDEX), call.memref(INDEX)
    types = [table.get(call.scalar()) for table in (_OVERHEAD_TYPES, _OVERHEAD_TYPES, _VALUE_TYPES)]
    action, source, known = call.scalar(), call.scalar(), [type_ for type_ in types if type_]
    if action == sparse.SORT_IN_PLACE:
        call.tensor(source, is_changed=True).entries.sort(key=lambda entry: entry[0])
    elif (
        action == sparse.EMPTY and len(known) == len(types) and all(map(sparse_storage.is_supported, levels))
    ):
        made = call.env[call.op.results[0]].allocation
        call.machine.outside.sparse_tensors[made], made.unknown = (
            _Tensor(levels, sizes, dimensions, known),
            None,
        )
    else:
        raise Unsupported


def _add(tensor: _Tensor, coordinates: list[int], value: Any) -> None:
    if len(coordinates) != len(tensor.sizes) or not all(
        0 <= i < n for i, n in zip(coordinates, tensor.sizes)
    ):
        raise Unsupported
    tensor.entries.append((coordinates, value))


def _insert(call: _Call, function: str) -> None:
    tensor = call.tensor(call.scalar(), is_changed=True)
    _add(tensor, call.read(INDEX), call.read(tensor.value_type, 0)[0])


def _insert_row(call: _Call, function: str) -> None:
    """It takes the elements that `added` lists out of an expanded row."""
    machine, tensor = call.machine, call.tensor(call.scalar(), is_changed=True)
    (outer, above), (row, values), (flags, filled), (listed, added) = [
        call.memref(type_) for type_ in (INDEX, tensor.value_type, I1, INDEX)
    ]
    index = element_reader(machine, INDEX)
    for i in sorted(index(listed, at) for at in added[: call.scalar()]):
        value = element_reader(machine, tensor.value_type)(row, values[i])
        _add(tensor, [*(index(outer, at) for at in above[:-1]), i], value)
        element_writer(machine, call.op, tensor.value_type)(row, values[i], fitter(tensor.value_type)(0))
        element_writer(machine, call.op, I1)(flags, filled[i], 0)


def _view(call: _Call, function: str) -> None:
    tensor = call.lay_out(call.scalar())
    start, length = tensor.arrays[function, 0 if function == "sparseValues" else call.scalar()]
    tensor.is_viewed = True
    views = [result for result in call.op.results if result.type.is_buffer]
    for view in (call.env[result] for result in views):
        view.shift, view.offset = start, 0
        view.sizes, view.strides = ([length], [1]) if len(views) == 1 else ((), ())
    call.env.update(zip(call.op.results[len(views) :], (0, length, 1)))


def _size(call: _Call, function: str) -> None:
    tensor = call.tensor(call.scalar())
    call.env[call.op.results[0]] = (tensor.sizes if "Lvl" in function else tensor.dimensions)[call.scalar()]


_COMPUTED: dict[str, Callable[[_Call, str], object]] = {
    "newSparseTensor": _new,
    "lexInsert": _insert,
    "expInsert": _insert_row,
    "endLexInsert": lambda call, function: call.lay_out(call.scalar()),
    **dict.fromkeys(
        ("sparseValues", "sparsePositions", "sparseCoordinates", "sparseCoordinatesBuffer"), _view
    ),
    **dict.fromkeys(("sparseLvlSize", "sparseDimSize"), _size),
}


def build(machine: Machine, op: Op) -> Step:
    function = sparse.called_function(op) or ""
    lost = Unknown(op, f"what @{function} gives is not known")
    by_contract = on_contract(machine, op, lost.reason)
    given = [operand for operand in op.operands if operand.type.is_buffer]

    def step(env: Env) -> None:
        before = {env[value].allocation: env[value].allocation.unknown for value in given}
        by_contract(env)
        after = {allocation: allocation.unknown for allocation in before}
        if function not in _COMPUTED or any(allocation.ended is not None for allocation in before):
            return
        for allocation, unknown in before.items():
            allocation.unknown = unknown
        with suppress(*CANNOT_COMPUTE, LookupError, StopIteration):
            _COMPUTED[function](_Call(machine, op, env), function)
            return
        for allocation, unknown in after.items():
            allocation.unknown = lost if allocation.allocator == sparse.ALLOCATOR else unknown
            machine.outside.sparse_tensors.pop(allocation, None)

    return step
