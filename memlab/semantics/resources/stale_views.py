"""An insertion may move a sparse tensor's storage, so that the views taken of it before then dangle."""

from __future__ import annotations

from memlab.ir import Op, Value
from memlab.ir.graphs import reachable
from memlab.semantics.flow import block_channels, region_channels
from memlab.semantics.resources import sparse
from memlab.semantics.table import Contracts


def insertions_after_views(root: Op, contracts: Contracts) -> dict[Op, Op]:
    """Each insertion into a tensor that its function has viewed further up, with that view."""
    sources: dict[Value, list[Value]] = {}
    ops = root.walk()
    for op in ops:
        channels = [c for region in op.regions if region.blocks for c in block_channels(region).values()]
        for channel in [*channels, *(region_channels(op, contracts) if op.regions else ())]:
            for receiver, sender in ((r, s) for r in channel.receivers for s in channel.senders):
                for received, sent in zip(receiver.values, sender.values):
                    sources.setdefault(received, []).append(sent)
        effects = contracts.effects(op)
        for result, among in (*effects.aliases, *((result, (i,)) for result, i in effects.views)):
            sources[op.results[result]] = [op.operands[i] for i in among]
    views: dict[Value, Op] = {}
    found = {}
    for op in ops:
        if sparse.shows_storage(op):
            views.setdefault(op.operands[0], op)
        elif views and sparse.inserts(op):
            tensor = op.operands[contracts.effects(op).writes[0]]
            names = reachable([tensor], lambda value: sources.get(value, ()))
            if view := next((views[name] for name in names if name in views), None):
                found[op] = view
    return found
