"""A replay, for teaching, of an UNSOUND rule that MLIR has since dropped. No pass flag or default reaches it.

The rule gave each buffer argument of a private function an ownership flag. The caller passed its own flag
but kept the duty to free, so a callee that freed the argument made the caller's free a second one.
"""

from __future__ import annotations

from memlab.ir import I1, Op, Value
from memlab.ir.symbols import is_private
from memlab.passes.framework.context import PassContext
from memlab.passes.framework.flags import FALSE, TRUE, flag_of
from memlab.passes.framework.signatures import extend_signature
from memlab.passes.registry import OWNERSHIP
from memlab.program import Program
from memlab.semantics import HEAP, Role
from memlab.trace import Trace


def replay_unsound_ownership(program: Program) -> Trace:
    """Deallocate by the UNSOUND rule that hands a private callee the ownership of its arguments.

    Stage 1 is today's ownership pass, stage 2 adds what the old rule did, and the rest lower the result.
    """
    trace = program.apply(
        f"{OWNERSHIP}=private-function-dynamic-ownership=true",
        unsound_ownership_passed_to_callee,
        "bufferization-lower-deallocations",
    )
    trace[2].name = "UNSOUND-ownership-passed-to-callee"
    return trace


def unsound_ownership_passed_to_callee(context: PassContext) -> None:
    for function in context.functions:
        calls = context.analysis.calls.calls_of.get(function, ())
        parameters = function.regions[0].blocks[0].args
        positions = [i for i, parameter in enumerate(parameters) if parameter.type.is_buffer]
        if is_private(function) and calls and positions:
            for position in positions:
                _take_ownership(context, function, parameters[position])
                for call in calls:
                    _hand_over(context, call, call.operands[position])
            extend_signature(function, context.analysis, [I1] * len(positions))


def _take_ownership(context: PassContext, function: Op, parameter: Value) -> None:
    flag = parameter.block.add_argument(I1, f"{parameter.name}_owned")
    sentence = (
        "UNSOUND: {function} is private, so its argument {parameter} comes with the ownership flag {flag}."
    )
    context.step(
        "unsound-argument-flag", function, sentence, function=function, parameter=parameter, flag=flag
    )
    for end in context.ops_with_role(function, Role.RETURN):
        sentence = "UNSOUND: {function} frees {parameter} when {flag} is true, unless it returns it."
        step = context.step(
            "unsound-callee-frees", end, sentence, function=function, parameter=parameter, flag=flag
        )
        returned = [value for value in end.operands if value.type.is_buffer]
        builder = context.before(end, step)
        builder.conditional_free([(parameter, flag_of(flag))], returned)


def _hand_over(context: PassContext, call: Op, argument: Value) -> None:
    source = argument.op and context.contracts.effects(argument.op)
    owns = bool(source and source.fresh and source.allocator == HEAP and argument.block is call.block)
    sentence = (
        "UNSOUND: the caller owns {argument} and passes true, yet keeps its own duty to free it: two owners."
        if owns
        else "The caller does not own {argument} here, so it passes false."
    )
    step = context.step("unsound-caller-passes-flag", call, sentence, argument=argument)
    call.set_operands([*call.operands, context.before(call, step).flag(TRUE if owns else FALSE)])
