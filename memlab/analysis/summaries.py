"""What a function's callers must know about the buffers that it returns, stores and frees."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from memlab.analysis.flow import (
    ARGUMENT,
    MANUALLY_FREED,
    MEMORY,
    UNKNOWN,
    Flow,
    FunctionSummary,
    ResultSummary,
    reach,
)
from memlab.analysis.handles import is_pointer
from memlab.analysis.origins import Origins
from memlab.ir import Op, Value
from memlab.semantics import GLOBAL, HEAP, STACK

NOTHING_YET = FunctionSummary({})
# The kinds of origin that a function never owns.
BORROWED = frozenset((ARGUMENT, GLOBAL, STACK, MEMORY, UNKNOWN, MANUALLY_FREED))


def summarize(origins: Origins) -> FunctionSummary:
    flow = origins.flow
    arguments = flow.function.regions[0].blocks[0].args
    argument_number: dict[Value, int] = {arg: i for i, arg in enumerate(arguments)}

    def arguments_among(uses: list[tuple[Op, Value]]) -> frozenset[int]:
        reached = flow.resolve_all_reverse(value for _, value in uses)
        return frozenset(argument_number[value] for value in reached if value in argument_number)

    results: dict[int, ResultSummary] = {}
    holders: dict[tuple[Op, Hashable], list[int]] = {}
    for i in range(len(flow.returns[0].operands) if flow.returns else 0):
        returned = [(op, op.operands[i]) for op in flow.returns if i < len(op.operands)]
        if not any(value.type.is_buffer or value in flow.handles for _, value in returned):
            continue
        earlier: set[int] = set()
        for op, value in returned:
            for key in origins.local_keys(value):
                earlier.update(holders.setdefault((op, key), []))
                holders[op, key].append(i)
        reached = flow.resolve_all_reverse(value for _, value in returned)
        entries = [origin for value in reached for origin in flow.entries.get(value, ())]
        is_buffer = returned[0][1].type.is_buffer
        results[i] = ResultSummary(
            frozenset(argument_number[o.value] for o in entries if o.kind == ARGUMENT),
            frozenset((o.kind, o.symbol) for o in entries if o.kind != ARGUMENT and is_buffer),
            frozenset(earlier),
            bool(flow.shifting) and any(value in origins.shifted for _, value in returned),
            is_buffer,
        )
    stores_loaded = any(
        o.kind == MEMORY for _, value in flow.captured for o in origins.outside_origins(value)
    )
    tokens = [(flow.function, handle) for handle in flow.handles if handle.type.stands_for_work]
    takes_pointers = any(is_pointer(arg.type) for arg in arguments)
    return FunctionSummary(
        results,
        arguments_among(flow.captured),
        arguments_among(flow.freed),
        moves_contents=stores_loaded or bool(flow.emptied),
        stores_pointers=takes_pointers and _stores_an_argument(flow, arguments),
        defers=arguments_among([*flow.lingering, *flow.deferred, *tokens]),
    )


def _stores_an_argument(flow: Flow, arguments: Sequence[Value]) -> bool:
    """Whether a number that is stored, here or by a callee, may be computed from an argument."""

    given = dict.fromkeys(arguments)

    def inputs(value: Value) -> Iterable[Value]:
        op = value.op
        if op is None or op.regions:  # a merge, which may be anything
            return () if value in given else given
        return (operand for operand in op.operands if is_pointer(operand.type) and not flow.is_access(op))

    storing = (op for op in flow.ops if op.operands and flow.may_store_pointers(op))
    stored = (value for op in storing for value in (op.operands if flow.is_call(op) else op.operands[:1]))
    return any(is_pointer(v.type) and v in given for v in reach(stored, inputs))


def of_indirect_call(targets: Sequence[FunctionSummary]) -> FunctionSummary:
    """Return the join of the summaries of the functions that an indirect call may reach."""
    handles: dict[int, ResultSummary] = {}
    for i, result in (item for target in targets for item in target.results.items() if not item[1].is_buffer):
        handles[i] = result._replace(arguments=result.arguments | handles.get(i, result).arguments)
    return FunctionSummary(
        handles,
        frozenset().union(*(target.captures for target in targets)),
        frozenset().union(*(target.frees for target in targets)),
        any(target.moves_contents for target in targets),
        any(target.stores_pointers for target in targets),
        is_partial=True,
        defers=frozenset().union(*(target.defers for target in targets)),
    )


def after_cloning(summary: FunctionSummary) -> FunctionSummary:
    """The summary of the function once it returns a copy of each buffer that it does not own."""

    def owned(result: ResultSummary) -> ResultSummary:
        kinds = frozenset((HEAP if kind in BORROWED else kind, "") for kind in result.kinds)
        return result._replace(arguments=frozenset(), others=kinds) if result.is_buffer else result

    return summary._replace(results={i: owned(result) for i, result in summary.results.items()})
