"""Ops that make a new descriptor for an existing allocation, or read one. None of them touches the buffer."""

from __future__ import annotations

from collections.abc import Callable

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.ops.access import read_elements
from memlab.interpreter.records.faults import OUT_OF_BOUNDS
from memlab.interpreter.records.values import BORROWED, Buffer, Env, Step, Stop, Unsupported, element_width
from memlab.ir import Op
from memlab.semantics.dialects import DEFINITIONS
from memlab.semantics.geometry import Descriptor, Numbers, View, slice_of, slice_problem


def view(machine: Machine, op: Op) -> Step:
    geometry = DEFINITIONS[op.name].view or View()
    pairs = [(op.results[r], op.operands[o]) for r, o in machine.contracts.effects(op).views]
    if not pairs:
        raise Unsupported("it is supported only on buffers")

    def step(env: Env) -> None:
        for result, source in pairs:
            buffer = env[result] = env[source].renamed(result, op, "view")
            machine.bad_layout(op, result, buffer, _adjust(machine, op, geometry, env, buffer))
            machine.check_layout(op, result, buffer)
            machine.heap.note_view(op, result, buffer)
        if op.name == "memref.distinct_objects":
            _require_distinct(op, [env[source] for _, source in pairs])

    return step


def _require_distinct(op: Op, buffers: list[Buffer]) -> None:
    """If the caller has broken the op's promise, no later fault is the program's."""
    lent = [b.allocation for b in buffers if b.allocation.allocator == BORROWED]
    if len(set(lent)) < len(lent):
        raise Stop(f"the arguments share an allocation, though {op.name} promises that they are apart", op)


def _adjust(machine: Machine, op: Op, geometry: View, env: Env, buffer: Buffer) -> str:
    """Turn a copy of the source's descriptor into the view's, and say what is wrong with it, if anything."""
    if geometry.descriptor is None:
        if element_width(op.operands[0].type) != element_width(op.results[0].type):
            buffer.allocation.unknown = machine.outside.unknown(
                op, "changes the width of a buffer's elements"
            )
        return ""
    if geometry.gives_metadata:
        env.update(zip(op.results[1:], (buffer.offset, *buffer.sizes, *buffer.strides)))
    numbers = Numbers(
        env.__getitem__, lambda value: read_elements(machine, op, value, env), lambda cause: cause
    )
    if geometry.is_slice and machine.heap.check_bounds:
        _check_slice(machine, op, [numbers.each(group) for group in slice_of(op)], buffer)
    mapped = geometry.descriptor(op, Descriptor(buffer.offset, buffer.sizes, buffer.strides), numbers)
    if mapped is None:
        raise Unsupported("its layout is not strided")
    buffer.offset, buffer.sizes, buffer.strides = mapped[:3]
    buffer.shift += mapped.shift
    return mapped.problem


def _check_slice(machine: Machine, op: Op, numbers: list[list[int]], source: Buffer) -> None:
    """Compiled code makes the view all the same, so the run goes on."""
    is_known = all(type(number) is int for group in (*numbers, source.sizes) for number in group)
    if is_known and (problem := slice_problem(op, op.operands[0], numbers, source.sizes)):
        machine.heap.record(OUT_OF_BOUNDS, problem, op, source)


def _rank(machine: Machine, op: Op) -> Step:
    def step(env: Env) -> None:
        env[op.results[0]] = len(env[op.operands[0]].sizes)

    return step


def _dim(machine: Machine, op: Op) -> Step:
    def step(env: Env) -> None:
        buffer, axis = env[op.operands[0]], env[op.operands[1]]
        if not 0 <= axis < len(buffer.sizes):
            problem = f"{op.operands[0]!r} has no axis {axis}"
            if machine.heap.check_bounds:
                machine.heap.record(OUT_OF_BOUNDS, problem, op)
            raise Unsupported(problem)
        env[op.results[0]] = buffer.sizes[axis]

    return step


def address(machine: Machine, op: Op) -> Step:
    def step(env: Env) -> None:
        buffer = env[op.operands[0]]
        machine.referred_to[buffer.allocation] = None
        env[op.results[0]] = buffer.allocation.address + buffer.shift

    return step


BUILDERS: dict[str, Callable[[Machine, Op], Step]] = {
    **{name: _dim for name, entry in DEFINITIONS.items() if entry.is_dim},
    "tensor.dim": _dim,
    **dict.fromkeys(("memref.rank", "tensor.rank"), _rank),
}
