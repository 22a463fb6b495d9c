"""Keeps the ABI's clones from changing what a program computes.

A function that returns its argument must return a copy to outside callers. If a caller in the module could
tell the difference, the body moves to a private function that never clones, and the module calls that.
"""

from __future__ import annotations

from collections.abc import Hashable

from memlab.analysis import Analysis
from memlab.analysis.flow import ResultSummary
from memlab.analysis.origins import OUTSIDE
from memlab.analysis.summaries import BORROWED
from memlab.contracts import STACK, Role
from memlab.ir import Op, attributes
from memlab.ir.cfg import has_cycle, reverse_postorder
from memlab.ir.syntax import quote
from memlab.passes.builder import stem
from memlab.passes.context import PassContext
from memlab.passes.signatures import result_types


def share_bodies_where_clones_show(context: PassContext, mended: set[Op], dynamic: set[Op]) -> set[Op]:
    """Returns the new private functions."""
    analysis, calls = context.analysis, context.analysis.calls
    writes = _Writes(analysis)
    _refuse_indirect_calls(context, writes, [f for f in calls.ops if f in mended])
    to_share: dict[Op, Op] = {}
    for function in context.functions:
        if function in dynamic or function not in calls.calls_of:
            continue
        results = analysis.summaries[function].results.values()
        # Callers tell repeated results apart by their pointers, which a shifted view defeats.
        repeats_shifted = any(r.shifted for r in results) and any(r.earlier_results for r in results)
        may_change = function in mended and any(_is_mutable_borrow(analysis, function, r) for r in results)
        callers = (
            call
            for call in calls.calls_of[function]
            if repeats_shifted or (may_change and writes.follow(call))
        )
        if (call := next(callers, None)) and not any(STACK in r.kinds for r in results):
            if context.only:
                message = f"@{function.symbol} must return a copy, which this caller could tell"
                raise context.refusal(call, f"{message}; run the pass on the whole module")
            to_share[function] = call
    shared = {_share(context, function, call) for function, call in to_share.items()}
    if shared:
        context.commit()
    return shared


def _is_mutable_borrow(analysis: Analysis, function: Op, result: ResultSummary) -> bool:
    def is_constant(symbol: str) -> bool:
        target = analysis.calls.symbols.lookup(function, symbol)
        return target is not None and target.attr("constant") is not None

    borrowed = (symbol for kind, symbol in result.others if kind in BORROWED)
    return bool(result.arguments) or not all(map(is_constant, borrowed))


class _Writes:
    """Where each function last writes each allocation."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._known: dict[Op, tuple[dict[Op, int], dict[Hashable, int]]] = {}

    def follow(self, call: Op, also: frozenset[Hashable] = frozenset()) -> bool:
        """Whether a result of the call, or what it may be a name for, can be written after the call."""
        function = self._analysis.calls.function_of(call)
        if function is None:
            return False
        origins = self._analysis.origins(function)
        position, last_write = self._known.get(function) or self._known.setdefault(
            function, self._index(function)
        )
        keys = also.union(*map(origins.keys, call.results))
        earliest = -1 if self._may_repeat(call, function) else position[call]
        return any(last_write.get(key, -1) > earliest for key in keys)

    def _may_repeat(self, call: Op, function: Op) -> bool:
        op = call
        while op is not function:
            region = op.block.region
            op = region.op
            flow = self._analysis.contracts.effects(op).contract.regions
            if (flow and flow.kind not in ("choice", "once")) or has_cycle(reverse_postorder(region)):
                return True
        return False

    def _index(self, function: Op) -> tuple[dict[Op, int], dict[Hashable, int]]:
        analysis = self._analysis
        origins = analysis.origins(function)
        ops = _in_order_of_execution(function)
        last: dict[Hashable, int] = {}
        for position, op in enumerate(ops):
            effects = analysis.contracts.effects(op)
            last.update({key: position for i in effects.writes for key in origins.keys(op.operands[i])})
            if effects.role is Role.CALL:
                last[OUTSIDE] = position
        # What leaves the function's sight may be written by others.
        leaving = [value for _, value in origins.flow.captured] + list(origins.flow.handles)
        if function in analysis.calls.calls_of:
            leaving += [value for op in origins.flow.returns for value in op.operands]
        last.update({key: len(ops) for value in leaving for key in origins.keys(value)})
        return {op: position for position, op in enumerate(ops)}, last


def _in_order_of_execution(parent: Op) -> list[Op]:
    blocks = (block for region in parent.regions for block in reverse_postorder(region))
    return [inner for block in blocks for op in block.ops for inner in (op, *_in_order_of_execution(op))]


def _refuse_indirect_calls(context: PassContext, writes: _Writes, mended: list[Op]) -> None:
    calls = context.analysis.calls
    taken = {tuple(result_types(f)): f for f in mended if f in calls.referenced}
    for function in context.functions if taken else ():
        origins = context.analysis.origins(function)
        for call in calls.calls_in[function]:
            target = taken.get(tuple(result.type for result in call.results))
            may_be = frozenset([OUTSIDE]).union(*map(origins.keys, call.operands))
            if target and call.attr("callee") is None and writes.follow(call, may_be):
                message = (
                    f"'{call.name}' may call @{target.symbol}, which must return a copy of a buffer that it "
                    "does not own, and a later write would tell the copy from the original"
                )
                raise context.refusal(call, message, (calls.referenced[target], "its address is taken here"))


def _share(context: PassContext, function: Op, witness: Op) -> Op:
    calls = context.analysis.calls
    table, name = calls.symbols.table(function.block.region.op), f"{function.symbol}_shared"
    while name in table:
        name += "_"
    sentence = (
        "Callers such as {call} could tell a copy from what {function} really returns, so they call "
        "@{name}, which never clones. {function} keeps the ABI for callers outside."
    )
    step = context.step("share-body", function, sentence, call=witness, function=function, name=name)
    build = context.before(function, step)
    signature = f"function_type = {function.attr('function_type')}"
    table[name] = twin = build.op(
        function.name, (), f'{signature}, sym_name = {quote(name)}, sym_visibility = "private"'
    )
    twin.regions, function.regions = function.regions, ()
    twin.regions[0].op = twin
    entry = function.add_region().add_block()
    arguments = [entry.add_argument(arg.type, f"?{stem(arg)}") for arg in twin.regions[0].blocks[0].args]
    wrapper = context.builder(step, entry.ops, entry)
    reference = attributes.symbol_reference(name)
    inner_call = wrapper.op("func.call", arguments, f"callee = {reference}")
    wrapper.op("func.return", [inner_call.add_result(type_, "?result") for type_ in result_types(function)])
    for call in calls.calls_of[function]:
        call.set_attr("callee", reference)
    return twin
