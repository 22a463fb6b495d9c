"""A view of a memref can own it, since its base can be freed. No op leads from a view back to a resource."""

from __future__ import annotations

from memlab.ir import Op, Value
from memlab.passes.deallocation.ownership.actions import Send
from memlab.passes.deallocation.ownership.scope import Scope
from memlab.passes.framework.flags import FALSE, settled
from memlab.semantics.resources.contracts import ResourceContracts


class ResourceViews:
    """For each function, the values that may be a view to or from a resource, each with such a view."""

    def __init__(self, scope: Scope) -> None:
        self._context = scope.context
        self._views: dict[Op, dict[Value, Value]] = {}
        analysis, contracts = scope.analysis, scope.context.contracts
        returned: dict[Op | None, Value] = {}
        for function in analysis.calls.callees_first if isinstance(contracts, ResourceContracts) else ():
            flow = analysis.flow(function)
            found = self._views[function] = {}
            for source, target, kind, op in flow.edges:
                is_view = kind == "view" and not contracts.effects(op).contract.overwrites
                view = target if is_view else returned.get(analysis.calls.callee.get(op))
                if view and target not in found and (source.type.is_resource or target.type.is_resource):
                    found.update(dict.fromkeys(flow.resolve(target), view))
            returned.update((function, found[v]) for op in flow.returns for v in op.operands if v in found)

    def refuse_owners(self, function: Op, send: Send) -> None:
        views = self._views.get(function, {})
        for value, flag in zip(send.sender.values, send.flags) if views else ():
            if value in views and value.type.is_buffer and settled(flag) is not FALSE:
                message = f"{value!r} may be a view that outlives its resource, and cannot be freed instead"
                note = (views[value], "the view is made here; pass the resource itself on, and view it later")
                raise self._context.refusal(send.sender.op, message, note)
