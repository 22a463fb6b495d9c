"""Adding arguments and results to a function that is only called directly."""

from __future__ import annotations

from collections.abc import Sequence

from memlab.analysis import Analysis
from memlab.ir import Op, Type
from memlab.ir.symbols import signature
from memlab.ir.syntax import split_list
from memlab.ir.types import function_type_text
from memlab.semantics.flow import Channel, Receiver, Sender


def result_channel(function: Op, analysis: Analysis) -> Channel:
    """From each return to each call."""
    senders = [Sender(op, list(op.operands)) for op in analysis.flow(function).returns]
    return Channel(
        senders, [Receiver(call, list(call.results)) for call in analysis.calls.calls_of.get(function, ())]
    )


def argument_channel(function: Op, analysis: Analysis) -> Channel:
    """From each call to the function's entry."""
    entry = function.regions[0].blocks[0]
    senders = [Sender(call, list(call.operands)) for call in analysis.calls.calls_of.get(function, ())]
    return Channel(senders, [Receiver(entry, list(entry.args))])


def result_types(function: Op) -> Sequence[Type]:
    return signature(function)[1]


def extend_signature(
    function: Op, analysis: Analysis, arguments: Sequence[Type] = (), results: Sequence[Type] = ()
) -> None:
    old_arguments, old_results = signature(function)
    function.set_attr(
        "function_type", function_type_text([*old_arguments, *arguments], [*old_results, *results])
    )
    for op in (function, *analysis.calls.calls_of.get(function, ())):
        for name, added in (("arg_attrs", arguments), ("res_attrs", results)):
            if text := op.attr(name):
                op.set_attr(name, f"[{', '.join(split_list(text[1:-1]) + ['{}'] * len(added))}]")
