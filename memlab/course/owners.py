"""The quiz on who owns a buffer at a point. The checker's facts mark it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from memlab.checker.ownership import BORROWED, FREED, OWNED
from memlab.contracts import GLOBAL, STACK
from memlab.course.buffers import buffer_named, buffers_of, require_contracts, where_from
from memlab.course.quiz import Item, Quiz, varied
from memlab.course.sheet import ProgramLike, make_sheet
from memlab.errors import InputError
from memlab.ir import Block, Op, Value
from memlab.program import Program

DEPENDS = "it depends"
_TASK = (
    "Owned: the function has yet to free the allocation or hand it on, under any of its names. "
    "Borrowed: that is not its job. It depends: inputs, paths or iterations differ."
)
_ASK = re.compile(r"\s*(%\S+)(?:\s+in\s+(\^\S+)|\s+at\s+(?:line\s+)?(\d+))?\s*")
_MOST_CANDIDATES = 200
_CONCLUSIONS = {
    OWNED: "On every path that leads here, the function has yet to free it: it is owned.",
    BORROWED: "On no path that leads here is it the function's to free: it is borrowed.",
    FREED: "On the way here it has been freed.",
    DEPENDS: "It is the function's to free on some ways of getting here and not on others, so it depends.",
}


def ownership_quiz(source: ProgramLike, function: str | None, ask: Sequence[str]) -> Quiz:
    program = make_sheet(source, function)
    require_contracts(program)
    has_frees = any(program.contracts.effects(op).frees for op in program.module.walk())
    choices = (OWNED, BORROWED, DEPENDS, *[FREED] * has_frees)
    items = []
    for text in [ask] if isinstance(ask, str) else ask:
        if (item := _item(program, *_parse(program, function, text), choices)) is None:
            raise InputError(f"cannot ask '{text}': no run gets there with that buffer defined")
        items.append(item)
    if not ask:
        candidates = list(_candidates(program, function))[:_MOST_CANDIDATES]
        items = varied([item for pair in candidates if (item := _item(program, *pair, choices))])
    return Quiz("Who owns the buffer?", _TASK, program, items, "ownership")


def _parse(program: Program, function: str | None, text: str) -> tuple[Value, Op | Block | None]:
    if not (form := _ASK.fullmatch(text)):
        raise InputError(f"cannot ask '{text}'; write '%a', '%a in ^block' or '%a at LINE'")
    name, label, line = form.groups()
    value = buffer_named(program, name, function)
    ops = program.analysis.function_of(value).walk()[1:]
    points: list[Op | Block] = [op.block for op in ops if repr(op.block) == label]
    points += [op for op in ops if str(op.line) == line]
    if (label or line) and not points:
        place = f"block {label}" if label else f"op on line {line} of the exercise"
        raise InputError(f"cannot ask '{text}': the function that defines {name} has no {place}")
    return value, next(iter(points), None)


def _candidates(program: Program, function: str | None) -> Iterator[tuple[Value, Op | None]]:
    """Buffers with several origins make the best questions, and plain allocations the dullest."""
    functions = [program.function(function)] if function else program.functions
    values = [value for each in functions for value in buffers_of(each)]

    def interest(value: Value) -> tuple[int, bool]:
        origins = program.analysis.origins_of(value)
        return len(origins), any(o.value is not value or o.kind in (STACK, GLOBAL) for o in origins)

    yield from ((value, None) for value in sorted(values, key=interest, reverse=True))
    for op in (op for each in functions for op in each.walk()):
        yield from ((op.operands[i], _after(op)) for i in program.contracts.effects(op).frees)


def _after(op: Op) -> Op:
    ops = op.block.ops
    return ops[min(ops.index(op) + 1, len(ops) - 1)]


def _item(program: Program, value: Value, point: Op | Block | None, choices: Sequence[str]) -> Item | None:
    if isinstance(point, Block):
        line = point.ops[0].line
        place = f"at the start of {point!r}"
    elif point is not None:
        line = point.line
        place = f"just before line {line}"
    else:
        line = value.line
        place = f"{'just after' if value.op else 'as it arrives on'} line {line}"
        point = _after(value.op) if value.op else value.block
    holding = program.check(leaks_pending=True).ownership.before(point).get(value)
    if holding is None:
        return None
    finding = holding.state if holding.state in choices else DEPENDS
    reason = f"{where_from(program, value)} {_CONCLUSIONS[finding]}"
    if holding.flag:
        reason = f"{where_from(program, value)} It depends: {holding.flag!r} tells whether it is owned."
    return Item(f"{value!r}, {place}", [line], choices, finding, reason)
