"""Buffers that are stored in memory, where no value keeps them alive.

One is kept to the end of its region if the memory that holds it cannot be reached after that.
Any other is refused.
"""

from __future__ import annotations

from collections.abc import Hashable

from memlab.analysis import Origins
from memlab.ir import INDEX, Op, Value
from memlab.passes.deallocation.ownership.actions import Plan
from memlab.passes.deallocation.ownership.scope import Scope
from memlab.semantics import Role


def pin_stored_buffers(scope: Scope, origins: Origins, plan: Plan) -> dict[Value, None]:
    """Return the buffers that must live to the end of their region, and refuse any that escapes it."""
    flow, allocator = origins.flow, plan.allocator
    pinned: dict[Value, None] = {}
    returned = {key for op in flow.returns for value in op.operands for key in origins.keys(value)}
    for op, stored in flow.captured:
        for origin in flow.origins(stored):
            buffer = origin.value
            if origin.kind != allocator or buffer.op is None or not scope.may_manage(buffer.op):
                continue
            problem = _how_it_escapes(scope, origins, op, buffer, returned)
            if problem is None:
                pinned[buffer] = None
            elif scope.input_has_frees and stored.type is INDEX:  # as for MLIR's @dealloc_helper
                plan.doubtful_addresses[op] = None
            else:
                advice = "to free it yourself, mark this op {bufferization.manual_deallocation}"
                raise scope.context.refusal(op, f"{buffer!r} escapes: {problem}", (buffer, advice))
    for op, value in flow.lingering:
        for buffer in (origin.value for origin in flow.origins(value) if origin.kind == allocator):
            if buffer.block.successors and not buffer.block.is_entry and scope.may_manage(buffer.op or op):
                raise scope.context.refusal(op, f"'{op.name}' goes on using {buffer!r} beyond its block")
            pinned[buffer] = None
    return pinned


def _how_it_escapes(
    scope: Scope, origins: Origins, op: Op, buffer: Value, returned: set[Hashable]
) -> str | None:
    """Say how a buffer that `op` stores may be reached after its region ends, if it may."""
    effects = scope.context.contracts.effects(op)
    if effects.role is Role.CALL or not effects.writes:
        return f"'{op.name}' keeps a reference to it"
    container = op.operands[effects.writes[0]]
    keys = origins.keys(container)
    if origins.outside_origins(container) or keys & returned or keys & origins.escaped_keys:
        return f"it is stored in {container!r}, which outlives the function"
    if mover := next((o for o, value in origins.flow.emptied if origins.keys(value) & keys), None):
        return f"it is stored in {container!r}, whose contents '{mover.name}' may copy elsewhere"
    if not _dies_with_container(origins, buffer, container):
        return f"it is stored in {container!r}, which outlives the block that allocates it"
    return None


def _dies_with_container(origins: Origins, buffer: Value, container: Value) -> bool:
    block, flow = buffer.block, origins.flow
    if block.successors and not block.is_entry:
        return False
    if block.region.op is flow.function:
        return True
    names = (name for origin in flow.origins(container) for name in flow.resolve(origin.value))
    return all(block.region.encloses(name.block.region) for name in names)
