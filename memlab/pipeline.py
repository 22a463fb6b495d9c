"""Runs a list of passes on a program."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from memlab.analysis import Analysis
from memlab.errors import Diagnostic, InputError, MemlabError, ToolError
from memlab.frontend.tagged import errors_on_source, run_tool
from memlab.ir import Module
from memlab.ir.copying import copy_module
from memlab.ir.memory import collector_paused
from memlab.ir.names import name_values
from memlab.ir.nodes import new_id
from memlab.passes.framework.context import Checker, PassContext
from memlab.passes.framework.generated_locations import verify_generated_allocations
from memlab.passes.framework.steps import Step
from memlab.passes.pass_list import DEFAULT, LOWER, MLIR_PIPELINE, Pass, PassLike, expand
from memlab.passes.registry import OWNERSHIP, PASSES, parse_options
from memlab.program import Program
from memlab.semantics import Contracts, Role
from memlab.trace import INPUT, Stage, Trace


def run_passes(
    program: Program,
    flags: Sequence[PassLike],
    function: str | None,
    upstream: bool,
    progress: Callable[[list[Pass]], Iterable[Pass]],
) -> Trace:
    passes = _prepare(program, flags, function, upstream)
    pending = True
    stages = [Stage(INPUT, program, leaks_pending=pending)]
    spare: Analysis | None = None  # a copy that the last pass left unchanged
    for one in progress(passes):
        steps: list[Step] = []
        try:
            if one.upstream:
                program, spare = _run_theirs(one, program), None
            else:
                before = spare or Analysis(copy_module(program.module), program.contracts)
                after, steps = _run_ours(one, before, program, function)
                spare = after if after is before and not one.function else None
                if spare is None:
                    name_values(after.module.root)
                    program = Program(after.module, program.contracts, program.tool)
        except MemlabError as error:
            error.trace = Trace(stages)
            raise
        pending = pending and one.name not in (OWNERSHIP, "buffer-deallocation")
        stages.append(Stage(one.name, program, steps, one.options, one.upstream, pending))
    return Trace(stages)


def transform(
    program: Program, flags: Sequence[PassLike], function: str | None, upstream: bool
) -> tuple[Program, list[Step]]:
    """Only the result and the steps. This saves the copies that a trace keeps, and uses up `program`."""
    analysis, steps = program.analysis, []
    for one in _prepare(program, flags, function, upstream):
        if one.upstream:
            program = _run_theirs(one, program)
            analysis = program.analysis
        else:
            analysis, more = _run_ours(one, analysis, program, function)
            steps += more
    if steps:
        name_values(program.module.root)
    return Program(program.module, program.contracts, program.tool), steps


def _prepare(program: Program, flags: Sequence[PassLike], function: str | None, upstream: bool) -> list[Pass]:
    passes = expand(flags, upstream) or expand([MLIR_PIPELINE if upstream else DEFAULT], upstream)
    if function is not None:
        program.function(function)
        if theirs := next((one for one in passes if one.upstream), None):
            raise InputError(f"{theirs.name} is the opt tool's pass, which cannot be limited to one function")
    return passes


def _run_theirs(one: Pass, program: Program) -> Program:
    from memlab.frontend.tool_passes import run_tool_pass

    return Program(
        run_tool_pass(program.module, program.tool, [one.flag], one.name), program.contracts, program.tool
    )


def _run_ours(
    one: Pass, analysis: Analysis, program: Program, function: str | None
) -> tuple[Analysis, list[Step]]:
    """Changes the analysed module. The analysis that comes back is the same one if nothing changed."""

    first_new_id = new_id()

    def verify() -> None:
        nonlocal first_new_id
        first, first_new_id = first_new_id, new_id()
        if first_new_id > first + 1:
            verify_generated_allocations(context, first)

    def check(asking: PassContext, leaks_pending: bool) -> Any:
        verify()
        return _check_as_lowered(asking, program, leaks_pending)

    with collector_paused():
        only = function and function.removeprefix("@")
        context = PassContext(one.name, analysis, only, Checker(check, _inevitable_faults))
        if one.function:
            one.function(context)
        else:
            PASSES[one.name].run(context, **parse_options(one.name, one.options))
        context.commit()
        verify()
        if one.function:
            _verify_with_tool(context, program)
    return context.analysis, context.steps


def _inevitable_faults(module: Module, contracts: Contracts) -> list[Any]:
    from memlab.checker.replay.probing import inevitable_faults

    return inevitable_faults(module, contracts)


def _check_as_lowered(context: PassContext, program: Program, leaks_pending: bool) -> Any:
    """The checker reads a dealloc that lists a buffer twice as MLIR lowers it; passes need memlab's way."""
    ops = context.module.walk()
    name_values(context.module.root)
    if not any(
        len(e.frees) > 1 and e.role is Role.CONDITIONAL_FREE for e in map(context.contracts.effects, ops)
    ):
        return Program(context.module, program.contracts, program.tool).check(leaks_pending=leaks_pending)
    lowered = context.on_copy()
    PASSES[LOWER].run(lowered)
    lowered.commit()
    name_values(lowered.module.root)
    result = Program(lowered.module, program.contracts, program.tool).check(leaks_pending=leaks_pending)
    original = {op.id: op for op in ops}
    result.unsettled = {original[op.id] for op in result.unsettled}
    result.borrowed_returns = {original[op.id] for op in result.borrowed_returns}
    return result


def _verify_with_tool(context: PassContext, program: Program) -> None:
    """A user's pass may make IR that is not valid, which no verdict should be given for."""
    outcome = run_tool(context.module, program.tool, ["-o", os.devnull])
    if not outcome.ok:
        made = Diagnostic(f"pass {context.name} made this IR", severity="note")
        raise ToolError(*errors_on_source(outcome.errors, context.module, program.tool), made)
