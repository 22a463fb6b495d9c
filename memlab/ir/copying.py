"""Copying IR with its identities."""

from __future__ import annotations

from memlab.ir.memory import collector_paused
from memlab.ir.nodes import Argument, Block, Module, Op, Region, Value


def copy_module(module: Module) -> Module:
    """An independent copy in which every op, block and value has the id of its original."""
    values: dict[Value, Value] = {}
    ops: list[Op] = []
    with collector_paused():
        root = _copy_op(module.root, values, {}, ops)
        # Operands come last, because a use may stand above its definition.
        for op in ops:
            op.operands = [values[operand] for operand in op.operands]
    return Module(root, module.source, module.resources)


def _copy_op(old: Op, values: dict[Value, Value], blocks: dict[Block, Block], ops: list[Op]) -> Op:
    op = Op(old.name, old.operands, old.properties)
    op.id, op.attributes, op.generated = old.id, old.attributes, old.generated
    op.line, op.column, op.location, op.effects_cache = old.line, old.column, old.location, old.effects_cache
    op.long_dictionaries = old.long_dictionaries
    for result in old.results:
        value = values[result] = Value(result.type, op, result.name)
        value.id = result.id
        op.results.append(value)
    if old.successors:
        op.successors = [blocks[successor] for successor in old.successors]
    ops.append(op)
    if old.regions:
        op.regions = [_copy_region(region, op, values, ops) for region in old.regions]
    return op


def _copy_region(old: Region, parent: Op, values: dict[Value, Value], ops: list[Op]) -> Region:
    region = Region(parent)
    blocks = {block: region.add_block(block.label) for block in old.blocks}
    for old_block, block in blocks.items():
        block.id = old_block.id
        for old_arg in old_block.args:
            arg = values[old_arg] = Argument(old_arg.type, block, old_arg.name)
            arg.id, arg.position, arg.location = old_arg.id, old_arg.position, old_arg.location
            block.args.append(arg)
        block.set_ops([_copy_op(op, values, blocks, ops) for op in old_block.ops])
    return region
