"""Turns a contract's selectors into positions."""

from __future__ import annotations

import re
from collections.abc import Sequence

from memlab.ir import Op, Value
from memlab.ir.nodes import SEGMENTS
from memlab.semantics.model import Selector

_FORM = re.compile(r"all|(-?\d+)?:(-?\d+)?|segment (-?\d+)")


def is_valid(selector: object) -> bool:
    if isinstance(selector, list | tuple):
        return all(isinstance(item, int | str) and is_valid(item) for item in selector)
    if isinstance(selector, str):
        return _FORM.fullmatch(selector) is not None
    return type(selector) is int or callable(selector)


def positions(selector: Selector, op: Op, values: Sequence[Value]) -> Sequence[int]:
    """The positions among `values`, which are the op's operands or its results. Absent ones are left out."""
    every = range(len(values))
    if isinstance(selector, int):
        return [every[selector]] if -len(values) <= selector < len(values) else []
    if callable(selector):
        return selector(op)
    if not isinstance(selector, str):
        return [position for item in selector for position in positions(item, op, values)]
    form = _FORM.fullmatch(selector)
    assert form is not None, "selectors are validated when a contract is added"
    if form[3] is None:
        return every[int(form[1]) if form[1] else None : int(form[2]) if form[2] else None]
    sizes, segment = op.integers(SEGMENTS), int(form[3])
    if not -len(sizes) <= segment < len(sizes):
        return []
    start = sum(sizes[:segment])
    return every[start : start + sizes[segment]]


def buffers(selector: Selector, op: Op, values: Sequence[Value]) -> tuple[int, ...]:
    if not selector and selector != 0:
        return ()
    return tuple([i for i in positions(selector, op, values) if values[i].type.is_buffer])
