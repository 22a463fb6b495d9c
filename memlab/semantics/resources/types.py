"""Finds the types that a user's contracts make resources, and turns their values into buffers.

A contract speaks for a whole family: `!ttg.memdesc<64xf16>` makes every `!ttg.memdesc` a resource.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from memlab.ir import Module, Symbols, Value
from memlab.semantics.fitting import resource_types
from memlab.semantics.resources.contracts import ResourceContracts
from memlab.semantics.table import Contracts


def resource_values(module: Module, contracts: Contracts) -> list[Value]:
    """The values of those types, unless they are buffers already."""
    if not contracts.declared:
        return []
    ops, symbols = module.walk(), Symbols()
    families = {
        type_.family
        for op in ops
        for key in contracts.declared_keys(op, symbols)
        for type_ in resource_types(key, contracts.declared[key], op)
    }
    values = (value for op in (ops if families else ()) for value in op.defined_values)
    return [value for value in values if value.type.family in families and not value.type.is_buffer]


def make_buffers(values: list[Value]) -> None:
    for value in values:
        value.type = value.type.as_resource


def resources_for_passes(module: Module, contracts: Contracts) -> list[Value]:
    """Pointers stay handles if an LLVM op has any, since only the followed form gives such ops a meaning."""
    values = resource_values(module, contracts)
    ops = (op for op in (module.walk() if values else ()) if op.dialect == "llvm")
    if any(value.type.is_raw for op in ops for value in (*op.operands, *op.defined_values)):
        return [value for value in values if not value.type.is_raw]
    return values


@contextmanager
def with_resources(module: Module, contracts: Contracts) -> Iterator[Contracts]:
    """Let a pass take the resources of its own module for buffers, by the table that this gives."""
    if not (values := resources_for_passes(module, contracts)):
        yield contracts
        return
    make_buffers(values)
    try:
        yield ResourceContracts(contracts.declared, contracts.places)
    finally:
        for op in module.walk():
            op.effects_cache = None
            for value in op.defined_values:
                value.type = value.type.written
