"""Changing the signature of a function that is only called directly."""

from __future__ import annotations

from collections.abc import Sequence

from memlab.analysis import Analysis
from memlab.ir import Op, Type
from memlab.ir.symbols import signature
from memlab.ir.syntax import split_list
from memlab.ir.types import function_type_text
from memlab.semantics.flow import Channel, call_channel


def result_channel(function: Op, analysis: Analysis) -> Channel:
    """From each return to each call."""
    return call_channel(analysis.flow(function).returns, analysis.calls.calls_of.get(function, ()))


def argument_channel(function: Op, analysis: Analysis) -> Channel:
    """From each call to the function's entry."""
    return call_channel(analysis.calls.calls_of.get(function, ()), function.regions[0].blocks[:1])


def result_types(function: Op) -> Sequence[Type]:
    """Those of its signature, where a resource has the type that its values have in this module."""
    twins = {
        value.type.written: value.type
        for block in function.blocks
        for op in block.ops[-1:]
        for value in op.operands
    }
    return [twins.get(type_, type_) for type_ in signature(function)[1]]


def extend_signature(
    function: Op, analysis: Analysis, arguments: Sequence[Type] = (), results: Sequence[Type] = ()
) -> None:
    old_arguments, old_results = signature(function)
    calls = analysis.calls.calls_of.get(function, ())
    set_signature(function, calls, [*old_arguments, *arguments], [*old_results, *results])


def set_signature(
    function: Op, calls: Sequence[Op], arguments: Sequence[Type], results: Sequence[Type]
) -> None:
    """Set a function's type. Here and on its calls, added arguments and results get empty attributes."""
    function.set_attr("function_type", function_type_text(arguments, results))
    for op in (function, *calls):
        for name, types in (("arg_attrs", arguments), ("res_attrs", results)):
            if text := op.attr(name):
                items = split_list(text[1:-1])
                op.set_attr(name, f"[{', '.join(items + ['{}'] * (len(types) - len(items)))}]")
