"""The function-boundary ABI: a function returns only buffers that it owns."""

from __future__ import annotations

from memlab.analysis.summaries import BORROWED
from memlab.ir import Op, Value
from memlab.passes.deallocation.ownership.actions import Action, MakeOwned, Note, Plan, Site
from memlab.passes.deallocation.ownership.scope import Scope
from memlab.passes.deallocation.ownership.transfer import compare
from memlab.passes.framework.builder import Builder
from memlab.passes.framework.flags import FALSE, TRUE, Flag, any_of
from memlab.semantics import HEAP
from memlab.semantics.geometry import Size


def plan_returns(scope: Scope, plan: Plan, policy: str, verify: bool) -> None:
    if plan.allocator != HEAP or (plan.function in scope.dynamic and plan.function not in scope.enforced):
        return
    origins = scope.analysis.origins(plan.function)
    kinds_at: dict[int, set[str]] = {}
    for op, (flags, peers) in plan.returned.items():
        actions = plan.actions[op.block]
        for i, value in enumerate(op.operands):
            if not value.type.is_buffer:
                continue
            kinds = {origin.kind for origin in origins.flow.origins(value)}
            kinds_at.setdefault(i, set()).update(HEAP if kind in BORROWED else kind for kind in kinds)
            if len(kinds_at[i]) > 1:
                found = " or ".join(sorted(kinds_at[i]))
                message = f"{value!r} may be {found} memory, so no caller knows how to free it"
                if value.type.is_resource and kinds & BORROWED:
                    message = _no_copy_of(value)
                raise scope.context.refusal(op, message)
            if flags[i] is TRUE or not kinds & BORROWED or plan.function not in scope.enforced:
                sentence = "{buffer} is returned, and the caller takes over the duty to free it."
                actions.append(Note("return-owned", op, sentence, {"buffer": value}))
                continue
            # One new buffer may be returned twice; only one of the two positions has its flag.
            owned = [flags[i]]
            for peer in dict.fromkeys(peers[i]):
                owned.append(_owned_through(op, op.operands[peer], flags[peer], value, actions, scope, plan))
            if policy == "clone" and not _can_copy(value):
                message = f"{value!r} must be copied, but no new buffer has the layout of {value.type}"
                if value.type.is_resource:
                    message = _no_copy_of(value)
                raise scope.context.refusal(op, message)
            if any_of(owned) is not TRUE and (policy == "clone" or verify):
                actions.append(MakeOwned(op, i, any_of(owned), policy == "clone"))


def _no_copy_of(resource: Value) -> str:
    return (
        f"the caller will free this result, which may be borrowed, and no op copies a {resource.type}; "
        "return only new resources, or make the function private and call it from this module"
    )


def _owned_through(
    op: Op, peer: Value, flag: Flag, value: Value, actions: list[Action], scope: Scope, plan: Plan
) -> Flag:
    origins = scope.analysis.origins(plan.function)
    if flag is FALSE or origins.root(peer) is origins.root(value):
        return flag
    action, same = compare(Site(op), origins.root(peer), flag, [origins.root(value)])
    actions.append(action)
    return same


def _can_copy(buffer: Value) -> bool:
    if not buffer.type.is_memref:
        return False
    about = buffer.type.shaped
    if about.strided:
        return all(stride is None or stride >= 0 for stride in about.strided[0])
    return ")[" not in about.layout  # the symbols of a layout map cannot be read back


def emit_copy(build: Builder, buffer: Value) -> Value:
    """A new buffer of the same type and contents.

    MLIR cannot lower a clone with a static stride or offset, so such a copy is cut from a flat buffer.
    """
    about = buffer.type.shaped
    if not about.layout:
        return build.value("bufferization.clone", [buffer], buffer.type, wish="clone")
    sizes = build.sizes(buffer)
    if about.strided is None:
        copy = build.allocate(buffer.type, sizes, "clone")
    else:
        static_strides, static_offset = about.strided
        # Axes with a free stride go outside all those whose stride is fixed.
        fixed = [(size, stride) for size, stride in zip(sizes, static_strides) if stride is not None]
        extent = build.extent([size for size, _ in fixed], [stride for _, stride in fixed])
        strides: list[Size] = []
        for size, stride in zip(reversed(sizes), reversed(static_strides)):
            strides.insert(0, extent if stride is None else stride)
            extent = build.multiply(extent, size) if stride is None else extent
        total = build.add(extent, static_offset or 0)
        flat_type = about._replace(shape=(total if isinstance(total, int) else None,), layout="").type
        flat = build.allocate(flat_type, [total], "clone")
        offset = build.index(0) if static_offset is None else static_offset
        dynamic_strides = [
            build.index(s) if known is None else s for s, known in zip(strides, static_strides)
        ]
        copy = build.view(
            "memref.reinterpret_cast", flat, buffer.type, [offset], sizes, dynamic_strides, wish="copy"
        )
    build.op("memref.copy", [buffer, copy])
    return copy
