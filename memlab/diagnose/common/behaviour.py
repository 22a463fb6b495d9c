"""Runs a program on fixed inputs, so that what it computes can be compared from one stage to the next."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from memlab.checker.replay.replays import MENDABLE
from memlab.display import counted
from memlab.errors import MemlabError
from memlab.interpreter import Fault, Keys, RunResult, Witness
from memlab.ir import I1, INDEX, Op, Type
from memlab.ir.symbols import is_private
from memlab.program import Program
from memlab.semantics import Role

MAX_STEPS = 500_000
_MAX_BYTES = 64 << 20
MOST_ENTRIES = 64
_TRIALS_PER_ENTRY = 4
_DYNAMIC_SIZE = 4
_OTHER_FILL = 0x41
# Passes may reassociate and fuse floating-point arithmetic.
_TOLERANCE = {2: 3e-2, 4: 1e-3, 8: 1e-6}
_DTYPES = {INDEX: "int64", I1: "bool"} | {Type(f"i{bits}"): f"int{bits}" for bits in (8, 16, 32, 64)}
_DTYPES |= {Type(f"f{bits}"): f"float{bits}" for bits in (16, 32, 64)}
_DESCRIPTOR = re.compile(r"base@ = \w+|offset = -?\d+|strides = \[.*?\]")
_WORD = re.compile(r"[^\s,()\[\]]+")


class Trial(NamedTuple):
    """Inputs for one entry function. `seed` decides the value of each argument."""

    entry: str
    types: tuple[Type, ...]
    seeds: tuple[int, ...]


class TrialResult(NamedTuple):
    """`values` are what the entry returned, and then its buffer arguments as it left them."""

    run: RunResult
    values: Sequence[Any]

    @property
    def is_complete(self) -> bool:
        return not self.run.reason and not lasting(self.run.faults)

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
    """With `@main` first."""
    entries = [f for f in program.functions if not is_private(f) or f.symbol == "main"]
    return sorted(entries, key=lambda f: f.symbol != "main")


def trials(program: Program) -> Iterator[Trial]:
    """A few inputs for each public function, `@main` first. They depend only on its signature."""
    keys = Keys(program.followed.module, program.followed.contracts)
    for function in public_functions(program)[:MOST_ENTRIES]:
        types = tuple(parameter.type for parameter in function.regions[0].blocks[0].args)
        for number in range(_TRIALS_PER_ENTRY if types else 1):
            seeds = tuple((number + 3 + position * (number // 2)) % 4 for position in range(len(types)))
            yield Trial(keys.function(function), types, seeds)


def attempt(
    program: Program, trial: Trial, keys: Keys | None = None, max_steps: int = MAX_STEPS, **options: Any
) -> TrialResult | None:
    """Run a trial. None if the function does not take such inputs."""
    try:
        arguments = [
            _argument(type_, seed, i) for i, (type_, seed) in enumerate(zip(trial.types, trial.seeds))
        ]
        run = program.run(
            trial.entry, *arguments, max_steps=max_steps, max_bytes=_MAX_BYTES, keys=keys, **options
        )
    except MemlabError:
        return None
    return TrialResult(run, [*run.results, *(a for a in arguments if hasattr(a, "shape"))])


def _argument(type_: Type, seed: int, position: int) -> Any:
    """Small whole numbers, which index any dynamic axis and add up exactly. None asks for the default."""
    if type_ is I1:
        return seed % 2 == 1
    if not type_.is_memref:
        return None if type_.bits is None else seed % (1 << min(type_.bits, 2))
    about = type_.shaped
    name = _DTYPES.get(about.element)
    shape = [_DYNAMIC_SIZE if size is None else size for size in about.shape or ()]
    if about.layout or about.shape is None or name is None:
        return None
    if math.prod(shape) > _MAX_BYTES // 64:
        return None
    import numpy as np

    numbers = np.arange(math.prod(shape)) * (seed + 1) + seed + position
    return ((numbers + numbers // 5) % (2 if name == "bool" else 4)).astype(name).reshape(shape)


def are_comparable(before: TrialResult, after: TrialResult) -> bool:
    """Whether two runs give as many values. A pass may change a function's results."""
    return len(before.run.results) == len(after.run.results) and len(before.values) == len(after.values)


def difference(before: TrialResult, after: TrialResult) -> str:
    """The first thing that the two runs disagree on, in words; "" if there is none."""
    old_lines, new_lines = (_DESCRIPTOR.sub("", o.run.output).splitlines() for o in (before, after))
    for number, (old, new) in enumerate(zip_longest(old_lines, new_lines, fillvalue="nothing"), 1):
        if old != new and not _words_agree(_WORD.findall(old), _WORD.findall(new)):
            where = f" on line {number} of its output" if max(len(old_lines), len(new_lines)) > 1 else ""
            return f"prints {new.strip()[:80]} instead of {old.strip()[:80]}{where}"
    if not are_comparable(before, after):
        return ""
    unset_before, unset_after = ({unset.position: unset for unset in o.run.unset} for o in (before, after))
    for position, (old, new) in enumerate(zip(before.values, after.values)):
        if position in unset_after and (lost := unset_after[position].beyond(unset_before.get(position))):
            return (
                f"leaves {counted(lost, 'element')} of result {position} unset" + unset_after[position].source
            )
        if position in unset_before and getattr(new, "shape", ()) == unset_before[position].mask.shape:
            import numpy as np

            new = np.where(unset_before[position].mask, old, new)  # any value will do for those
        if old is not None and new is not None and (pair := _first_disagreement(old, new)):
            if position < len(before.run.results):
                return f"returns {pair[1]} instead of {pair[0]} in result {position}"
            return f"leaves {pair[1]} instead of {pair[0]} in a buffer argument"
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
