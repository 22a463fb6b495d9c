"""Rewrites a program on memrefs into a made-up dialect, whose buffers are resources by CONTRACTS alone.

The two programs allocate, use and free alike, so each is an oracle for the other.
"""

from __future__ import annotations

import re

import memlab
from memlab.ir import Type
from memlab.ir.copying import copy_module

CONTRACTS = """
version = 2
[ops]
"res.alloc" = {{ fresh = 0, allocator = "{allocator}", bytes = "shape" }}
"res.alloca" = {{ fresh = 0, allocator = "stack", bytes = "shape" }}
"res.get_global" = {{ fresh = 0, allocator = "global" }}
"res.clone" = {{ reads = 0, fresh = 0, allocator = "{allocator}", bytes = "shape" }}
"res.dealloc" = {{ frees = 0, allocator = "{allocator}" }}
"res.view" = {{ views = {{ 0 = 0 }} }}
"res.use" = {{ reads = "all", writes = "all" }}
"""
_MEMREF = re.compile(r"memref<([^<>,]*)(?:, strided<[^<>]*>)?>")
_REWRITTEN = ("memref", "linalg", "vector", "bufferization", "affine")


def with_resources(program: memlab.Program, allocator: str = "pool") -> memlab.Program | None:
    """None if the program compares addresses, which a resource lacks."""
    module = copy_module(program.module)
    for op in module.walk():
        effects = program.contracts.effects(op)
        if effects.handles:
            return None
        is_control = op.name in ("affine.for", "affine.if", "affine.yield")
        if effects.touches_buffers and op.dialect in _REWRITTEN and not is_control:
            own = op.name.partition(".")[2] if effects.fresh or effects.frees else "use"
            op.become("res.view" if effects.views else f"res.{own}")
            op.regions = []
        if signature := op.name == "func.func" and op.attr("function_type"):
            op.set_attr("function_type", _renamed(signature))
    for value in (value for op in module.walk() for value in op.defined_values):
        value.type = Type(_renamed(value.type.text))
    contracts = memlab.Contracts.from_toml(CONTRACTS.format(allocator=allocator))
    return memlab.load(str(program.with_module(module)), contracts=contracts)


def _renamed(text: str) -> str:
    return _MEMREF.sub(r"!res.buffer<\1>", text)
