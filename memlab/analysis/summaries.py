"""What a function's callers must know about the buffers that it returns, stores and frees."""

from __future__ import annotations

from collections.abc import Hashable

from memlab.analysis.flow import ARGUMENT, MANUALLY_FREED, MEMORY, UNKNOWN, ResultSummary, Summary
from memlab.analysis.origins import Origins
from memlab.contracts import GLOBAL, HEAP, STACK
from memlab.ir import Op, Value

NOTHING_YET = Summary({})
# The kinds of origin that a function never owns.
BORROWED = frozenset((ARGUMENT, GLOBAL, STACK, MEMORY, UNKNOWN, MANUALLY_FREED))


def summarize(origins: Origins) -> Summary:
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
    return Summary(results, arguments_among(flow.captured), arguments_among(flow.freed))


def after_cloning(summary: Summary) -> Summary:
    """The summary of the function once it returns a copy of each buffer that it does not own."""

    def owned(result: ResultSummary) -> ResultSummary:
        kinds = frozenset((HEAP if kind in BORROWED else kind, "") for kind in result.kinds)
        return result._replace(arguments=frozenset(), others=kinds) if result.is_buffer else result

    return summary._replace(results={i: owned(result) for i, result in summary.results.items()})
