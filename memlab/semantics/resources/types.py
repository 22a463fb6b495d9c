"""Finds the types that a user's contracts make resources, and turns their values into buffers.

A contract speaks for a whole family: `!ttg.memdesc<64xf16>` makes every `!ttg.memdesc` a resource.
"""

from __future__ import annotations

from collections.abc import Container, Iterator
from contextlib import contextmanager

from memlab.ir import Module, Type, Value
from memlab.semantics.fitting import resource_families
from memlab.semantics.resources.contracts import ResourceContracts
from memlab.semantics.table import Contracts


def resource_values(module: Module, contracts: Contracts) -> list[Value]:
    """The values of those types and the memrefs that hold them, unless they have their twin types already."""
    return values_of(module, families) if (families := resource_families(module, contracts)) else []


def values_of(module: Module, families: Container[str]) -> list[Value]:
    values = (
        value for op in module.walk() for value in op.defined_values if value.type.written is value.type
    )
    return [value for value in values if held_type(value).family in families]


def held_type(value: Value) -> Type:
    return value.type.element if value.type.is_memref else value.type


def make_buffers(values: list[Value]) -> None:
    for value in values:
        value.type = value.type.as_resource


def resources_for_passes(module: Module, contracts: Contracts) -> list[Value]:
    """Pointers stay handles if an LLVM op has any, since only the followed form gives such ops a meaning."""
    values = resource_values(module, contracts)
    ops = (op for op in (module.walk() if values else ()) if op.dialect == "llvm")
    if any(value.type.is_raw for op in ops for value in (*op.operands, *op.defined_values)):
        return [value for value in values if not held_type(value).is_raw]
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
