"""The quiz on who owns a buffer at a point. The checker's facts and trial runs mark it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial

from memlab.checker.ownership import BORROWED, FREED, OWNED
from memlab.course.buffers import buffer_named, buffers_of, require_contracts, where_from
from memlab.course.handout import ProgramLike, is_choice, make_sheet
from memlab.course.quiz import Item, Quiz, varied
from memlab.course.trials import sightings
from memlab.errors import InputError
from memlab.ir import Block, Op, Value
from memlab.program import Program
from memlab.semantics import GLOBAL, STACK

DEPENDS = "it depends"
_TASK = (
    "Owned: the function has yet to free the allocation or hand it on, under any of its names. "
    "Borrowed: that is not its job. "
    "It depends: it is owned for some inputs or iterations, and not for others."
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
    examiner, items = Examiner(program), []
    for text in [ask] if isinstance(ask, str) else ask:
        item = examiner.item(*_parse(program, function, text))
        if not isinstance(item, Item):
            raise InputError(f"cannot ask '{text}': {item}")
        items.append(item)
    if not ask:
        pairs = list(candidates(program, function))[:_MOST_CANDIDATES]
        items = varied([item for pair in pairs if isinstance(item := examiner.item(*pair), Item)])
    task = f"{_TASK} Freed: wherever that was its job, it is done." if FREED in examiner.choices else _TASK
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


def candidates(program: Program, function: str | None) -> Iterator[tuple[Value, Op | None]]:
    """The buffers and points to ask about: those with several origins first, plain allocations last."""
    functions = [program.function(function)] if function else program.functions
    values = [value for each in functions for value in buffers_of(each)]

    def interest(value: Value) -> tuple[int, bool]:
        origins = program.analysis.origins_of(value)
        return len(origins), any(o.value is not value or o.kind in (STACK, GLOBAL) for o in origins)

    yield from ((value, None) for value in sorted(values, key=interest, reverse=True))
    for op in (op for each in functions for op in each.walk()):
        if (frees := program.followed.contracts.effects(op).frees) and (point := _next_line(program, op)):
            yield from ((op.operands[i], point) for i in frees)


def _after(op: Op) -> Op:
    ops = op.block.ops
    return ops[min(ops.index(op) + 1, len(ops) - 1)]


def _next_line(program: Program, op: Op) -> Op | None:
    """The op that runs next and has a line. A terminator that is not printed has the line of its parent."""
    while (point := _after(op)).line <= op.line:
        if op.parent is None or not is_choice(op.parent, program.contracts):
            return None
        op = op.parent
    return point


class Examiner:
    """Writes questions. Checker and trials must agree on a key, and "it depends" needs runs that differ."""

    def __init__(self, program: Program) -> None:
        self._program = program
        has_frees = any(program.followed.contracts.effects(op).frees for op in program.followed.module.walk())
        self.choices = (OWNED, BORROWED, DEPENDS, FREED) if has_frees else (OWNED, BORROWED, DEPENDS)
        self._ownership = program.check(leaks_pending=True, lifetimes_only=True).ownership
        self._sightings = cache(partial(sightings, program))

    def item(self, value: Value, point: Op | Block | None) -> Item | str:
        """The question, or why it cannot be asked."""
        line, place, op = _place(value, point)
        holding = self._ownership.before(op).get(value)
        if holding is None:
            return "no run gets there with that buffer defined"
        function = self._program.analysis.function_of(value)
        seen = self._sightings(function).get((op, value), {})
        shown = {sighting.state for sighting in seen}
        finding = _finding(shown | self._ownership.states(value, op))
        if finding is None or (finding == DEPENDS and _finding(shown) != DEPENDS):
            return "there is no proof of one answer, and no runs on small inputs that differ"
        if finding not in self.choices:  # stack memory whose scope has ended
            finding = BORROWED
        sentences = [where_from(self._program, value)]
        if lines := sorted({sighting.freed_by.line for sighting in seen if sighting.freed_by}):
            sentences.append(f"Line {' or '.join(map(str, lines))} may have freed it.")
        sentences.append(_CONCLUSIONS[finding])
        if holding.flag and finding == OWNED:
            sentences.append(f"{holding.flag!r} only tells under which name it is freed.")
        elif holding.flag:
            sentences.append(f"{holding.flag!r} tells which.")
        return Item(f"{value!r}, {place}", [line], self.choices, finding, " ".join(sentences))


def _place(value: Value, point: Op | Block | None) -> tuple[int, str, Op]:
    """The line of a point, the point in words, and the op that runs next. None is the value's definition."""
    if isinstance(point, Block):
        return point.ops[0].line - (not point.is_entry), f"at the start of {point!r}", point.ops[0]
    if point is not None:
        return point.line, f"just before line {point.line}", point
    if op := value.op:
        which = f"the {op.name} on " if op.regions else ""
        return op.line, f"just after {which}line {op.line}", _after(op)
    return value.line, f"as it arrives on line {value.line}", value.block.ops[0]


def _finding(states: set[str]) -> str | None:
    if OWNED in states:
        return OWNED if len(states) == 1 else DEPENDS
    return next((state for state in (FREED, BORROWED) if state in states), None)
