"""Ops that begin or end the life of a buffer."""

from __future__ import annotations

from memlab.interpreter.core.allocation import new_buffer, sizes_from
from memlab.interpreter.core.machine import Machine
from memlab.interpreter.core.shadows import leave_unset
from memlab.interpreter.ops.access import check_whole, copy_contents
from memlab.interpreter.ops.constants import fill_global
from memlab.interpreter.ops.indexing import values_of
from memlab.interpreter.records.values import (
    Allocation,
    Buffer,
    Env,
    Step,
    Unchecked,
    Unsupported,
)
from memlab.ir import Op, Value
from memlab.semantics import GLOBAL
from memlab.semantics.dialects import allocation_sizes


def allocate(machine: Machine, op: Op) -> Step:
    result, allocator = op.results[0], machine.contracts.effects(op).allocator
    sizes = allocation_sizes(op) or ()

    def step(env: Env) -> None:
        env.update(dict.fromkeys(op.results))
        env[result] = new_buffer(machine.heap, op, result, allocator, values_of(sizes, env))
        leave_unset(machine.heap, env[result].allocation)

    return step


def free(machine: Machine, op: Op) -> Step:
    effects = machine.contracts.effects(op)
    freed = [op.operands[position] for position in effects.frees]

    def step(env: Env) -> None:
        for value in freed:
            machine.heap.free(op, value, env[value], effects.allocator)
        for token in op.results:
            env[token] = None

    return step


def conditional_free(machine: Machine, op: Op) -> Step:
    entries, conditions, retained = op.segments()
    allocator = machine.contracts.effects(op).allocator

    def step(env: Env) -> None:
        # As in compiled code, the first entry of an allocation decides whether it is freed.
        first: dict[Allocation, tuple[Value, Value]] = {}
        owned = set()
        for entry, condition in zip(entries, conditions):
            first.setdefault(env[entry].allocation, (entry, condition))
            if env[condition]:
                owned.add(env[entry].allocation)
        kept = [env[value].allocation for value in retained]
        env.update((result, int(allocation in owned)) for result, allocation in zip(op.results, kept))
        for allocation in kept:
            first.pop(allocation, None)
        for entry, condition in first.values():
            if env[condition]:
                machine.heap.free(op, entry, env[entry], allocator)

    return step


def clone(machine: Machine, op: Op) -> Step:
    original, result, allocator = op.operands[0], op.results[0], machine.contracts.effects(op).allocator

    def step(env: Env) -> None:
        source = env[original]
        machine.touch_operands(op, env)
        env[result] = new_buffer(machine.heap, op, result, allocator, source.sizes)
        _fill_from(machine, op, source, env[result])

    return step


def _fill_from(machine: Machine, op: Op, source: Buffer, target: Buffer) -> None:
    try:
        check_whole(machine, op, op.operands[0], source)
    except Unchecked:
        target.allocation.unknown = machine.outside.unknown(op, "reads past the end of a buffer")
    else:
        copy_contents(machine, op, op.results[0], source, target)


def reallocate(machine: Machine, op: Op) -> Step:
    original, result, allocator = op.operands[0], op.results[0], machine.contracts.effects(op).allocator
    heap, wanted = machine.heap, allocation_sizes(op) or ()

    def step(env: Env) -> None:
        old, sizes = env[original], values_of(wanted, env)
        if 0 <= sizes[0] <= old.sizes[0]:
            # As in compiled code, a buffer that does not grow stays where it is.
            view = env[result] = old.renamed(result, op, "view")
            view.sizes = sizes
            heap.note_view(op, result, view)
            return
        heap.touch(op, original, old, "read")
        new = env[result] = new_buffer(machine.heap, op, result, allocator, sizes)
        leave_unset(heap, new.allocation)
        _fill_from(machine, op, old, Buffer(new.allocation, 0, 0, old.sizes, new.strides, new.name))
        heap.free(op, original, old, allocator)

    return step


def get_global(machine: Machine, op: Op) -> Step:
    result = op.results[0]
    definition = machine.symbols.lookup(op, op.attr("name") or "")
    if definition is None:
        raise Unsupported(f"{op.attr('name')} is not defined")

    def step(env: Env) -> None:
        buffer = machine.globals.get(definition)
        if buffer is None:
            buffer = machine.globals[definition] = new_buffer(
                machine.heap, op, result, GLOBAL, sizes_from(result.type, ())
            )
            buffer.allocation.constant = definition.attr("constant") is not None
            fill_global(
                machine, buffer, result.type, definition.attr("initial_value", lifted=True), definition
            )
        name = (result, op, GLOBAL, None, 1)
        env[result] = Buffer(
            buffer.allocation, buffer.shift, buffer.offset, buffer.sizes, buffer.strides, name
        )

    return step
