"""Where the address of a buffer may go once it is a plain integer."""

from __future__ import annotations

from collections.abc import Iterator

from memlab.ir import Op, Symbols, Value
from memlab.ir.graphs import reachable
from memlab.ir.symbols import has_body
from memlab.semantics.dialects import llvm
from memlab.semantics.model import Role
from memlab.semantics.table import Contracts

_LOADS_THROUGH_AN_ADDRESS = ("xegpu.load", "xegpu.load_nd")
_LOSSLESS = ("arith.index_cast", "arith.index_castui", "llvm.inttoptr", "llvm.ptrtoint")


def address_values(root: Op, contracts: Contracts, symbols: Symbols) -> set[Value]:
    """The values that are computed from a buffer's address, in its function or across direct calls."""
    ops = root.walk()
    sources = [op for op in ops if any(op.results[i].type.is_integer for i in contracts.effects(op).handles)]
    if not sources:
        return set()
    users: dict[Value, list[Op]] = {}
    calls: dict[Op, list[Op]] = {}
    for op in ops:
        for value in op.operands:
            users.setdefault(value, []).append(op)
        if callee := symbols.callee(op):
            calls.setdefault(callee, []).append(op)

    def receivers(op: Op) -> Iterator[Value]:
        # What such an op reads through the address is data, unless it is wide enough to be an address.
        is_load = op.name in _LOADS_THROUGH_AN_ADDRESS
        yield from (value for value in op.results if not is_load or value.type.element.bytes in (8, None))
        yield from (value for block in (*op.successors, *op.blocks) for value in block.args)
        if (callee := symbols.callee(op)) and has_body(callee):
            yield from callee.blocks[0].args
        if op.parent and op is op.block.ops[-1]:
            yield from (value for outer in (op.parent, *calls.get(op.parent, ())) for value in outer.results)

    def following(item: Op | Value) -> list[Op] | list[Value]:
        if isinstance(item, Value):
            return users.get(item, [])
        return [v for v in receivers(item) if v.type.integer_bits != 1 and not v.type.is_buffer]

    starts: list[Op | Value] = [*sources]
    return {item for item in reachable(starts, following) if isinstance(item, Value)}


def stands_for_a_buffer(value: Value, contracts: Contracts) -> bool:
    """Whether a value is certainly a buffer's whole address, or the tensor that has taken over its memory."""
    op = value.op
    while (
        op and op.name in _LOSSLESS and (op.results[0].type.is_raw or op.results[0].type.integer_bits == 64)
    ):
        op = op.operands[0].op
    if op is None:
        return False
    return op.name == "bufferization.to_tensor" or contracts.effects(op).role is Role.ADDRESS


def makes_a_pointer(op: Op) -> bool:
    """Whether an op turns an integer into a raw pointer."""
    return (
        len(op.operands) == 1
        and op.operands[0].type.integer_bits == 64
        and op.attr("callee") is None
        and op.name != "llvm.alloca"
        and not op.name.startswith(llvm.library_call(""))
        and llvm.constant_of(op.operands[0]) is None
        and any(result.type.is_raw for result in op.results)
    )
