"""Runs an op or an external function on its contract alone, taking what it computes from the witness."""

from __future__ import annotations

import math
from typing import Any

from memlab.interpreter.core.allocation import natural_layout, sizes_from
from memlab.interpreter.core.machine import Machine, bind
from memlab.interpreter.numeric.layout import mismatch
from memlab.interpreter.numeric.scalars import is_data, is_dense_tensor
from memlab.interpreter.ops.external.unfollowed import assume_set, follow_handles
from memlab.interpreter.ops.steering import spans_of
from memlab.interpreter.records.values import (
    Buffer,
    Env,
    Step,
    Stop,
    Unknown,
    element_width,
    stop_for,
    unknown_part,
)
from memlab.interpreter.records.witness import BufferInput
from memlab.ir import INDEX, Op, Value
from memlab.semantics import PARENT, Contract, RegionFlow
from memlab.semantics.dialects import definition_of, loop_of
from memlab.semantics.execution import is_open_to_witness, never_returns
from memlab.semantics.flow import entry_operands
from memlab.semantics.resources.sizes import factors

_LAUNCH_SIZES = ("gpu.grid_dim", "gpu.block_dim")


def on_contract(machine: Machine, op: Op, lack: str) -> Step:
    """`lack` says why the op cannot really be run."""
    effects, heap, outside = machine.contracts.effects(op), machine.heap, machine.outside
    unknown, flow = Unknown(op, lack), effects.contract.regions
    is_chosen = outside.has_defaults and is_open_to_witness(op, machine.contracts, machine.symbols)
    ends_program = never_returns(op, machine.symbols)

    def step(env: Env) -> None:
        machine.touch_operands(op, env)
        if ends_program:
            raise machine.unfollowed or Stop()
        if len(op.successors) > 1 and outside.has_defaults and not is_chosen:
            raise Stop(lack, op)
        follow_handles(machine, op, env)
        if heap.is_full_run:
            assume_set(machine, op, env)
        given = dict(enumerate(outside.take("results", op) or ()))
        for position, result in enumerate(op.results):
            if position in effects.fresh:
                spec = given.get(position) or _sized_by_operands(op, result, env)
                if (size := _declared_bytes(effects.contract, op, result, env)) is None:
                    env[result] = outside.buffer(op, result, spec, effects.allocator)
                else:
                    env[result] = outside.resource(op, result, effects.allocator, size)
                env[result].allocation.unknown = None if is_chosen else unknown
                env[result].allocation.owner_is_unknown = definition_of(op).view is not None
                if not is_chosen and not _takes_only_inputs(machine, op):
                    _forget_dynamic_sizes(result, env[result], unknown)
            elif op.name in _LAUNCH_SIZES and _is_launch_open(machine, op):
                env[result] = 1
            elif not result.type.is_buffer:
                is_free = is_chosen and (
                    is_data(result.type) or (is_dense_tensor(result.type) and position in given)
                )
                env[result] = (
                    outside.scalar(op, result, result.type, given.get(position)) if is_free else unknown
                )
        shared = [
            *effects.views,
            *((r, among[_choose(machine, op, len(among))]) for r, among in effects.aliases),
        ]
        for position, source in shared:
            result = op.results[position]
            env[result] = _view(machine, op, result, env[op.operands[source]], given.get(position), unknown)
            if not is_chosen and op.operands[source].type.is_resource:
                _forget_dynamic_sizes(result, env[result], unknown)
        written = outside.take("writes", op) or {}
        for position in effects.writes:
            operand = op.operands[position]
            if position in written:
                outside.write(op, operand, env[operand], written[position])
            elif not is_chosen:
                env[operand].allocation.unknown = unknown
        outside.kept += [env[op.operands[position]].allocation for position in effects.captures]
        if flow and op.regions and (not machine.lifetimes_only or machine.relevance.matters(op)):
            _run_regions(machine, op, flow, env)
        for position in effects.frees:
            heap.free(op, op.operands[position], env[op.operands[position]], effects.allocator)
        if op.successors:
            env[Machine.CHOSEN] = _choose(machine, op, len(op.successors))

    return step


def _is_launch_open(machine: Machine, op: Op) -> bool:
    """Whether the op is in the entry function, and nothing says with which sizes that is launched."""
    around = list(op.ancestors())
    is_given = any(o.name in ("gpu.launch", "gpu.func") or "gpu.known_" in o.attributes for o in around)
    return len(machine.running) == 1 and not is_given


def _takes_only_inputs(machine: Machine, op: Op) -> bool:
    """Whether the operands are the entry function's arguments, whose shapes a run is free to choose."""
    return len(machine.running) == 1 and set(op.operands) <= set(machine.running[0].arguments)


def _forget_dynamic_sizes(result: Value, buffer: Buffer, unknown: Any) -> None:
    buffer.sizes = [unknown if size is None else size for size in result.type.shaped.shape or ()]


def _may_run_no_trip(op: Op, env: Env) -> bool:
    """Whether one of MLIR's own ops may have no element or thread to run its body for."""
    if op.name == "gpu.launch":
        return not all(type(env[size]) is int and env[size] > 0 for (size,) in op.segments()[1:7])
    if (loop := loop_of(op)) and all(type(env[value]) is int for value in op.operands if value.type is INDEX):
        return not all(spans_of(op, loop, env))
    shaped = (value.type.shaped for value in (*op.operands, *op.results) if value.type.is_shaped)
    return loop is not None or not all(type_.element_count for type_ in shaped)


def _declared_bytes(contract: Contract, op: Op, result: Value, env: Env) -> int | None:
    found = factors(contract, op, result)
    numbers = [env[factor] if isinstance(factor, Value) else factor for factor in found or ()]
    if unknown := next((number for number in numbers if type(number) is Unknown), None):
        raise stop_for(unknown, op)
    return None if found is None else math.prod(numbers)


def _sized_by_operands(op: Op, result: Value, env: Env) -> BufferInput | None:
    """An op that takes one index for each dynamic size, as memref.alloc does, is taken to mean them so."""
    sizes = [env[operand] for operand in op.operands if operand.type is INDEX]
    fits = len(sizes) == (result.type.shaped.shape or ()).count(None)
    if sizes and fits and not op.attr("callee") and all(type(size) is int and size >= 0 for size in sizes):
        return BufferInput(sizes_from(result.type, sizes))
    return None


def _view(machine: Machine, op: Op, result: Value, source: Buffer, given: Any, unknown: Unknown) -> Buffer:
    """The source's own descriptor if the result's type allows it, and otherwise one that fits the type."""
    view = source.renamed(result, op, "view")
    shape = getattr(given, "shape", None)
    if (
        shape is not None
        or unknown_part(view) is not None
        or mismatch(result.type, view.sizes, view.strides, view.offset)
    ):
        view.sizes = sizes_from(result.type, ()) if shape is None else shape
        view.strides, view.offset = natural_layout(result.type, view.sizes)
    if machine.contracts.effects(op).contract.shifts:
        room = view.allocation.bytes - view.shift - (view.reach()[1] + 1) * element_width(result.type)
        view.shift += min(max(room, 0), element_width(result.type))
    if not machine.outside.has_defaults and not any(result.type is operand.type for operand in op.operands):
        view.allocation.unknown = unknown  # nothing says which of its elements the view covers
    machine.heap.note_view(op, result, view)
    return view


def _choose(machine: Machine, op: Op, count: int) -> int:
    choice = machine.outside.take("choices", op) if count > 1 else None
    return choice if choice is not None and 0 <= choice < count else 0


def _run_regions(machine: Machine, op: Op, flow: RegionFlow, env: Env) -> None:
    heap = machine.heap

    def enter(number: int, values: list[Any], sender: Op) -> tuple[Op, list[Any]]:
        arguments, depth = op.regions[number].blocks[0].args, len(heap.stack)
        carried = [] if flow.kind == "body" else arguments[flow.leading_arguments :][: len(values)]
        for argument in arguments:
            if argument not in carried:
                env[argument] = _region_argument(machine, op, argument)
        if op.name == "gpu.launch":
            # One thread stands for all, but the sizes of the grid are real.
            env.update(zip(arguments[6:12], [env[size] for (size,) in op.segments()[1:7]]))
        bind(env, carried, values, sender, "yield")
        heap.path[op] = (heap.step, "region", number)
        end, values = machine.run_region(op.regions[number], env)
        if flow.scopes_stack:
            heap.close_scope(depth, end)
        return end, values

    if flow.kind == "body":
        is_fixed = not is_open_to_witness(op, machine.contracts, machine.symbols)
        has_effects = any(machine.contracts.effects(inner).touches_buffers for inner in op.walk()[1:])
        if is_fixed and has_effects and _may_run_no_trip(op, env):
            raise Stop(f"it is not known whether {op.name} runs its body", op)
        for number in (number for number, region in enumerate(op.regions) if region.blocks):
            times = machine.outside.take("choices", op)
            for _ in range(1 if times is None else times):
                enter(number, [], op)
        return
    edges = [
        (a, b) for a, b in flow.edges_of(op) if b == PARENT or (b < len(op.regions) and op.regions[b].blocks)
    ]
    at, sender, values = PARENT, op, [env[operand] for operand in entry_operands(op, machine.contracts)]
    visited: list[int] = []
    while True:
        targets = list(dict.fromkeys(target for source, target in edges if source == at)) or [PARENT]
        choice = machine.outside.take("choices", op) if len(targets) > 1 else None
        unseen = [target for target in targets if target != PARENT and target not in visited]
        at = choice if choice in targets else (unseen or [min(targets)])[0]
        if at == PARENT:
            break
        visited.append(at)
        sender, values = enter(at, values, sender)
    # Results that nothing is forwarded to, such as a token, come first.
    bind(env, op.results[max(0, len(op.results) - len(values)) :], values, sender, "yield")


def _region_argument(machine: Machine, op: Op, argument: Value) -> Any:
    if argument.type.is_buffer:
        return machine.outside.buffer(op, argument, None, "stack")
    if op.name != "gpu.launch" and not is_open_to_witness(op, machine.contracts, machine.symbols):
        return machine.outside.unknown(op, "has only a contract")
    return machine.outside.scalar(op, argument, argument.type, None)
