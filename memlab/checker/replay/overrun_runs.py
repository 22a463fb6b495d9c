"""The runs that show an access to be out of bounds, and the witnesses that they are made from."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple

from memlab import interpreter
from memlab.checker.bounds.models import Model
from memlab.checker.bounds.ops.kernels import launched
from memlab.checker.bounds.paths import (
    ELEMENT,
    NUMBER,
    OFFSET,
    SIZE,
    SLACK,
    STEP,
    STRIDE,
    Obligation,
    Source,
    Trips,
)
from memlab.checker.bounds.proving import FunctionBounds, ModuleBounds, Proof
from memlab.checker.bounds.terms import (
    TRUE,
    Atom,
    Formula,
    Rewriter,
    Term,
    all_of,
    at_most,
    choice,
    symbols_of,
    wrapped,
)
from memlab.checker.bounds.values import Shape
from memlab.checker.replay.only_run import is_only_run, steering_ops
from memlab.checker.structure.module_facts import ModuleFacts, is_ownership_assertion, is_program
from memlab.errors import InputError
from memlab.interpreter import BufferInput, Fault, Keys, RunResult, Witness
from memlab.interpreter.records.faults import (
    ABI_VIOLATION,
    ASSERTION,
    BAD_LAYOUT,
    DOUBLE_FREE,
    INVALID_FREE,
    LEAK,
    OUT_OF_BOUNDS,
    USE_AFTER_FREE,
)
from memlab.ir import I1, Module, Op, Value
from memlab.ir.graphs import reachable
from memlab.ir.memory import room_to_work
from memlab.semantics import Contracts, Role

OF_BOUNDS = (OUT_OF_BOUNDS, BAD_LAYOUT)
_BRIEF_STEPS, _STEPS_BEFORE_A_PASS = 30_000, 1_000_000
_MOST_ELEMENTS_FILLED = 4096
_HARMFUL_FREES = (DOUBLE_FREE, INVALID_FREE, USE_AFTER_FREE)
_RESERVE = 4  # times the budget
_MOST_FLOATS = 256
_CALLS_ANSWERED = 4
_ARGUMENTS_ALWAYS_GIVEN = 4


class Shown(NamedTuple):
    witness: Witness
    fault: Fault | None


def inevitable_faults(module: Module, contracts: Contracts) -> list[Fault]:
    """The overruns that are plain without a solver: those that no input has a say in."""
    with room_to_work():
        facts = ModuleFacts(module, contracts)
        bounds, runs = ModuleBounds(facts), Runs(facts, _STEPS_BEFORE_A_PASS)
        return [fault for entry in runs.entries for fault in runs.plain_overruns(bounds.of(entry))]


class Runs:
    """`steps` is what is left of the budget. The one run of each `cleared` entry has ended within bounds."""

    def __init__(self, facts: ModuleFacts, steps: int) -> None:
        self.steps = steps
        self._facts, self._effects = facts, facts.contracts.effects
        self._results: dict[tuple[object, ...], RunResult] = {}
        self.cleared: set[Op] = set()
        self.too_long: set[Op] = set()  # the entries that would need more steps to show an overrun
        self._reserve = _RESERVE * steps

    @cached_property
    def keys(self) -> Keys:
        return Keys(self._facts.module, self._facts.contracts)

    @cached_property
    def entries(self) -> list[Op]:
        """A kernel that the module launches is judged as it is launched."""
        facts = self._facts
        has_kernels = any(entry.dialect == "gpu" for entry in facts.entries)
        kernels = {launched(facts, op) for op in facts.all_ops()} if has_kernels else set()
        return sorted((f for f in facts.entries if f not in kernels), key=lambda f: not is_program(f))

    @cached_property
    def _interpret(self) -> Callable[..., RunResult]:
        """The interpreter is imported only if a run is needed."""
        return partial(interpreter.run, self._facts.module, self._facts.contracts)

    def _run(
        self,
        witness: Witness,
        most_steps: int,
        computes_all: bool = False,
        watched: Op | None = None,
        exact: frozenset[Op] = frozenset(),
    ) -> RunResult | None:
        """Short of computing all, it computes what the `watched` op needs to check its bounds."""
        key = (f"{witness.to_json()}", computes_all, most_steps == _BRIEF_STEPS, watched, exact)
        if key not in self._results and self.steps > 0:
            try:
                result = self._interpret(
                    witness,
                    lifetimes_only=not computes_all,
                    max_steps=min(most_steps, self.steps),
                    keys=self.keys,
                    needed=self._needed_by(watched) if watched else (),
                    exact=exact,
                )
            except InputError:
                return None  # no buffer of these sizes has the parameter's layout
            self.steps -= result.steps
            is_cut_short = any(fault.kind in _HARMFUL_FREES for fault in result.faults[:1])
            if is_cut_short and not witness.keep_going:
                return self._run(witness._replace(keep_going=True), most_steps, computes_all, watched, exact)
            self._results[key] = result
        return self._results.get(key)

    def _needed_by(self, op: Op) -> Sequence[Op | Value]:
        form = self._effects(op).contract.access
        is_scalar = form and not any(v.type.is_vector for v in (*op.operands, *op.results))
        return op.operands[form.buffer :] if form and is_scalar else [op]

    def _faults(self, result: RunResult | None) -> list[Fault]:
        """The overruns of a run, or else the assertion that has ended it."""
        faults = result.faults if result else []
        is_assertion = any(f.kind == ASSERTION and not is_ownership_assertion(f.op) for f in faults[:1])
        return faults[:1] if is_assertion else [fault for fault in faults if fault.kind in OF_BOUNDS]

    def show(self, entry: Op, model: Model, obligation: Obligation) -> Shown | None:
        """Runs the inputs of a model, in which the obligation fails."""
        numbers = model.numbers.items()
        if any(isinstance(atom, Trips) and not atom.is_counted and n > self.steps for atom, n in numbers):
            self.too_long.add(entry)
            return None
        witnesses = [_witness(entry, model, self.keys)]
        if any(not (atom.is_input or isinstance(atom, Trips)) for atom, _ in numbers):
            witnesses.append(_with_floats(witnesses[0], entry))
        for witness, computes_all in product(witnesses, (False, True)):
            result = self._run(
                witness, self.steps // 2, computes_all, None if computes_all else obligation.op
            )
            for fault in self._faults(result):
                if fault.kind in OF_BOUNDS and (fault.op is obligation.op or not _is_on_device(fault)):
                    return Shown(fault.witness, fault)
            if result and obligation.kind == STEP and result.reason and result.op is obligation.op:
                return Shown(witness, None)
        return None

    def allow_for(self, proof: Proof, obligations: Sequence[Obligation]) -> None:
        """An overrun that only waits for its trip is worth a longer run."""
        if self._reserve and any(_rests_on_counters(proof, each) for each in obligations):
            self.steps, self._reserve = self.steps + self._reserve, 0

    def whole_program(self, entry: Op, doubted: Sequence[Op]) -> list[Fault]:
        """Runs an entry that has no inputs, if there is anything that the run might tell of these ops."""
        ops, wants_proof = self._facts.ops_reached_from([entry]), bool(doubted)
        if not wants_proof and not any(self._is_plain_assertion(op) for op in ops):
            return []
        witness = Witness(self.keys.function(entry))
        result = self._run(witness, self.steps if wants_proof else _BRIEF_STEPS)
        is_proof = False
        if wants_proof and result and not result.assumptions and not self._faults(result):
            needed = [node for op in doubted for node in (*self._needed_by(op), op.block.region.op)]
            steering = steering_ops(self._facts, self.keys, entry, needed)
            is_proof = is_only_run(self._facts, ops, steering)
            exact = self._with_choices(steering, doubted) if is_proof else frozenset()
            result = self._run(witness, self.steps, computes_all=True, exact=exact)
        if result is None or result.assumptions:
            return []
        faults = [fault for fault in self._faults(result)[:1] if not _is_on_device(fault)]
        has_ended = not result.reason and all(fault.kind in (LEAK, ABI_VIOLATION) for fault in result.faults)
        if is_proof and has_ended:
            self.cleared.add(entry)
        return faults

    def _with_choices(self, steering: Sequence[Op], doubted: Sequence[Op]) -> frozenset[Op]:
        """Only some accesses are held against their allocation, which a realloc may or may not shrink."""
        from memlab.interpreter.ops.unset.choices import may_give_poison

        may_cross = any(op.dialect != "memref" or self._effects(op).views for op in doubted)
        return frozenset(
            op
            for op in steering
            if may_give_poison(op) or (may_cross and self._effects(op).role is Role.REALLOC)
        )

    def _is_plain_assertion(self, op: Op) -> bool:
        return self._effects(op).role is Role.ASSERT and not is_ownership_assertion(op)

    def failed_assertions(self, function: FunctionBounds) -> list[Fault]:
        """An assertion is a precondition, unless it fails whatever the inputs are."""
        asserted = [each for each in function.state.assertions if each.goal is not TRUE]
        return self._without_inputs(
            function, [each for each in asserted if self._is_plain_assertion(each.op)]
        )

    def plain_overruns(self, function: FunctionBounds) -> list[Fault]:
        entry = function.state.entry
        faults = self._without_inputs(function, function.open)
        if function.open and not faults and self.is_closed(entry):
            result = self._run(Witness(self.keys.function(entry)), _BRIEF_STEPS)
            faults = self._faults(result) if result and not result.assumptions else []
        return [fault for fault in faults if fault.kind in OF_BOUNDS and not _is_on_device(fault)]

    def _without_inputs(self, function: FunctionBounds, obligations: Sequence[Obligation]) -> list[Fault]:
        ops = {each.op for each in obligations if _rests_on_counters(function.quick_proof, each)}
        result = self._run(Witness(self.keys.function(function.state.entry)), self.steps) if ops else None
        return [fault for fault in self._faults(result) if fault.op in ops]

    def is_closed(self, entry: Op) -> bool:
        """Whether an entry has no arguments, and reads no global that other code defines or changes."""
        return not entry.regions[0].blocks[0].args and not any(
            entry in users and (not is_set or not (is_constant or is_program(entry)))
            for (is_constant, is_set), users in self._global_users.items()
        )

    @cached_property
    def _global_users(self) -> dict[tuple[bool, bool], set[Op]]:
        """The functions that may reach a global, by whether it is constant and has its contents given."""
        facts = self._facts
        users: dict[tuple[bool, bool], list[Op]] = {}
        callers: dict[Op, list[Op]] = {}
        for function, ops in facts.ops.items():
            for callee in facts.callees[function]:
                callers.setdefault(callee, []).append(function)
            for op in (op for op in ops if self._effects(op).role is Role.GLOBAL):
                if found := facts.symbols.lookup(op, op.attr("name") or ""):
                    kind = (found.attr("constant") is not None, "initial_value = " in found.properties)
                    users.setdefault(kind, []).append(function)
        return {kind: set(reachable(direct, lambda f: callers.get(f, ()))) for kind, direct in users.items()}


def _is_on_device(fault: Fault) -> bool:
    """A run makes up the ids and sizes of a kernel's threads."""
    return any(outer.dialect == "gpu" for op in (fault.op, *fault.call_stack) for outer in op.ancestors())


def _rests_on_counters(proof: Proof, obligation: Obligation) -> bool:
    tests = [test for _, test in proof.guards(obligation.path)]
    bad, counters = proof.on_real_trips(~proof.formula(obligation.goal) & all_of(tests))
    is_fixed = len(counters) == len(symbols_of(bad))
    return is_fixed and not proof.holds(obligation.path, obligation.goal)


def replayable(formula: Formula) -> Iterator[Formula]:
    """The formula for inputs that a witness can give: first for those that have elements, then for any."""
    inputs = [(atom.source.part, atom.term) for atom in symbols_of(formula) if atom.source]
    least = {STRIDE: 1, OFFSET: 0}
    formula &= all_of(at_most(least[part], term) for part, term in inputs if part in least)
    formula &= all_of(at_most(term, 0) for part, term in inputs if part == SLACK)
    yield from dict.fromkeys(
        [formula & all_of(at_most(1, term) for part, term in inputs if part == SIZE), formula]
    )


def for_arguments(formula: Formula, arguments: Sequence[Any]) -> Formula | None:
    """A condition on a function's parameters, for these arguments. None if it is about anything else."""

    def given(atom: Atom) -> Term | None:
        value, part, axis, _ = atom.source
        known = arguments[value.index] if not value.op and value.index < len(arguments) else None
        if isinstance(known, Shape):
            numbers = {SIZE: known.sizes, STRIDE: known.strides, OFFSET: [known.offset]}.get(part, ())
            return numbers[axis] if axis < len(numbers) else None
        if part != NUMBER or known is None or callable(known):
            return None
        return choice(known, 1, 0) if isinstance(known, Formula) else wrapped(known, value.type.integer_bits)

    terms = {atom: given(atom) for atom in symbols_of(formula)}
    return None if None in terms.values() else Rewriter(terms.get).formula(formula)


def _witness(entry: Op, model: Model, keys: Keys) -> Witness:
    known: dict[Value, list[tuple[Source, int]]] = {}
    for atom, number in model.numbers.items():
        if atom.source:
            known.setdefault(atom.source.value, []).append((atom.source, number))
    arguments = [_input(value, known.get(value, ()), model) for value in entry.regions[0].blocks[0].args]
    while arguments[_ARGUMENTS_ALWAYS_GIVEN:] and arguments[-1] is None:
        arguments.pop()
    results: dict[str, list[list[Any]]] = {}
    for call in dict.fromkeys(value.op for value in known if value.op):
        row = [_input(value, known.get(value, ()), model) for value in call.results]
        results[keys.op(call)] = [row] * _CALLS_ANSWERED
    return Witness(keys.function(entry), arguments, results)


def _with_floats(witness: Witness, entry: Op) -> Witness:
    """The proof does not follow floats, and a test of one most often tells zero from the rest."""
    arguments = list(witness.arguments)
    for position, (parameter, given) in enumerate(zip(entry.regions[0].blocks[0].args, arguments)):
        if parameter.type.is_float:
            arguments[position] = 1.0
        elif parameter.type.element.is_float and (given or parameter.type.shaped.element_count):
            spec = given or BufferInput()
            count = min(
                math.prod(spec.shape or ()) if given else parameter.type.shaped.element_count or 0,
                _MOST_FLOATS,
            )
            arguments[position] = spec._replace(contents=dict.fromkeys(range(count), 1.0))
    return witness._replace(arguments=arguments)


def _input(value: Value, known: Sequence[tuple[Source, int]], model: Model) -> Any:
    if value.type.is_integer:
        number = known[0][1] if known else 0
        return bool(number) if value.type is I1 else number
    if not (value.type.is_memref or value.type.is_tensor) or (declared := value.type.shaped.shape) is None:
        return None
    parts = {(source.part, source.axis): number for source, number in known}
    shape = [parts.get((SIZE, axis), 1) if size is None else size for axis, size in enumerate(declared)]
    count, contents = math.prod(shape), dict[int, int]()
    for source, number in known:
        if source.part == ELEMENT and number and source.position is None:
            contents |= dict.fromkeys(range(min(count, _MOST_ELEMENTS_FILLED)), number) | contents
        elif (
            source.part == ELEMENT and number and 0 <= (position := model.value(source.position or 0)) < count
        ):
            contents[position] = number
    strides = None
    if any(part == STRIDE for part, _ in parts) and (form := value.type.shaped.strided):
        strides = [
            parts.get((STRIDE, axis), 1) if stride is None else stride for axis, stride in enumerate(form[0])
        ]
    if None not in declared and not contents and strides is None and (OFFSET, 0) not in parts:
        return None
    return BufferInput(shape, contents, None, strides, parts.get((OFFSET, 0)))
