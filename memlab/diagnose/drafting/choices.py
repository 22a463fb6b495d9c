"""The facts that could hold of an op, going by its operands, results, regions and place."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memlab.ir import Op, Type, Value

# The name of a type only decides which questions are asked.
_LIKE_A_TOKEN = re.compile(r"(?i)![^<]*(event|timepoint|fence|semaphore|future|barrier|request)")
_LIKE_A_STREAM = re.compile(r"(?i)![^<.]*\.[^<]*(stream|queue)")
_SIZES = ("a number", '"shape"', '"operand N"', '"attribute NAME"')


class Choice(NamedTuple):
    """A fact to choose. `among` are the positions, or the values, that it could take for this op."""

    fact: str
    among: Sequence[int | str] = ()


# What each fact asks, in the order of an entry.
QUESTIONS = {
    "role": "its part in control flow",
    "regions": "how its regions run",
    "reads": "the operands that it reads",
    "writes": "the operands that it writes",
    "frees": "the operands that it frees",
    "captures": "the operands that stay reachable after it",
    "lingers": "the operands that it goes on using until a later op",
    "fresh": "the results that are new allocations",
    "allocator": 'of fresh and frees; "heap" if deleted',
    "bytes": "the size of a fresh result that is no memref; unknown if deleted",
    "views": "{ result = operand } of the same allocation",
    "aliases": "{ result = [operands] }, if it is any one of them",
    "handles": "the results that are no buffers but refer to the operands",
    "signals": "the results that are tokens, until whose wait its uses are pending",
    "after": "the tokens whose work ends before its own begins",
    "awaits": "the tokens that it blocks the host for",
    "stream": "the operand that is the stream it runs on",
}


def choices_for(op: Op, is_call: bool) -> Iterator[Choice]:
    """With `is_call`, those of the function that the op calls."""
    taken, given = _that_may_be_buffers(op.operands), _that_may_be_buffers(op.results)
    handles = [i for i, v in enumerate(op.results) if _may_be_handle(v.type)]
    tokens, signals = _tokens(op.operands), _tokens(op.results)
    roles = [] if is_call else _roles(op)
    only_steers = bool(op.successors or (roles and op.regions))
    candidates: dict[str, Sequence[int | str]] = {
        "role": roles,
        "regions": _region_kinds(op),
        **dict.fromkeys(("reads", "writes", "frees", "captures", "lingers"), () if only_steers else taken),
        "fresh": given,
        "allocator": ['"stack"', '"gpu"', '"global"', "your own"]
        if (taken or given) and not only_steers
        else [],
        "bytes": _SIZES if any(not op.results[i].type.is_memref for i in given) else [],
        "views": given if taken else [],
        "aliases": given if len(taken) > 1 else [],
        "handles": handles if op.operands else [],
        "signals": signals,
        "after": tokens if signals else [],
        "awaits": tokens,
        "stream": [i for i, v in enumerate(op.operands) if _LIKE_A_STREAM.match(str(v.type))],
    }
    found = [Choice(fact, among) for fact, among in candidates.items() if among]
    yield from found or [Choice("reads", ["[] if it touches no memory that memlab follows"])]


def _that_may_be_buffers(values: Sequence[Value]) -> list[int]:
    """A value of any dialect's type may be a resource."""
    types = (value.type for value in values)
    return [i for i, t in enumerate(types) if t.is_buffer or (t.is_of_a_dialect and not t.stands_for_work)]


def _tokens(values: Sequence[Value]) -> list[int]:
    return [i for i, v in enumerate(values) if v.type.stands_for_work or _LIKE_A_TOKEN.match(str(v.type))]


def _may_be_handle(type_: Type) -> bool:
    is_opaque = type_.is_of_a_dialect and not (type_.is_buffer or type_.stands_for_work)
    return is_opaque or type_.is_tensor or type_.integer_bits == 64


def _roles(op: Op) -> list[str]:
    if op.successors:
        return ['"branch"']
    if op.regions:
        has_values = bool(op.operands or op.results)
        return ['"function"', '"module"'] if op.symbol and len(op.regions) == 1 and not has_values else []
    if op.attr("callee"):
        return ['"call"']
    is_last = op.parent and op.parent.parent and op is op.block.ops[-1] and not op.results
    return ['"yield"', '"return"'] if is_last else []


def _region_kinds(op: Op) -> list[str]:
    loops = {1: ['"once"', '{ kind = "loop", ... }'], 2: ['{ kind = "while", ... }']}
    return ['"body"', '"choice"', *loops.get(len(op.regions), [])] if op.regions else []
