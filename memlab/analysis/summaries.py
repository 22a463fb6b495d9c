"""What a function's callers must know about the buffers that it returns, stores and frees."""

from __future__ import annotations

from collections.abc import Hashable

from memlab.analysis.flow import ARGUMENT, ResultSummary, Summary
from memlab.analysis.origins import Origins
from memlab.ir import Op, Value

NOTHING_YET = Summary({})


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
        )
    return Summary(results, arguments_among(flow.captured), arguments_among(flow.freed))
