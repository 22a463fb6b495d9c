"""The size of a buffer: from its type, its allocating op, or the `bytes` of that op's contract."""

from __future__ import annotations

import math
import re

from memlab.ir import Op, Value, attributes
from memlab.semantics.dialects import llvm
from memlab.semantics.model import Contract
from memlab.semantics.table import Contracts
from memlab.semantics.validation import SIZE_FORMS, is_size


def factors(contract: Contract, op: Op, result: Value) -> list[int | Value] | None:
    """The numbers and operands whose product is the size of a new resource. None if nothing says.

    Raises a `ValueError` if the op lacks what the contract names.
    """
    size = contract.bytes(op) if callable(contract.bytes) else contract.bytes
    if size is None or not result.type.is_of_a_dialect:
        return None
    if not is_size(size):
        raise ValueError(f"gives {size!r:.60}, but must give {SIZE_FORMS}")
    items = size if isinstance(size, list | tuple) else [size]
    return [item if isinstance(item, int) else _factor(str(item), op, result) for item in items]


def _factor(item: str, op: Op, result: Value) -> int | Value:
    kind, _, name = item.partition(" ")
    if kind == "shape":
        if (size := result.type.parameter_bytes) is None:
            raise ValueError(f"needs a static shape such as <64x32xf16>, which {result.type} lacks")
        return size
    if kind == "attribute":
        if not re.fullmatch(r"\d+( : \w+)?", text := op.attr(name) or ""):
            raise ValueError(f"names the attribute {name}, which is no size here")
        return attributes.integer(text)
    if not -len(op.operands) <= int(name) < len(op.operands) or not op.operands[int(name)].type.is_integer:
        raise ValueError(f"names operand {name}, which is no integer here")
    return op.operands[int(name)]


def static_bytes(buffer: Value, contracts: Contracts) -> int | None:
    """The size of a memref, or of a resource that its op allocates, if it is a constant."""
    op = buffer.op if buffer.type.is_resource else None
    found = (
        factors(contracts.effects(op).contract, op, buffer)
        if op and buffer.index in contracts.effects(op).fresh
        else None
    )
    if found is None:
        return llvm.static_bytes(buffer)
    numbers = [llvm.constant_of(factor) if isinstance(factor, Value) else factor for factor in found]
    sizes = [number for number in numbers if number is not None and number >= 0]
    return math.prod(sizes) if len(sizes) == len(numbers) else None
