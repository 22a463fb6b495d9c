"""Ops that start, order and await work, and the values of tokens, queues and `!async.value`s."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from memlab.interpreter.core.machine import Machine, bind
from memlab.interpreter.core.schedule import Schedule
from memlab.interpreter.records.values import CANNOT_COMPUTE, Buffer, Env, Step, Stop, Unknown
from memlab.interpreter.records.work import Signal, Work
from memlab.ir import Op, Value
from memlab.semantics import Role
from memlab.semantics.dialects.concurrent import omp, tasks
from memlab.semantics.flow import entry_operands
from memlab.semantics.ordering import Ordering
from memlab.semantics.ordering.queues import Dependence

_TAG_WAITS = ("memref.dma_wait", "affine.dma_wait")


def held_value(value: Any) -> Any:
    return value.held if type(value) is Signal else value


def _schedule(machine: Machine) -> Schedule:
    heap = machine.heap
    if heap.schedule is None:
        heap.settle_uses()
        heap.schedule = Schedule(heap, lambda: not machine.unfollowed)
    return heap.schedule


def lending(machine: Machine, call: Op, queues: Sequence[Value], step: Step) -> Step:
    """The callee takes over these queues."""
    schedule = _schedule(machine)

    def lend(env: Env) -> None:
        own, schedule.lent = schedule.lent, [_signal(machine, call, queue, env) for queue in queues]
        step(env)
        schedule.lent = own

    return lend


def with_ordering(machine: Machine, op: Op, ordering: Ordering, step: Step) -> Step:
    schedule, late = _schedule(machine), machine.outside.witness.schedule
    is_late = late is None or machine.outside.keys.op(op) in late

    def work_of(values: Iterable[Value], env: Env) -> list[Work]:
        return [work for value in values for work in _signal(machine, op, value, env).work]

    def wait(env: Env) -> None:
        schedule.wait(op, work_of(ordering.awaits, env))
        if ordering.may_await:
            tag = env[op.operands[0]] if op.name in _TAG_WAITS else None
            schedule.may_wait(op, tag.allocation if type(tag) is Buffer else None)

    def holds(condition: Value | None, wanted: bool, env: Env) -> bool:
        value = None if condition is None else env[condition]
        return value is not None and type(value) is not Unknown and bool(value) is wanted

    def ordered(env: Env) -> None:
        if not op.regions:
            wait(env)
        if ordering.starts or (ordering.is_deferred and not ordering.ends):
            schedule.start(op, work_of(ordering.after, env), is_late, ordering.is_eager)
            env.update((queue, Signal()) for queue in ordering.opens)
        for queue, source in ordering.moves:
            _signal(machine, op, queue, env).work = work_of([source], env)
        is_included = ordering.siblings is not None and _signal(machine, op, ordering.siblings, env).is_final
        if ordering.siblings and ordering.starts:
            env[ordering.opens[0]].is_final = is_included or holds(ordering.is_final_if, True, env)
        try:
            step(env)
        except CANNOT_COMPUTE as error:  # the work is under way all the same
            machine.recover(machine, op, env, error)
        if op.regions and not ordering.is_deferred:
            wait(env)
        if ordering.is_deferred or ordering.ends:
            _note_uses(schedule, op, ordering, env)
            _publish(machine, op, ordering, work := schedule.finish(), env)
            if is_included or any(holds(value, wanted, env) for value, wanted in ordering.blocks_if):
                schedule.wait(op, [work])
            elif any(type(env[value]) is Unknown for value, _ in ordering.blocks_if):
                schedule.may_wait(op)

    return ordered


def _note_uses(schedule: Schedule, op: Op, ordering: Ordering, env: Env) -> None:
    """What the op uses besides what it reads and writes, such as the buffer that it allocates."""
    for value in ordering.uses:
        if value.type.is_memref and value not in ordering.joins and type(env[value]) is Buffer:
            schedule.note_use(op, value, env[value], "allocate" if value.op is op else "use")


def _publish(machine: Machine, op: Op, ordering: Ordering, work: Work, env: Env) -> None:
    for value in ordering.signals:
        env[value] = Signal([work], held_value(env.get(value)))
    for value in ordering.joins:
        queue = _signal(machine, op, value, env)
        while queue.work and (queue.work[-1].wait or value in ordering.after):
            queue.work.pop()
        queue.work.append(work)


def _signal(machine: Machine, op: Op, value: Value, env: Env) -> Signal:
    """What a token or queue stands for. One that the run has lost track of may stand for any work."""
    implicit = machine.outside.keys.gaps.orderings.queues
    if dependence := implicit.dependences.get(value):
        return _of_dependence(machine, op, dependence, env)
    found = env.get(value)
    if type(found) is Signal:
        return found
    if value not in env:
        taken_over = dict(zip(implicit.inherited.get(value.op or op, ()), _schedule(machine).lent))
        queue = env[value] = taken_over.get(value) or Signal()
        return queue
    is_made_outside = type(found) is Unknown and machine.contracts.effects(found.op).role is not Role.FUNCTION
    if is_made_outside and value.type.stands_for_work and machine.heap.schedule:
        machine.heap.schedule.may_wait(op)
    if type(found) is Buffer:
        shift = 0 if value.type.is_memref else found.shift  # the views of a tag are one queue
        return machine.queues.setdefault((found.allocation, shift), Signal())
    return machine.queues.setdefault(id(found) if type(found) is Unknown else found, Signal())


def _of_dependence(machine: Machine, op: Op, dependence: Dependence, env: Env) -> Signal:
    siblings, buffer = _signal(machine, op, dependence.siblings, env), env[dependence.address]
    if type(buffer) is not Buffer or type(buffer.offset) is not int or type(buffer.shift) is not int:
        _schedule(machine).may_wait(op)
        return Signal()
    address = buffer.shift + buffer.offset * (dependence.address.type.element.bytes or 1)
    queues: dict[object, Signal] = siblings.held or {}
    siblings.held = queues
    return queues.setdefault((buffer.allocation, address, dependence.kind), Signal())


def _task(machine: Machine, op: Op) -> Step:
    heap, region, given = machine.heap, op.regions[0], entry_operands(op, machine.contracts)

    def step(env: Env) -> None:
        depth = len(heap.stack)
        bind(env, region.blocks[0].args, [_unwrapped(op, value, env) for value in given], op, "yield")
        end, values = machine.run_region(region, env)
        bind(env, op.results[1:], values, end, "yield")
        heap.close_scope(depth, end)

    return step


def _unwrapped(op: Op, value: Value, env: Env) -> Any:
    held = held_value(env[value])
    if value.type.payload.is_buffer and type(held) is not Buffer:
        raise Stop(f"nothing says which buffer {value!r} holds", op)
    return held


def _unwrap(machine: Machine, op: Op) -> Step:
    return lambda env: bind(env, op.results, [_unwrapped(op, op.operands[0], env)], op, "yield")


def _store(machine: Machine, op: Op) -> Step:
    stored, holder = op.operands
    return lambda env: env.update({holder: Signal(held=env[stored])})


def _bookkeeping(machine: Machine, op: Op) -> Step:
    """The op only makes tokens and queues. A rank in a group, say, depends on the schedule."""
    unknown = Unknown(op, f"the result of {op.name} depends on the runtime")
    return lambda env: env.update({v: Signal() if v.type.stands_for_work else unknown for v in op.results})


BUILDERS: dict[str, Callable[[Machine, Op], Step]] = {
    **{f"async.{name}": _bookkeeping for names in tasks.OPS for name in names.split()},
    **dict.fromkeys(("omp.taskwait", "omp.barrier", "omp.taskyield"), _bookkeeping),
    **dict.fromkeys(("nvgpu.device_async_create_group", "nvgpu.device_async_wait"), _bookkeeping),
    **dict.fromkeys((tasks.EXECUTE, omp.TASK, omp.GROUP, omp.ONE_THREAD), _task),
    **dict.fromkeys((tasks.AWAIT, tasks.LOAD), _unwrap),
    tasks.STORE: _store,
    tasks.IS_ERROR: lambda machine, op: lambda env: env.update({op.results[0]: 0}),
    tasks.SUSPEND: lambda machine, op: lambda env: env.update({Machine.CHOSEN: tasks.RESUMED}),
}
