"""The followed form of a module, on which the engines work: all that refers to an allocation is a buffer."""

from __future__ import annotations

from memlab.ir import Module, Op, Value
from memlab.ir.copying import copy_module
from memlab.ir.types import POINTER_FAMILIES
from memlab.semantics.resources import sparse
from memlab.semantics.resources.contracts import ResourceContracts
from memlab.semantics.resources.sparse_form import follow_sparse_tensors
from memlab.semantics.resources.types import make_buffers, resource_values, resources_for_passes, values_of
from memlab.semantics.table import Contracts


def follow(module: Module, contracts: Contracts) -> tuple[Module, Contracts, dict[int, Value]]:
    """A copy under the same ids, its contracts, and by id the buffers that stand for the values it lacks.

    It is the module itself if memrefs are all that there is to follow.
    """
    ops = module.walk()
    has_pointers = any(op.name.startswith("llvm.") or _declares_the_sparse_runtime(op) for op in ops)
    has_sparse = any(value.type.is_sparse for op in ops for value in op.defined_values)
    if not (has_pointers or has_sparse or resource_values(module, contracts)):
        return module, contracts, {}
    copy = copy_module(module)
    make_buffers([v for v in resource_values(copy, contracts) if not (has_pointers and v.type.is_raw)])
    if has_pointers:
        make_buffers([value for value in values_of(copy, POINTER_FAMILIES) if value.type.is_memref])
    if has_sparse:
        follow_sparse_tensors(copy.walk(), contracts)
    if not has_pointers:
        return copy, ResourceContracts(contracts.declared, contracts.places), {}
    from memlab.semantics.pointers.following import follow_pointers

    return copy, *follow_pointers(copy, contracts)


def with_declared_resources(module: Module, contracts: Contracts) -> tuple[Module, Contracts]:
    """The module as passes see it, with its contracts. It is a copy only if that differs."""
    if resources_for_passes(module, contracts):
        make_buffers(resources_for_passes(module := copy_module(module), contracts))
    elif not (
        contracts.declared and any(v.type.is_resource for op in module.walk() for v in op.defined_values)
    ):
        return module, contracts
    return module, ResourceContracts(contracts.declared, contracts.places)


def _declares_the_sparse_runtime(op: Op) -> bool:
    return op.name == "func.func" and sparse.is_runtime_function(op.symbol)
