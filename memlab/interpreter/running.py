"""One run from start to end: its inputs, the function-boundary checks at exit, and its result."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from memlab.display import counted
from memlab.errors import InputError
from memlab.interpreter import dispatch
from memlab.interpreter.core.backward_slice import Relevance
from memlab.interpreter.core.heap import Heap
from memlab.interpreter.core.inputs import Outside
from memlab.interpreter.core.machine import Machine
from memlab.interpreter.core.shadows import origin_of
from memlab.interpreter.numeric.scalars import is_dense_tensor
from memlab.interpreter.ops.external.unfollowed import note_returned_tensors
from memlab.interpreter.ops.ordering import held_value
from memlab.interpreter.ops.unset.uses import tracking
from memlab.interpreter.records import faults
from memlab.interpreter.records.result import RunResult
from memlab.interpreter.records.unset import SET, UnsetResult, marks_of
from memlab.interpreter.records.values import (
    BORROWED,
    Buffer,
    Reconsider,
    Step,
    Stop,
    Unknown,
    stop_for,
    stop_for_owner,
)
from memlab.interpreter.records.witness import BufferInput, Keys, Witness
from memlab.interpreter.recovery import recover
from memlab.ir import I1, Block, Module, Op, Value
from memlab.ir.memory import room_to_work
from memlab.semantics import GLOBAL, STACK, Contracts

MAX_STEPS = 20_000_000
MAX_BYTES = 4 << 30
_MOMENTS_KEPT = 100_000
_NOT_THE_CALLERS = {BORROWED: "an argument", GLOBAL: "a global", STACK: "a stack buffer"}


def run(
    module: Module,
    contracts: Contracts,
    entry: str | Op | Witness = "main",
    *args: Any,
    lifetimes_only: bool = False,
    externals: Mapping[str, Callable[..., Any]] | None = None,
    max_steps: int | None = None,
    max_work: int = MAX_STEPS,
    max_bytes: int = MAX_BYTES,
    record: bool = False,
    keep_going: bool = False,
    check_bounds: bool = True,
    uninitialized: int | None = None,
    keys: Keys | None = None,
    needed: Sequence[Op | Value] = (),
    exact: Container[Op] = (),
    build: Callable[[Machine, Op], Step] = dispatch.build,
) -> RunResult:
    """Interpret a function, or replay a witness.

    args            numbers, NumPy arrays (used in place), lists or `BufferInput`s. None means the default,
                    and so does a missing argument in a lifetimes-only run.
    lifetimes_only  compute only what can affect control flow or lifetimes, and print nothing
    externals       Python functions, by the name of an external function or of an op
    max_steps, max_bytes  budgets for the ops run and the memory really held; past one, it is undecided
    max_work        without `max_steps`, the run may take as long as this many steps do outside hot loops
    record          keep a `Moment` for each op, for a replay op by op
    keep_going      carry on after a fault where that is possible, to reach later ones
    check_bounds    False leaves out out-of-bounds and bad-layout faults; such loads give no value
    uninitialized   the byte that new buffers are filled with, in place of what a run under ASan finds
    keys            the module's `Keys`, to save indexing it again for each of many runs
    needed          ops and values that a lifetimes-only run must compute too
    exact           ops that stop the run if they give poison, or are a realloc that need not move
    build           makes the closure for each op; the audit puts its own around the usual one
    """
    keys = keys or Keys(module, contracts)
    function = (
        entry
        if isinstance(entry, Op)
        else keys.find(entry.entry if isinstance(entry, Witness) else str(entry))
    )
    witness = entry if isinstance(entry, Witness) else Witness(keys.function(function), args)
    if isinstance(entry, Witness) and args:
        raise InputError("a witness has its own arguments; give no others")
    keep_going, check_bounds = keep_going or witness.keep_going, check_bounds and witness.check_bounds
    witness = witness._replace(keep_going=keep_going, check_bounds=check_bounds)
    parameters, given = function.regions[0].blocks[0].args, len(witness.arguments)
    has_defaults = isinstance(entry, Witness) or lifetimes_only
    if given > len(parameters) or (given < len(parameters) and not has_defaults):
        listed = ", ".join([f"{p!r}: {p.type}" for p in parameters[:8]] + (["..."] if parameters[8:] else []))
        takes = counted(len(parameters), "argument") + (f" ({listed})" if listed else "")
        raise InputError(module.source.error(function, f"@{function.symbol} takes {takes}, but got {given}"))
    functions = {name.removeprefix("@"): function for name, function in (externals or {}).items()}
    insisted, steps = list(needed), max_work if max_steps is None else max_steps
    while True:
        heap = Heap(module.source, contracts, max_bytes, keep_going, check_bounds)
        heap.uninitialized, heap.is_full_run = uninitialized, not lifetimes_only
        outside = Outside(heap, keys, witness, has_defaults)
        machine = Machine(module, outside, build, recover, lifetimes_only, functions, steps)
        machine.skips_scratch_trips = isinstance(entry, Witness) and not entry.check_bounds
        machine.exact = exact
        machine.track, machine.max_work = tracking, max_work if max_steps is None else 0
        machine.generate = _generate if build is dispatch.build and not record else lambda *_: None
        if record:
            machine.moments, heap.path = deque(maxlen=_MOMENTS_KEPT), faults.RecordedPath(_MOMENTS_KEPT)
        try:
            with room_to_work():
                return _attempt(machine, function, insisted)
        except Reconsider as request:
            insisted += request.ops


def _generate(machine: Machine, loop: Op | Block) -> Callable[..., Any] | None:
    from memlab.interpreter.generated.hot_loops import generate

    return generate(machine, loop)


def _attempt(machine: Machine, function: Op, insisted: Sequence[Op | Value]) -> RunResult:
    heap, outside = machine.heap, machine.outside
    result = RunResult(machine.module.source, outside.witness)
    try:
        arguments = _arguments(machine, function, result)
        mode, uses_inputs = (
            (machine.lifetimes_only, machine.externals),
            partial(dispatch.uses_inputs, machine),
        )
        machine.slice = partial(Relevance, outside.keys, *mode, function, arguments, uses_inputs, insisted)
        end, values = machine.call(function, arguments, None)
        _check_exit(machine, function, end, list(map(held_value, values)))
        values = [None if name.type.stands_for_work else v for name, v in zip(end.operands, values)]
        result.results = [_exported(machine, end, *pair) for pair in zip(end.operands, values)]
        result.unset = list(_unset_results(machine, end, values, result.results))
    except Reconsider:
        raise
    except Stop as stop:
        result.reason, result.op = stop.reason, stop.op
    except RecursionError:
        result.reason = "calls and regions nest too deeply"
    except MemoryError:
        result.reason = "this machine ran out of memory"
    if outside.observed:
        result.witness = result.witness._replace(results={**result.witness.results, **outside.observed})
    if heap.schedule:
        heap.schedule.end_run()
        result.work = heap.schedule.history
    result.faults = list(heap.faults.values())
    for fault in result.faults:
        fault.witness, fault.entry = result.witness, function
        if fault.work:
            late = {outside.keys.op(f.work.op): None for f in result.faults if f.work}
            fault.witness = result.witness._replace(schedule=list(late))
    result.output = "".join(machine.output)
    result.allocations, result.peak_bytes, result.peak_step = heap.count, heap.peak_bytes, heap.peak_step
    result.buffers, result.events, result.steps = heap.allocations, heap.events(), heap.step
    result.peak_stack_bytes = heap.peak_stack_bytes
    result.moments, result.assumptions = list(machine.moments or ()), list(machine.assumptions)
    result.decisions = list(heap.path.history) if isinstance(heap.path, faults.RecordedPath) else []
    for allocation in heap.allocations:
        allocation.data = allocation.fill = allocation.unset = None
    return result


def _arguments(machine: Machine, function: Op, result: RunResult) -> list[Any]:
    """Also puts the arguments in the result's witness, in a form that can be saved."""
    given, parameters = list(machine.outside.witness.arguments), function.regions[0].blocks[0].args
    arrays = {
        position: item
        for position, (parameter, item) in enumerate(zip(parameters, given))
        if (parameter.type.is_buffer or is_dense_tensor(parameter.type))
        and item is not None
        and not isinstance(item, BufferInput)
    }
    ready: dict[int, Buffer] = {}
    for position, (parameter, item) in enumerate(zip(parameters, given)):
        if position not in arrays:
            item = item.tolist() if hasattr(item, "tolist") else item
            given[position] = bool(item) if parameter.type is I1 and item in (0, 1) else item
    if arrays:
        from memlab.interpreter.ops.external.foreign import borrow, tensor_from

        for position in [position for position in arrays if parameters[position].type.is_tensor]:
            made = tensor_from(machine, function, parameters[position], arrays.pop(position))
            ready[position], given[position] = made
        for position, (buffer, description) in borrow(machine, function, arrays).items():
            ready[position], given[position] = buffer, description
    result.witness = result.witness._replace(arguments=given)
    for position, buffer in ready.items():
        machine.check_layout(function, parameters[position], buffer)
    return machine.outside.enter(function, given, ready)


def _check_exit(machine: Machine, function: Op, end: Op, values: Sequence[Any]) -> None:
    heap = machine.heap
    returned = [(name, value) for name, value in zip(end.operands, values) if type(value) is Buffer]
    # A program has no caller that could free its results.
    is_program = function.symbol == "main" and not function.regions[0].blocks[0].args
    for name, buffer in returned:
        allocation = buffer.allocation
        if (is_program or name.type.is_sparse) and allocation.ended is None:
            continue
        if allocation.owner_is_unknown:
            raise stop_for_owner(name, end)
        if allocation.allocator in _NOT_THE_CALLERS:
            what = _NOT_THE_CALLERS[allocation.allocator]
            problem = f"{name!r} is returned for the caller to free, but it is {what}"
            heap.record(faults.ABI_VIOLATION, problem, end, buffer)
        elif allocation.ended is not None:
            heap.record(faults.USE_AFTER_FREE, f"{name!r} is returned after it was freed", end, buffer)
    if machine.unseen_free:
        raise machine.unseen_free
    heap.report_leaks([*machine.outside.kept, *(buffer.allocation for _, buffer in returned)], end)
    if gap := machine.outside.keys.gaps.at_startup:
        raise Stop(gap.reason, gap.op)
    note_returned_tensors(machine, end, values)
    if heap.schedule and heap.schedule.doubt and not heap.faults:
        raise heap.schedule.doubt
    if machine.unfollowed and not heap.faults:
        raise machine.unfollowed


def _exported(machine: Machine, end: Op, name: Value, value: Any) -> Any:
    unknown = value.allocation.unknown if isinstance(value, Buffer) else value
    if type(unknown) is Unknown and not machine.lifetimes_only:
        raise stop_for(unknown, end)
    if isinstance(value, Buffer) and not machine.lifetimes_only and value.allocation.ended is None:
        from memlab.interpreter.ops.external.foreign import export

        return export(machine, end, name, value)
    if isinstance(value, Buffer | Unknown):
        return None
    if name.type is I1:
        return bool(value)
    if marks_of(value) is None:
        return value
    from memlab.interpreter.numeric.arrays import settled

    return settled(value, name.type)


def _unset_results(
    machine: Machine, end: Op, values: Sequence[Any], exported: Sequence[Any]
) -> Iterator[UnsetResult]:
    for position, (name, value, array) in enumerate(zip(end.operands, values, exported)):
        is_in_memory = isinstance(value, Buffer)
        if array is None or (value.allocation.unset if is_in_memory else marks_of(value)) is None:
            continue
        import numpy as np

        from memlab.interpreter.core.shadow_arrays import read_marks

        marks = read_marks(machine.heap, value, name.type) if is_in_memory else marks_of(value)
        if marks is not None:
            mask = np.broadcast_to(np.asarray(marks) != SET, np.shape(array))
            yield UnsetResult(position, mask, origin_of(machine.heap, int(np.min(marks))))
