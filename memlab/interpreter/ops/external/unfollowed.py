"""Keeps a run from ending as "safe" after an op whose effect on memory it could not follow."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.records.values import Allocation, Buffer, Env, Step, Stop, Tensor, Unknown
from memlab.ir import Op, Value
from memlab.semantics import HEAP, Role
from memlab.semantics.gaps import Gap
from memlab.semantics.selectors import positions

_PASSING_ON = (Role.YIELD, Role.RETURN, Role.BRANCH, Role.SELECT)


def past_gap(machine: Machine, gap: Gap, step: Step) -> Step:
    """The run goes on if it can, since a fault that it meets later is still a fault."""
    stop = Stop(f"{gap.reason}; to settle it, {gap.remedy}", gap.op)
    has_buffers = any(value.type.is_buffer for op in gap.op.walk() for value in (*op.operands, *op.results))

    def noting(env: Env) -> None:
        if gap.hides_buffers:
            raise stop
        machine.unfollowed = machine.unfollowed or stop
        if gap.may_free and (has_buffers or machine.referred_to):
            machine.unseen_free = machine.unseen_free or stop
        step(env)

    return noting


def follow_handles(machine: Machine, op: Op, env: Env) -> None:
    """A run does not know which buffer a pointer or tensor refers to, only those that it may."""
    if machine.referred_to and not machine.unfollowed:
        addresses = machine.outside.keys.gaps.addresses
        if any(_may_be_handle(value) or value in addresses for value in op.operands):
            _note_ended(machine, op, machine.referred_to, "a pointer or other handle")
    if any(
        not op.results[position].type.stands_for_work for position in machine.contracts.effects(op).handles
    ):
        machine.referred_to.update(dict.fromkeys(_allocations_used(op, env)))


def note_ended_backing(machine: Machine, op: Op, used: Iterable[Any]) -> None:
    for tensor in (value for value in used if type(value) is Tensor):
        _note_ended(machine, op, tensor.allocation.backing, "a tensor")


def note_returned_tensors(machine: Machine, end: Op, values: Sequence[Any]) -> None:
    """A tensor that the run did not compute may be made from any buffer that a tensor was made from."""
    note_ended_backing(machine, end, values)
    if any(name.type.is_tensor and type(value) is Unknown for name, value in zip(end.operands, values)):
        _note_ended(machine, end, machine.referred_to, "a tensor")


def _note_ended(machine: Machine, op: Op, reachable: Iterable[Allocation], way: str) -> None:
    ended = next((allocation for allocation in reachable if allocation.ended is not None), None)
    if ended and not machine.unfollowed:
        reason = f"{op.name} may reach {ended.value!r} after its end, through {way}"
        machine.unfollowed = Stop(f"{reason}; memlab check follows those", op)


def with_backing(machine: Machine, op: Op, step: Step) -> Step:
    """A tensor that is made from a buffer, or from such a tensor, may be that buffer once bufferized."""
    is_copy = op.name == "bufferization.alloc_tensor"
    contract = machine.contracts.effects(op).contract
    destinations = [op.operands[i] for i in positions(contract.writes, op, op.operands)] or op.operands

    def backing(value: Any) -> tuple[Allocation, ...]:
        if isinstance(value, Tensor):
            return value.allocation.backing
        return (value.allocation,) if type(value) is Buffer and contract.handles != () else ()

    def tracking(env: Env) -> None:
        if not machine.referred_to and contract.handles == ():
            step(env)
            return
        note_ended_backing(machine, op, [env[value] for value in op.operands])
        machine.referred_to.update((a, None) for value in op.operands for a in backing(env[value]))
        shared = () if is_copy else tuple({a: None for value in destinations for a in backing(env[value])})
        step(env)
        for result in op.results:
            if type(env[result]) is Tensor:
                env[result].allocation.backing = shared

    return tracking


def assume_set(machine: Machine, op: Op, env: Env) -> None:
    """Code that the run does not see may set whatever it can reach, also through an address."""
    effects = machine.contracts.effects(op)
    only_read = set(effects.reads) - {*effects.writes, *effects.captures} if effects.declared else ()
    given = [env[value] for position, value in enumerate(op.operands) if position not in only_read]
    pending = [*machine.referred_to, *(value.allocation for value in given if type(value) is Buffer)]
    seen = set(pending)
    for allocation in pending:
        allocation.unset = None
        held = {value.allocation for value in (allocation.objects or {}).values() if type(value) is Buffer}
        pending += held - seen
        seen |= held


def _may_be_handle(value: Value) -> bool:
    return value.type.is_tensor or (
        value.type.is_of_a_dialect and not (value.type.stands_for_work or value.type.is_buffer)
    )


def _allocations_used(op: Op, env: Env) -> dict[Allocation, Op]:
    used = (env.get(value) for inner in op.walk() for value in inner.operands if value.type.is_buffer)
    return {buffer.allocation: op for buffer in used if type(buffer) is Buffer}


def with_tensor_storage(machine: Machine, op: Op, step: Step) -> Step:
    """Give each tensor that is allocated and freed by name an allocation, so that later uses are faults."""
    freed, heap = machine.outside.keys.gaps.freed_tensors, machine.heap
    made, used = [v for v in op.results if v in freed], [v for v in op.operands if v in freed]
    if not (made or used) or op.name in ("tensor.dim", "tensor.rank"):
        return step

    def tracking(env: Env) -> None:
        for tensor in used:
            storage = machine.tensor_storage[id(env), tensor]
            if op.name == "bufferization.dealloc_tensor":
                heap.free(op, tensor, storage, HEAP)
            elif machine.contracts.effects(op).role not in _PASSING_ON:
                heap.touch(op, tensor, storage, "read")
        step(env)
        for tensor in made:
            storage = machine.tensor_storage[id(env), tensor] = machine.outside.buffer(op, tensor, None, HEAP)
            machine.outside.kept.append(storage.allocation)  # bufferization frees what the program does not

    return tracking
