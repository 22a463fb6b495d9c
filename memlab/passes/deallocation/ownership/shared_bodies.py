"""Keeps the ABI's clones from changing what a program computes.

A function that returns its argument must return a copy to outside callers. If a caller in the module could
tell the difference, the body moves to a private function that never clones, and the module calls that.

Before:
    func.func @id(%m) { return %m }
    %r = func.call @id(%a)
After:
    func.func private @id_shared(%m) { return %m }
    func.func @id(%m) { ... }  // calls @id_shared, and later clones the result
    %r = func.call @id_shared(%a)
"""

from __future__ import annotations

from collections.abc import Hashable

from memlab.analysis import Analysis
from memlab.analysis.flow import ResultSummary
from memlab.analysis.origins import OUTSIDE
from memlab.analysis.summaries import BORROWED
from memlab.ir import Op, Value, attributes
from memlab.ir.graphs import has_cycle, reverse_postorder
from memlab.ir.syntax import quote
from memlab.passes.framework.builder import stem
from memlab.passes.framework.context import PassContext
from memlab.passes.framework.signatures import result_types
from memlab.semantics import HEAP, STACK, Role


def share_bodies_where_clones_show(context: PassContext, enforced: set[Op], dynamic: set[Op]) -> dict[Op, Op]:
    """Split each function whose callers could tell a clone from the original. Map it to its private half."""
    analysis, calls = context.analysis, context.analysis.calls
    observers = _Observers(analysis)
    _refuse_indirect_calls(context, observers, enforced)
    to_share: dict[Op, Op] = {}
    for function in context.functions:
        if function in dynamic or function not in calls.calls_of:
            continue
        results = analysis.summaries[function].results.values()
        # Callers tell repeated results apart by their pointers, which a shifted view defeats.
        repeats_shifted = any(r.shifted for r in results) and any(r.earlier_results for r in results)
        is_mutable = any(_is_mutable_borrow(analysis, function, result) for result in results)
        clones = function in enforced
        calls_that_tell = (
            call
            for call in calls.calls_of[function]
            if repeats_shifted
            or (clones and (observers.is_viewed(call) or (is_mutable and observers.may_write_after(call))))
        )
        call = next(calls_that_tell, None)
        kinds = {kind for result in results for kind in result.kinds}
        if call is None or (STACK in kinds and kinds & BORROWED == {STACK}):  # no caller has a callee's stack
            continue
        if context.only or STACK in kinds:
            remedy = "run the pass on the whole module" if context.only else "it may also return its stack"
            message = f"@{function.symbol} must return a copy, which this caller could tell; {remedy}"
            raise context.refusal(call, message)
        to_share[function] = call
    shared = {function: _share(context, function, call) for function, call in to_share.items()}
    if shared:
        context.commit()
    return shared


def _is_mutable_borrow(analysis: Analysis, function: Op, result: ResultSummary) -> bool:
    def is_constant(symbol: str) -> bool:
        target = analysis.calls.symbols.lookup(function, symbol)
        return target is not None and target.attr("constant") is not None

    borrowed = (symbol for kind, symbol in result.others if kind in BORROWED)
    return bool(result.arguments) or not all(map(is_constant, borrowed))


class _Observers:
    """What a caller does with a result that could tell a copy from the original."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._viewed: dict[Op, set[Value]] = {}
        self._known: dict[Op, tuple[dict[Op, int], dict[Hashable, int]]] = {}

    def may_write_after(self, call: Op, also: frozenset[Hashable] = frozenset()) -> bool:
        """Whether a result of the call, or what it may be a name for, can be written after the call."""
        function = self._analysis.calls.function_of(call)
        if function is None:
            return False
        origins = self._analysis.origins(function)
        if function not in self._known:
            self._known[function] = self._index(function)
        position, last_write = self._known[function]
        keys = also.union(*map(origins.keys, call.results))
        earliest = -1 if self._may_repeat(call, function) else position[call]
        return any(last_write.get(key, -1) > earliest for key in keys)

    def is_viewed(self, call: Op) -> bool:
        """Whether the caller views a result. A view may rely on strides or memory that a copy lacks."""
        function = self._analysis.calls.function_of(call)
        if function is None:
            return False
        if function not in self._viewed:
            flow = self._analysis.flow(function)
            freed = {value for _, value in flow.freed}  # taking the base to free it tells nothing
            sources = (edge.source for edge in flow.edges if edge.kind == "view" and edge.target not in freed)
            self._viewed[function] = set(flow.resolve_all_reverse(sources))
        return not self._viewed[function].isdisjoint(call.results)

    def _may_repeat(self, call: Op, function: Op) -> bool:
        op = call
        while op is not function:
            region = op.block.region
            op = region.op
            is_loop = op is not function and not self._analysis.contracts.effects(op).runs_one_region
            if is_loop or has_cycle(reverse_postorder(region)):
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


def _refuse_indirect_calls(context: PassContext, observers: _Observers, enforced: set[Op]) -> None:
    analysis = context.analysis
    for call, targets in analysis.calls.targets.items():
        origins = analysis.origins(analysis.function_of(call.operands[0]))
        may_be = frozenset([OUTSIDE]).union(*map(origins.keys, call.operands))
        for target in targets:
            results = analysis.summaries[target].results.values()
            kinds = {kind for result in results if result.is_buffer for kind in result.kinds}
            if others := kinds - BORROWED - {HEAP}:
                problem = f"returns {min(others)} memory, where the ABI promises the heap"
            elif target in enforced and (
                observers.is_viewed(call) or observers.may_write_after(call, may_be)
            ):
                problem = "must return a copy of a buffer that it does not own, and this caller could tell"
            else:
                continue
            taken = (analysis.calls.referenced[target], "its address is taken here")
            raise context.refusal(call, f"'{call.name}' may call @{target.symbol}, which {problem}", taken)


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
    wrapper.op("func.return", [inner_call.add_result(type_, "?result") for type_ in result_types(twin)])
    for call in calls.calls_of[function]:
        call.set_attr("callee", reference)
    return twin
