"""One run for the timeline: the inputs that a user may change, and the lifetimes that come of them."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from memlab.analysis.lanes import FREED, NEVER_FREED, RETURNED, SCOPED, Lifetime, Lifetimes
from memlab.analysis.peaks import Peak
from memlab.errors import InputError
from memlab.interpreter import BufferInput, RunResult, Witness
from memlab.interpreter.records.values import BORROWED
from memlab.ir import I1, Op
from memlab.program import Program
from memlab.semantics import GLOBAL, STACK, Role
from memlab.widgets.draw.wording import place
from memlab.widgets.session.stage_model import StageModel
from memlab.widgets.session.streams import Streams, streams_of

Typed = tuple[tuple[str, str], ...]  # the inputs of a run, as the form holds them
STOPPED = "The run stopped"
_MOST_FIELDS = 24
_MOST_STEPS = 100_000  # about a second, because the front end cannot interrupt its own request
_TRIPS = 3  # enough to see a loop carry a buffer and let it go


class Field(NamedTuple):
    """`key` is "%n", "%buffer shape", "%buffer contents" or "@external". `kind` is that of an HTML input."""

    key: str
    kind: str
    hint: str
    value: str


def _listed(items: Sequence[Any]) -> str:
    return ", ".join(str(int(item) if isinstance(item, bool) else item) for item in items)


def fields(stage: StageModel, function_name: str) -> list[Field]:
    """The inputs that can decide a branch, a trip count or a size: numbers, then externals, then buffers.

    If the view was opened on a run or a fault of this function, they are preset to its inputs.
    """
    function, keys = stage.function(function_name), stage.keys
    witnesses = [each.witness for each in (stage.given_run, *stage.given_faults) if each]
    preset = next((w for w in witnesses if keys.find(w.entry) is function), None)
    parameters = function.regions[0].blocks[0].args
    given = [*(preset.arguments if preset else ()), *[None] * len(parameters)]
    numbers, buffers = [], []
    for parameter, value in zip(parameters, given):
        type_, name = parameter.type, repr(parameter)
        if type_ is I1:
            numbers.append(Field(name, "checkbox", "i1", str(bool(value) or not preset).lower()))
        elif type_.bits is not None:
            numbers.append(Field(name, "number", type_.text, str(value or 0 if preset else _TRIPS)))
        elif type_.is_buffer and (shape := type_.shaped.shape) is not None:
            known = value if isinstance(value, BufferInput) else BufferInput()
            if None in shape:
                sizes = known.shape or [(1 if preset else _TRIPS) if size is None else size for size in shape]
                buffers.append(Field(f"{name} shape", "text", "sizes: 2, 3", _listed(sizes)))
            if type_.element.is_integer:
                first = [
                    known.contents.get(i, 0) for i in range(min(max(known.contents, default=-1) + 1, 64))
                ]
                buffers.append(Field(f"{name} contents", "text", "0, 0, …", _listed(first)))
    externals = []
    for key in stage.cached(_external_results):
        results = [row[0] for row in (preset.results.get(key, ()) if preset else ())]
        externals.append(Field(key, "text", "results: 1, 0, …", _listed(results)))
    return [*numbers, *externals, *buffers][:_MOST_FIELDS]


def _external_results(stage: StageModel) -> list[str]:
    """The keys of the external functions that give an integer."""
    program = stage.program
    calls = (op for op in program.module.walk() if program.contracts.effects(op).role is Role.CALL)
    externals = (op for op in calls if op not in program.analysis.calls.callee)
    keys = (stage.keys.op(op) for op in externals if len(op.results) == 1 and op.results[0].type.is_integer)
    return list(dict.fromkeys(keys))[:_MOST_FIELDS]


def witness(entry: str, function: Op, offered: Sequence[Field], inputs: Mapping[str, str]) -> Witness:
    """Inputs that the function does not have are left over from another function, and are ignored."""
    numbers = {field.key: _numbers(field.key, inputs.get(field.key, field.value)) for field in offered}
    arguments: list[Any] = []
    for parameter in function.regions[0].blocks[0].args:
        name = repr(parameter)
        if parameter.type.is_buffer:
            contents = dict(enumerate(numbers.get(f"{name} contents", ())))
            arguments.append(BufferInput(numbers.get(f"{name} shape") or None, contents))
        else:
            arguments.append(next(iter(numbers.get(name, ())), None))
    results = {key: [[item] for item in items] for key, items in numbers.items() if key[0] != "%"}
    return Witness(entry, arguments, results)


def run_with(stage: StageModel, name: str, inputs: Typed) -> RunResult:
    """Without inputs, the run that the view was opened on, if it is of this function."""
    function, run = stage.function(name), stage.given_run
    if run and not inputs and stage.keys.find(run.witness.entry) is function:
        return run
    given = witness(stage.function_names[function], function, fields(stage, name), dict(inputs))
    return heap_history(stage.program, given, keys=stage.keys)


def typed(inputs: Mapping[str, Any] | None) -> Typed | None:
    return None if inputs is None else tuple((key, as_typed(given)) for key, given in inputs.items())


def as_typed(given: Any) -> str:
    """An input from Python, such as a list, as it would be typed into the form."""
    return _listed(given) if isinstance(given, list | tuple) else str(given)


def _numbers(key: str, text: str) -> list[Any]:
    words = text.lower().replace("true", "1").replace("false", "0").replace(",", " ").split()
    is_shape = key.endswith(" shape")
    try:
        return [int(word) if is_shape or word.lstrip("-").isdigit() else float(word) for word in words]
    except ValueError:
        raise InputError(f"{key} takes {'whole ' if is_shape else ''}numbers, not '{text}'") from None


def heap_history(program: Program, inputs: Witness, **options: Any) -> RunResult:
    options = {"max_steps": _MOST_STEPS, "check_bounds": False, **options}
    return program.run(inputs, lifetimes_only=True, keep_going=True, **options)


def outcome(run: RunResult) -> str:
    """What went wrong in the run, other than a leak, which the lanes show."""
    fault = next((fault for fault in run.faults if fault.kind != "leak"), None)
    if fault:
        return f"✕ {fault.kind} at {place(fault.op)}: {fault.message}"
    return f"{STOPPED}: {run.reason}" if run.reason else ""


def peak_of(run: RunResult) -> Peak:
    size = run.peak_bytes
    return Peak(size, size, None, "the run did not finish") if run.reason else Peak(size, size, size)


def _ops_by_step(run: RunResult) -> dict[int, Op]:
    """A run's time counts only the ops that touch the heap, or that launch or await work."""
    buffers = [a for a in run.buffers if a.allocator not in (GLOBAL, BORROWED)]
    ops = {event.step: event.op for event in run.events} | {a.born: a.op for a in buffers}
    ops |= {a.ended: a.free_op for a in buffers if a.ended is not None and a.free_op}
    ops |= {fault.step: fault.exit_op or fault.op for fault in run.faults}
    ops |= {work.awaited: work.wait for work in run.work if work.awaited and work.wait}
    return ops | {work.started: work.op for work in run.work}


def streams_along(run: RunResult, ops: Sequence[Op] | None) -> Streams:
    """The work of a run along an axis of ops in program order, or with None along the run's own."""
    if ops is None:
        times = {step: time for time, step in enumerate(sorted(_ops_by_step(run)))}
        return streams_of(run, lambda op, step: times.get(step), len(times))
    places = {op.id: time for time, op in enumerate(ops)}
    # An op with regions comes twice. It launches work as it starts, and waits as it ends.
    launches = {work.op.id for work in run.work}
    places |= {op.id: time for time, op in reversed([*enumerate(ops)]) if op.id in launches}
    return streams_of(run, lambda op, step: places.get(op.id), len(ops))


def lifetimes_of(run: RunResult) -> Lifetimes:
    """The lifetimes of a run's buffers."""
    buffers = [a for a in run.buffers if a.allocator not in (GLOBAL, BORROWED)]
    ops = _ops_by_step(run)
    steps = sorted(ops)
    marks: dict[tuple[int, bool], list[int]] = {}
    for event in run.events:
        if event.kind in ("read", "write", "free"):
            marks.setdefault((event.allocation.number, event.kind == "free"), []).append(event.step)
    for fault in run.faults:
        if fault.kind in ("double-free", "use-after-free") and fault.allocation:
            marks.setdefault((fault.allocation.number, fault.kind == "double-free"), []).append(fault.step)
    by_wait = sorted(run.work, key=lambda work: work.awaited or 0)
    awaited = {a: work.awaited or 0 for work in by_wait for a in work.uses}

    def time(step: int) -> int:
        return min(bisect_left(steps, step), len(steps) - 1)

    leaking = {fault.allocation_op for fault in run.faults if fault.kind == "leak"}
    total, seen, lanes = Counter(a.value for a in buffers), Counter[object](), []
    for a in buffers:
        seen[a.value] += 1
        uses, frees = (sorted({*map(time, marks.get((a.number, kind), ()))}) for kind in (False, True))
        if a.allocator == STACK or a.ended is not None:
            fate = SCOPED if a.allocator == STACK else FREED
        else:
            fate = NEVER_FREED if a.op in leaking else "still allocated" if run.reason else RETURNED
        end = len(steps) - 1 if a.ended is None else time(a.ended)
        needed = end if fate == RETURNED else max([time(a.last_use or a.born), *uses[-1:]])
        needed = max(needed, min(time(awaited.get(a, 0)), end))
        note = f" #{seen[a.value]}" if total[a.value] > 1 else ""
        lanes.append(
            Lifetime(a.value, a.allocator, a.bytes, time(a.born), needed, end, fate, frees, uses, note=note)
        )
    return Lifetimes([ops[step] for step in steps], lanes)
