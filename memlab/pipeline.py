"""Runs a list of passes on a program."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from memlab.analysis import Analysis
from memlab.errors import Diagnostic, InputError, Refusal, ToolCrash, ToolError
from memlab.frontend.tagged import are_same, errors_on_source, run_tool
from memlab.frontend.tool import OptTool
from memlab.ir import Module, Op, Symbols
from memlab.ir.copying import copy_module
from memlab.ir.memory import collector_paused
from memlab.ir.names import name_values
from memlab.ir.nodes import new_id
from memlab.passes.framework.context import CheckReport, PassContext
from memlab.passes.framework.generated_locations import verify_generated_allocations
from memlab.passes.framework.steps import Step
from memlab.passes.pass_list import DEFAULT, LOWER, MLIR_PIPELINE, Pass, PassLike, expand
from memlab.passes.proof_gate import ProofGate
from memlab.passes.registry import ONE_SHOT_BUFFERIZE, OWNERSHIP, PASSES, parse_options
from memlab.semantics import MANUAL, Contracts, Role
from memlab.semantics.resources.types import resource_values, resources_for_passes, with_resources

if TYPE_CHECKING:
    from memlab.interpreter import Fault

BUFFERIZE = f"{ONE_SHOT_BUFFERIZE}=bufferize-function-boundaries"
_LOOPS_MAY_ALLOCATE = "allow-return-allocs-from-loops"
_TO_LINALG = "convert-elementwise-to-linalg"
P = TypeVar("P", bound="PassInput")


class PassInput(Protocol):
    """What running passes needs of a `Program`."""

    module: Module
    contracts: Contracts
    tool: OptTool

    def with_module(self: P, module: Module) -> P: ...

    def function(self, name: str) -> Op: ...

    def check(self, **options: Any) -> CheckReport: ...

    def check_as_written(self, leaks_pending: bool) -> CheckReport: ...


def run_passes(
    program: P, passes: Iterable[Pass], function: str | None
) -> Iterator[tuple[Pass, P, Sequence[Step]]]:
    """Yield each pass with the program that it made and its steps. No program is changed afterwards."""
    spare: Analysis | None = None  # a copy that the last pass left unchanged
    gate = ProofGate()
    for one in passes:
        if one.upstream:
            gate.close()
            (made, steps), spare = _run_in_tool(one, program), None
            if one.name == ONE_SHOT_BUFFERIZE or not are_same(made.module, program.module):
                program = made
        else:
            before = spare or Analysis(copy_module(program.module), program.contracts)
            after, steps = _run_in_memlab(one, before, program, function, gate)
            spare = after if after is before and not one.function else None
            if spare is None:
                name_values(after.module.root)
                program = program.with_module(after.module)
        yield one, program, steps
    gate.close()


def transform(
    program: P, flags: Sequence[PassLike], function: str | None, upstream: bool, all_steps: bool = False
) -> tuple[P, list[Step]]:
    """Run passes in place and return the result and the steps. `program` must not be used afterwards.

    The steps of the opt tool's passes cost time, and are left out unless `all_steps` asks for them.
    """
    analysis = Analysis(program.module, program.contracts)
    steps: list[Step] = []
    gate = ProofGate()
    for one in select_passes(program, flags, function, upstream):
        if one.upstream:
            gate.close()
            program, theirs = _run_in_tool(one, program)
            steps += theirs if all_steps else ()
            analysis = Analysis(program.module, program.contracts)
        else:
            analysis, more = _run_in_memlab(one, analysis, program, function, gate)
            steps += more
    gate.close()
    if steps:
        name_values(program.module.root)
    return program.with_module(program.module), steps


def bufferization_for(program: PassInput) -> list[str]:
    """The flags that must run before a program is deallocated: none, unless it computes on tensors.

    Beside buffers, tensors are left alone if the program has frees, or if the opt tool cannot bufferize it.
    """
    ops = program.module.walk()
    flags = [_TO_LINALG] if any(map(_is_arithmetic_on_tensors, ops)) else []
    flags.append(f"{BUFFERIZE} {_LOOPS_MAY_ALLOCATE}" if any(map(_carries_tensors, ops)) else BUFFERIZE)
    results = {result.type for op in ops for result in op.results}
    has_buffers = any(t.is_buffer for t in results) or resource_values(program.module, program.contracts)
    if any(t.is_tensor for t in results) and not has_buffers:
        return flags
    computes = any(op.dialect != "bufferization" and v.type.is_tensor for op in ops for v in op.operands)
    if not computes or any(program.contracts.effects(op).frees for op in ops):
        return []
    with suppress(ToolCrash):
        if run_tool(program.module, program.tool, [*(f"--{flag}" for flag in flags), "-o", os.devnull]).ok:
            return flags
    return []


def _is_arithmetic_on_tensors(op: Op) -> bool:
    """Bufferization takes such an op only once it is a linalg op."""
    return op.dialect in ("arith", "math") and bool(op.operands) and op.operands[0].type.is_tensor


def _carries_tensors(op: Op) -> bool:
    """Unless it is allowed to, bufferization refuses a loop that passes on another buffer than it got."""
    return op.name in ("scf.for", "scf.while") and any(value.type.is_tensor for value in op.operands)


def select_passes(
    program: PassInput, flags: Sequence[PassLike], function: str | None, upstream: bool
) -> list[Pass]:
    passes = expand(flags, upstream) or expand([MLIR_PIPELINE if upstream else DEFAULT], upstream)
    if function is not None:
        program.function(function)
        if theirs := next((one for one in passes if one.upstream), None):
            raise InputError(f"{theirs.name} is the opt tool's pass, which cannot be limited to one function")
    return passes


def _run_in_tool(one: Pass, program: P) -> tuple[P, Sequence[Step]]:
    from memlab.frontend.tool_passes import run_tool_pass

    before, tool = program.module, program.tool
    result = run_tool_pass(before, tool, [one.flag], one.name)
    if one.name != ONE_SHOT_BUFFERIZE:
        return program.with_module(result.module), ()
    from memlab.passes.bufferization.steps import BufferizationSteps
    from memlab.passes.bufferization.verdicts import ANALYSIS_OPTIONS

    def analyse() -> Module:
        flag = one._replace(options=f"{one.options} {ANALYSIS_OPTIONS}".strip()).flag
        return run_tool_pass(before, tool, [flag], one.name).module

    steps = BufferizationSteps(before, result, program.contracts, one.options, analyse)
    return program.with_module(result.module), steps


def _run_in_memlab(
    one: Pass, analysis: Analysis, program: PassInput, function: str | None, gate: ProofGate
) -> tuple[Analysis, list[Step]]:
    """Run a pass on the analysed module, in place. The same analysis is returned if nothing changed."""
    module, contracts = analysis.module, analysis.contracts
    if one.name == OWNERSHIP:
        _refuse_leaking_pointers(program.with_module(module))
    resources = nullcontext(contracts) if one.function else with_resources(module, contracts)
    with collector_paused(), resources as table:
        given = analysis if table is contracts else Analysis(module, table)
        run = _PassRun(program)
        context = run.start(one.name, given, function and function.removeprefix("@"))
        if one.function:
            gate.close()
            one.function(context)
        else:
            gate.before_pass(given)
            PASSES[one.name].run(context, **parse_options(one.name, one.options))
        context.commit()
        run.verify_new_allocations()
        if one.function:
            _verify_with_tool(context, program)
        else:
            gate.after_pass(context)
    if table is contracts:
        return context.analysis, context.steps
    return analysis if context.analysis is given else Analysis(module, contracts), context.steps


def _refuse_leaking_pointers(program: PassInput) -> None:
    """Among LLVM ops the passes free no pointer, so one that a contract allocates must not need it."""
    module, contracts, symbols = program.module, program.contracts, Symbols()
    followed = set(resources_for_passes(module, contracts))
    left_out = (value for value in resource_values(module, contracts) if value not in followed)
    made = [value for value in left_out if value.op and contracts.declared_keys(value.op, symbols)]
    leaking = (
        {op.id for op in program.check(leaks_pending=True, lifetimes_only=True).unsettled} if made else ()
    )
    if pointer := next((v for v in made if v.op and v.op.id in leaking and v.op.attr(MANUAL) is None), None):
        message = (
            f"{pointer!r} may leak, and the passes free no pointer in a module whose LLVM ops use pointers"
        )
        raise Refusal(
            module.source.error(pointer, f"{message}; free it yourself, or deallocate before lowering")
        )


class _PassRun:
    """One run of a pass. It is the `Checker` of the pass's context."""

    def __init__(self, program: PassInput) -> None:
        self._program = program
        self._first_new_id = new_id()

    def start(self, name: str, analysis: Analysis, only: str | None) -> PassContext:
        context = PassContext(name, analysis, only, self)
        self._context = weakref.proxy(context)  # without a cycle, its analyses are freed as the pass ends
        return context

    def verify_new_allocations(self) -> None:
        first, self._first_new_id = self._first_new_id, new_id()
        if self._first_new_id > first + 1:
            verify_generated_allocations(self._context, first)

    def inevitable_faults(self, context: PassContext) -> Sequence[Fault]:
        from memlab.checker.replay.overrun_runs import inevitable_faults

        return inevitable_faults(context.module, context.contracts)

    def check(self, context: PassContext, leaks_pending: bool) -> CheckReport:
        """Check the module as memlab lowers it. MLIR treats a buffer that a dealloc lists twice otherwise."""
        self.verify_new_allocations()
        ops = context.module.walk()
        name_values(context.module.root)
        effects = map(context.contracts.effects, ops)
        if not any(len(e.frees) > 1 and e.role is Role.CONDITIONAL_FREE for e in effects):
            return self._program.with_module(context.module).check_as_written(leaks_pending)
        lowered = context.on_copy()
        PASSES[LOWER].run(lowered)
        lowered.commit()
        name_values(lowered.module.root)
        result = self._program.with_module(lowered.module).check_as_written(leaks_pending)
        original = {op.id: op for op in ops}
        result.unsettled = {original[op.id] for op in result.unsettled}
        result.borrowed_returns = {original[op.id] for op in result.borrowed_returns}
        return result


def _verify_with_tool(context: PassContext, program: PassInput) -> None:
    """Raise an error if a user's pass made invalid IR, so that no verdict is given for it."""
    outcome = run_tool(context.module, program.tool, ["-o", os.devnull])
    if not outcome.ok:
        made = Diagnostic(f"pass {context.name} made this IR", severity="note")
        raise ToolError(*errors_on_source(outcome.errors, context.module, program.tool), made)
