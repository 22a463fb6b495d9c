"""No op leads from a view back to a resource, so the resource travels with a view that owns it.

Before:
    %r = scf.if %c { scf.yield %view_of_a } else { scf.yield %view_of_b }
After:
    %r, %r_resource = scf.if %c { scf.yield %view_of_a, %a } else { scf.yield %view_of_b, %b }
"""

from __future__ import annotations

from collections.abc import Iterator

from memlab.analysis.flow import reach
from memlab.errors import Refusal
from memlab.ir import I1, Op, Type, Value
from memlab.passes.deallocation.companions import Companions, Routes
from memlab.passes.deallocation.ownership.actions import Send
from memlab.passes.framework.builder import Builder
from memlab.passes.framework.flags import FALSE, TRUE, Flag, flag_of, settled
from memlab.semantics.resources.contracts import ResourceContracts


class _Resources(Companions):
    word = "resource"
    sentence = "{value} may be a view, which cannot be freed, so its resource travels with it."

    def make(self, build: Builder, buffer: Value) -> Value:
        """What stands for a buffer of another type is never freed."""
        if buffer in self.accompanied:
            raise self.refusal(buffer)
        return buffer if buffer.type is self.type else build.value("ub.poison", [], self.type, wish="none")

    def refusal(self, buffer: Value) -> Refusal:
        return _refusal(self.routes, buffer, buffer, "no select, branch or call tells which")


class _HasType(_Resources):
    word = "kind"
    sentence = "{value} may be a view of resources of several types, so an i1 says of which."

    def __init__(self, routes: Routes, wanted: Type, views: set[Value]) -> None:
        super().__init__(routes, I1, views)
        self._wanted = wanted

    def make(self, build: Builder, buffer: Value) -> Value:
        return build.constant(buffer.type is self._wanted, I1)


def _refusal(routes: Routes, place: Op | Value, view: Value, why: str) -> Refusal:
    message = f"{view!r} may be a view that outlives its resource, and {why}"
    return routes.context.refusal(place, f"{message}; pass the resource itself on, and view it later")


class ResourceViews:
    """The values that may be a view to or from a resource."""

    def __init__(self, routes: Routes) -> None:
        self._routes, self._analysis = routes, routes.analysis
        self._resources: dict[Type, tuple[_Resources, _HasType]] = {}
        self._views: set[Value] = set()
        if isinstance(routes.context.contracts, ResourceContracts):
            while not self._views.issuperset(starts := list(self._starts())):
                self._views = routes.downstream(starts)

    def __contains__(self, value: Value) -> bool:
        return value in self._views

    def _starts(self) -> Iterator[Value]:
        """The results of views, and of the calls that are known by now to return one."""
        analysis, effects = self._analysis, self._routes.context.contracts.effects
        for function in analysis.calls.ops:
            for source, target, kind, op in analysis.flow(function).edges:
                is_view = kind == "view" and not effects(op).contract.overwrites
                if is_view and (source.type.is_resource or target.type.is_resource):
                    yield target
        for call in analysis.calls.callee:
            yield from (r for r in call.results if not self._views.isdisjoint(self._returned_as(r)))

    def _returned_as(self, result: Value) -> list[Value]:
        callee = self._analysis.calls.callee.get(result.op) if result.op else None
        return [end.operands[result.index] for end in self._analysis.flow(callee).returns] if callee else []

    def resources(self, build: Builder, owner: Value, allocator: str) -> Iterator[tuple[Value, Flag]]:
        """What to free in place of an owner, and when: one value for each type that it may be a view of."""
        if owner not in self._views:
            yield owner, TRUE
            return

        def earlier(value: Value) -> list[Value]:
            origins = self._analysis.flow(self._analysis.function_of(value)).origins(value)
            made = [origin.value for origin in origins if origin.kind == allocator]
            return [*made, *(self._returned_as(value) if value in self._views else ())]

        sources = (value for value in reach([owner], earlier) if value not in self._views)
        types = {value.type: None for value in sources if value in earlier(value)}
        for type_ in types:
            given = self._routes, type_, self._views
            resource, has_type = self._resources.setdefault(type_, (_Resources(*given), _HasType(*given)))
            yield resource.of(build, owner), flag_of(has_type.of(build, owner)) if len(types) > 1 else TRUE

    def refuse_returning(self, function: Op, send: Send) -> None:
        if self._routes.may_change(function) and function in self._analysis.calls.calls_of:
            return
        for value, flag in zip(send.sender.values, send.flags):
            if value in self._views and value.type.is_buffer and settled(flag) is not FALSE:
                raise _refusal(self._routes, send.sender.op, value, "the caller cannot free it instead")
