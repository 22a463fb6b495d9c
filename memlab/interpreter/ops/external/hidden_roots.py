"""Keeps a run from calling a buffer leaked while the caller may reach it by an address or a tensor."""

from __future__ import annotations

from typing import Any

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.records.result import UNMANAGED
from memlab.interpreter.records.values import BORROWED, Allocation, Buffer, Env, Step, Stop
from memlab.ir import Op, Type, Value
from memlab.semantics import GLOBAL


def with_hidden_roots(machine: Machine, end: Op, step: Step) -> Step:
    """At the entry function's return, keep what it may have handed out. The run is then undecided."""

    def keeping(env: Env) -> None:
        step(env)
        if machine.referred_to and len(machine.running) == 1 and (hidden := _hidden_roots(machine, end, env)):
            machine.outside.kept += hidden
            reason = f"{hidden[0].name} is not freed, but the caller may reach it by an address or a tensor"
            machine.unfollowed = machine.unfollowed or Stop(reason, end)

    return keeping


def _hidden_roots(machine: Machine, end: Op, env: Env) -> list[Allocation]:
    results = [(name, env.get(name)) for name in end.operands]
    roots = {*machine.outside.kept, *(value.allocation for _, value in results if type(value) is Buffer)}
    unfreed = [a for a in machine.referred_to if a.ended is None and a.allocator not in UNMANAGED]
    lost = [allocation for allocation in unfreed if allocation not in roots]
    if lost and _may_leave_an_address(machine, roots):
        return lost
    return [allocation for allocation in lost if any(_may_refer(*result, allocation) for result in results)]


def _may_leave_an_address(machine: Machine, roots: set[Allocation]) -> bool:
    """Whether an address may be in memory that the caller can read."""
    gaps = machine.outside.keys.gaps
    outer = [*roots, *(a for a in machine.heap.allocations if a.allocator in (GLOBAL, BORROWED))]
    used = (a.value.type.element for a in outer if a.last_use is not None and not a.constant)
    stores = [op for op in gaps.root.walk() if gaps.stores_an_address(op) and not _is_followed_store(op)]
    return bool(stores) and (any(op.dialect == "llvm" for op in stores) or any(map(_fits_an_address, used)))


def _is_followed_store(op: Op) -> bool:
    """A run knows to which allocation a whole address belongs that is stored through a pointer."""
    source = op.operands[0].op if op.name == "llvm.store" and op.operands[1].type.is_buffer else None
    return source is not None and source.name == "llvm.ptrtoint"


def _fits_an_address(type_: Type) -> bool:
    return type_.is_raw or type_.integer_bits >= 64


def _may_refer(name: Value, value: Any, allocation: Allocation) -> bool:
    if type(value) is int:
        return allocation.address <= value <= allocation.address + allocation.bytes
    return type(value) is not Buffer and (name.type.is_tensor or _fits_an_address(name.type.element))
