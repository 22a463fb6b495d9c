"""Runs a program on fixed inputs, so that what it computes can be compared from one stage to the next."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from memlab.checker.replay.replays import MENDABLE
from memlab.diagnose.common import calling
from memlab.display import counted
from memlab.errors import MemlabError
from memlab.interpreter import Fault, Keys, RunResult, Witness
from memlab.interpreter.records.unset import UnsetResult
from memlab.ir import I1, Op, Type
from memlab.ir.symbols import is_private
from memlab.program import Program
from memlab.semantics import Role

MAX_STEPS = 500_000
_STEPS_OF_A_LONG_RUN = 20_000
_MAX_BYTES = 64 << 20
MOST_ENTRIES = 64
_TRIALS_PER_ENTRY = 4
_C_INTERFACE = "_mlir_ciface_"
_OTHER_FILL = 0x41
# Passes may reassociate and fuse floating-point arithmetic.
_TOLERANCE = {2: 3e-2, 4: 1e-3, 8: 1e-6}
_DESCRIPTOR = re.compile(r"base@ = \w+|offset = -?\d+|strides = \[.*?\]")
_WORD = re.compile(r"[^\s,()\[\]]+")


@dataclass(frozen=True)
class Trial:
    """Inputs for one entry function. `seeds` decide the value of each argument.

    `types` and `results` are those that the function had before it was lowered.
    """

    entry: str
    types: tuple[Type, ...]
    seeds: tuple[int, ...]
    results: tuple[Type, ...] = field(default=(), compare=False)

    @property
    def outline(self) -> tuple[object, ...]:
        """What trials have in common if they differ only in the contents of their arrays."""
        pairs = zip(self.types, self.seeds)
        return self.entry, *(seed for type_, seed in pairs if not (type_.is_memref or type_.is_tensor))


class TrialResult(NamedTuple):
    """`arguments` are the buffers as the entry left them, with None for each other argument."""

    run: RunResult
    results: Sequence[Any]
    arguments: Sequence[Any]
    unset: Mapping[int, UnsetResult]

    @property
    def is_complete(self) -> bool:
        return not self.run.reason and not lasting(self.run.faults)

    @property
    def is_long(self) -> bool:
        has_many_steps = is_out_of_steps(self.run) or self.run.steps > _STEPS_OF_A_LONG_RUN
        return has_many_steps and not lasting(self.run.faults)

    @property
    def witness(self) -> Witness:
        return self.run.witness


def lasting(faults: Sequence[Fault]) -> list[Fault]:
    return [fault for fault in faults if fault.kind not in MENDABLE]


def is_out_of_steps(run: RunResult) -> bool:
    """Whether the run used up its budget. Work on arrays counts too, so `steps` does not tell."""
    return run.reason.endswith(" steps")


def run_main(program: Program, **options: Any) -> list[Fault]:
    """The faults of `@main`, if there is one that takes no arguments."""
    mains = [function for function in program.functions if function.symbol == "main"]
    if len(mains) != 1 or mains[0].regions[0].blocks[0].args:
        return []
    return program.run(mains[0], **options).faults


def public_functions(program: Program) -> list[Op]:
    """With `@main` first, and without the wrappers through which C calls the others."""
    wrappers = {f"{_C_INTERFACE}{function.symbol}" for function in program.functions}
    entries = [f for f in program.functions if not is_private(f) or f.symbol == "main"]
    return sorted((f for f in entries if f.symbol not in wrappers), key=lambda f: f.symbol != "main")


def trials(program: Program, earlier: Iterable[Trial] = ()) -> Iterator[Trial]:
    """A few inputs for each public function, `@main` first. They depend only on its signature.

    A function keeps its `earlier` trials while bufferizing and lowering change only how they are passed.
    """
    keys, latest = keys_of(program), {trial.entry: trial for trial in earlier}
    for function in public_functions(program)[:MOST_ENTRIES]:
        entry, types = keys.function(function), calling.parameter_types(function)
        results = calling.unlowered_results(function)
        if (known := latest.get(entry)) and calling.parameter_counts(known.types, types) is not None:
            types, results = known.types, known.results if results is None else results
        for number in range(_TRIALS_PER_ENTRY if types else 1):
            seeds = tuple((number + 3 + position * (number // 2)) % 4 for position in range(len(types)))
            yield Trial(entry, types, seeds, results or ())


def keys_of(program: Program) -> Keys:
    return Keys(program.followed.module, program.followed.contracts)


def attempt(
    program: Program, trial: Trial, keys: Keys | None = None, max_work: int = MAX_STEPS, **options: Any
) -> TrialResult | None:
    """Run a trial. None if the function does not take such inputs."""
    keys = keys or keys_of(program)
    try:
        function = keys.find(trial.entry)
        parameters = calling.parameter_types(function)
        if (counts := calling.parameter_counts(trial.types, parameters)) is None:
            return None
        values = [calling.argument(*pair, i) for i, pair in enumerate(zip(trial.types, trial.seeds))]
        passed = calling.as_passed(values, counts, parameters)
        run = program.run(function, *passed, max_work=max_work, max_bytes=_MAX_BYTES, keys=keys, **options)
    except MemlabError:
        return None
    # Bufferization may reuse a tensor's memory, so what an argument holds counts only once no tensor is left.
    is_buffer = [hasattr(value, "shape") for value in values]
    are_kept = any(is_buffer) and not has_tensors(program)
    arguments = [value if are_kept and buffer else None for value, buffer in zip(values, is_buffer)]
    if (results := calling.as_returned(run.results, trial.results)) is not None:
        return TrialResult(run, results, arguments, {})
    if calling.unlowered_results(function) is None:  # nothing says what the bytes at a pointer mean
        return TrialResult(run, [None if hasattr(r, "shape") else r for r in run.results], arguments, {})
    return TrialResult(run, run.results, arguments, {unset.position: unset for unset in run.unset})


def has_tensors(program: Program) -> bool:
    return any(value.type.is_tensor for op in program.module.walk() for value in op.defined_values)


def why_incomparable(before: TrialResult, after: TrialResult) -> str:
    """What keeps some results of two runs from being compared; "" if nothing does."""
    if len(before.results) != len(after.results):
        return "its results change in number"
    if any(result is None for result in (*before.results, *after.results)):
        return "it returns something other than numbers"
    return ""


def difference(before: TrialResult, after: TrialResult) -> str:
    """The first thing that the two runs disagree on, in words; "" if there is none.

    If `after` was cut short, only what it had done by then counts.
    """
    if printed := _printed_difference(before.run, after.run):
        return printed
    if ", which is constant;" in after.run.reason:
        return f"crashes, as {after.run.reason.partition('; ')[0]}"
    if after.run.reason or len(before.results) != len(after.results):
        return ""
    unset_before, unset_after = before.unset, after.unset
    old_values, new_values = ([*outcome.results, *outcome.arguments] for outcome in (before, after))
    for position, (old, new) in enumerate(zip(old_values, new_values)):
        if position in unset_after and (lost := unset_after[position].beyond(unset_before.get(position))):
            return (
                f"leaves {counted(lost, 'element')} of result {position} unset" + unset_after[position].source
            )
        if position in unset_before and getattr(new, "shape", ()) == unset_before[position].mask.shape:
            import numpy as np

            new = np.where(unset_before[position].mask, old, new)  # any value will do for those
        if old is not None and new is not None and (pair := _first_disagreement(old, new)):
            if position < len(before.results):
                return f"returns {pair[1]} instead of {pair[0]} in result {position}"
            return f"leaves {pair[1]} instead of {pair[0]} in a buffer argument"
    return ""


def _printed_difference(before: RunResult, after: RunResult) -> str:
    old_lines, new_lines = (_DESCRIPTOR.sub("", run.output).splitlines() for run in (before, after))
    pairs = zip_longest(old_lines, new_lines, fillvalue="nothing")
    finished = after.output.count("\n") if after.reason else None
    for number, (old, new) in enumerate(islice(pairs, finished), 1):
        if old != new and not _words_agree(_WORD.findall(old), _WORD.findall(new)):
            where = f" on line {number} of its output" if max(len(old_lines), len(new_lines)) > 1 else ""
            return f"prints {new.strip()[:80]} instead of {old.strip()[:80]}{where}"
    return ""


def _words_agree(old: list[str], new: list[str]) -> bool:
    def agree(a: str, b: str) -> bool:
        if a.lstrip("-") == b.lstrip("-") == "nan":
            return True
        try:
            if a.lstrip("-").isdigit() and b.lstrip("-").isdigit():
                return int(a) == int(b)
            return math.isclose(float(a), float(b), rel_tol=_TOLERANCE[4], abs_tol=1e-6)
        except ValueError:
            return False

    return len(old) == len(new) and all(a == b or agree(a, b) for a, b in zip(old, new))


def _first_disagreement(old: Any, new: Any) -> tuple[object, object] | None:
    if isinstance(old, int) and isinstance(new, int):
        return None if old == new else (old, new)
    import numpy as np

    a, b = np.asarray(old), np.asarray(new)
    if a.size != b.size:
        return f"shape {a.shape}", f"shape {b.shape}"
    if a.dtype != b.dtype or a.dtype.kind == "O":
        return None
    a, b = a.ravel(), b.ravel()
    if a.dtype.kind in "iub":
        differs = a != b
    else:
        tolerance = _TOLERANCE.get(a.dtype.itemsize if np.ndim(old) and a.dtype.kind != "c" else 4, 0.25)
        differs = ~np.isclose(
            a.astype(complex), b.astype(complex), tolerance, tolerance / 100, equal_nan=True
        )
    places = np.flatnonzero(differs)
    return (a[places[0]], b[places[0]]) if places.size else None


def is_reproducible(program: Program, trial: Trial, outcome: TrialResult) -> bool:
    """Whether the outcome is the program's own, and does not rest on uninitialised memory or on addresses."""
    effects = program.contracts.effects
    for op in program.module.walk():
        uses_address = any(v.op and effects(v.op).role is Role.ADDRESS for v in op.operands)
        if uses_address and effects(op).role is not Role.STORE and [v.type for v in op.results] != [I1]:
            return False
    again = attempt(program, trial, uninitialized=_OTHER_FILL)
    return again is not None and again.is_complete and not difference(outcome, again)
