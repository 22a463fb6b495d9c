"""The quiz on who owns a buffer at a point. The checker's facts mark it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from memlab.checker.ownership import BORROWED, FREED, OWNED
from memlab.course.buffers import buffer_named, buffers_of, require_contracts, where_from
from memlab.course.handout import ProgramLike, make_sheet
from memlab.course.quiz import Item, Quiz, varied
from memlab.errors import InputError
from memlab.ir import Block, Op, Value
from memlab.program import Program
from memlab.semantics import GLOBAL, STACK

DEPENDS = "it depends"
_TASK = (
    "Owned: the function has yet to free the allocation or hand it on, under any of its names. "
    "Borrowed: that is not its job. It depends: inputs, paths or iterations differ."
)
_ASK = re.compile(r"\s*(%\S+)(?:\s+in\s+(\^\S+)|\s+at\s+(?:line\s+)?(\d+))?\s*")
_MOST_CANDIDATES = 200
_CONCLUSIONS = {
    OWNED: "However it got here, the function has yet to free it: it is owned.",
    BORROWED: "The function never has to free it: it is borrowed.",
    FREED: "Wherever the function had to free it, it has: it is freed.",
    DEPENDS: "In some cases the function has yet to free it, and in others not: it depends.",
}


def ownership_quiz(source: ProgramLike, function: str | None, ask: Sequence[str]) -> Quiz:
    program = make_sheet(source, function)
    require_contracts(program)
    has_frees = any(program.contracts.effects(op).frees for op in program.module.walk())
    choices = (OWNED, BORROWED, DEPENDS, FREED) if has_frees else (OWNED, BORROWED, DEPENDS)
    items = []
    for text in [ask] if isinstance(ask, str) else ask:
        if (item := _item(program, *_parse(program, function, text), choices)) is None:
            raise InputError(f"cannot ask '{text}': no run gets there with that buffer defined")
        items.append(item)
    if not ask:
        candidates = list(_candidates(program, function))[:_MOST_CANDIDATES]
        items = varied([item for pair in candidates if (item := _item(program, *pair, choices))])
    task = f"{_TASK} Freed: wherever that was its job, it is done." if has_frees else _TASK
    return Quiz("Who owns the buffer?", task, program, items, "ownership")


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
    """The buffers and points to ask about: those with several origins first, plain allocations last."""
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
        line, place = point.ops[0].line - (not point.is_entry), f"at the start of {point!r}"
    elif point is not None:
        line, place = point.line, f"just before line {point.line}"
    elif op := value.op:
        which = f"the {op.name} on " if op.regions else ""
        line, place, point = op.line, f"just after {which}line {op.line}", _after(op)
    else:
        line, place, point = value.line, f"as it arrives on line {value.line}", value.block
    holding = program.check(leaks_pending=True).ownership.before(point).get(value)
    if holding is None:
        return None
    finding = holding.state if holding.state in choices else DEPENDS
    sentences = [where_from(program, value)]
    if finding in (DEPENDS, FREED) and (lines := _earlier_frees(program, value, line)):
        sentences.append(f"Line {' or '.join(lines)} may free it.")
    sentences.append(_CONCLUSIONS[finding])
    if holding.flag:
        sentences.append(f"{holding.flag!r} tells which.")
    return Item(f"{value!r}, {place}", [line], choices, finding, " ".join(sentences))


def _earlier_frees(program: Program, value: Value, line: int) -> list[str]:
    def may_free(op: Op) -> bool:
        freed = (op.operands[i] for i in program.contracts.effects(op).frees)
        return any(program.same_allocation(value, each).same is not False for each in freed)

    return [
        str(op.line) for op in program.analysis.function_of(value).walk() if op.line < line and may_free(op)
    ]
