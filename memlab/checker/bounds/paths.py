"""What a walk over a function leaves to be proved: obligations, the paths to them, and loop invariants."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memlab.checker.bounds.terms import FALSE, SYMBOL, TRUE, Atom, Formula, Term, all_of, any_of
from memlab.ir import Op, Value

# Why a fact holds: a branch was taken, a loop is under way, or the run would have ended otherwise.
BRANCH, LOOP, ASSUMED = "branch", "loop", "assumed"
# What an obligation is about.
ACCESS, STEP, ASSERTION = "access", "step", "assertion"
# What an input symbol stands for.
NUMBER, SIZE, STRIDE, OFFSET, ELEMENT, SLACK = "number", "size", "stride", "offset", "element", "slack"


class Source(NamedTuple):
    """A part of an entry's argument, or of an external function's result.

    An `ELEMENT` is whatever one op loads from it, at the row-major `position` if that is known.
    `SLACK` is the number of bytes that its allocation has beyond it.
    """

    value: Value
    part: str
    axis: int = 0
    position: Term | None = None

    @property
    def is_slack(self) -> bool:
        return self.part == SLACK


class Path:
    """A fact, and through `parent` all the earlier ones. The head of a loop has its `invariants`."""

    __slots__ = ("depth", "fact", "invariants", "kind", "parent")

    def __init__(self, parent: Path | None = None, fact: Formula = TRUE, kind: str = ASSUMED) -> None:
        self.parent, self.fact, self.kind = parent, fact, kind
        self.depth: int = parent.depth + 1 if parent else 0
        self.invariants: Sequence[Invariant] = ()

    def then(self, fact: Formula, kind: str) -> Path:
        return self if fact is TRUE else Path(self, fact, kind)

    def since(self, ancestor: Path | None = None) -> Iterator[Path]:
        """The steps after an ancestor, latest first."""
        path: Path | None = self
        while path and path is not ancestor:
            yield path
            path = path.parent

    def common_ancestor(self, other: Path) -> Path:
        a, b = self, other
        while a is not b:
            a, b = (a.parent or a, b) if a.depth > b.depth else (a, b.parent or b)
        return a


def join(paths: Sequence[Path]) -> tuple[Path, list[Formula]]:
    """The path on which one of these was taken, and for each the condition that it was."""
    common = paths[0]
    for path in paths[1:]:
        common = common.common_ancestor(path)
    steps = [list(path.since(common))[::-1] for path in paths]
    taken = [all_of(step.fact for step in each) for each in steps]
    if not _cover_all([[step.fact for step in each if step.kind != ASSUMED] for each in steps]):
        return common.then(any_of(taken), BRANCH), taken
    has_assumptions = any(step.kind == ASSUMED for each in steps for step in each)
    return common.then(any_of(taken) if has_assumptions else TRUE, ASSUMED), taken


def _cover_all(ways: list[list[Formula]]) -> bool:
    """Whether the tests on these ways make up a whole decision tree, so that one way is always taken."""
    if [] in ways:
        return True
    rests: dict[Formula, list[list[Formula]]] = {}
    for first, *rest in ways:
        rests.setdefault(first, []).append(rest)
    first, *others = rests
    is_whole = first is all_of(~other for other in others) or (
        others and others[-1] is all_of(~each for each in (first, *others[:-1]))
    )
    return bool(is_whole) and all(map(_cover_all, rests.values()))


class Obligation(NamedTuple):
    """`goal` must hold whenever `op` is reached by `path`.

    `in_allocation` says that the op at least stays within the allocation; with `may_cross`, that is enough.
    """

    op: Op
    path: Path
    goal: Formula
    subject: Value | None = None
    sizes: Sequence[Term] = ()  # of the subject
    kind: str = ACCESS
    in_allocation: Formula | None = None
    may_cross: bool = False


class Invariant:
    """A guess at what holds at the head of a loop. It is proved if each of `checks` holds on its path."""

    def __init__(self, claim: Formula, checks: list[tuple[Path, Formula]]) -> None:
        self.claim, self.checks = claim, checks


class Deferred(Atom):
    """A wrap-around or a choice, which the facts of its path may rule out once the invariants are known."""

    def __init__(self, atom: Atom, path: Path) -> None:
        super().__init__(atom.kind, atom.operands, atom.low, atom.high, False)
        self.path = path


class Trips(Atom):
    """How many trips of a loop are over. In one that is not counted, each has gone round if `repeats`."""

    def __init__(self, most: int | None = None) -> None:
        super().__init__(SYMBOL, (), 0, 1 << 64 if most is None else most, False)
        self.is_counted = most is not None
        self.repeats = TRUE if self.is_counted else FALSE


class Carried(Atom):
    """A number at the head of a loop. It may turn out to equal `closed_form` in its lowest `bits`.

    It equals it outright if there is no invariant `no_overflow`, or if that is proved.
    """

    def __init__(self, least: int, most: int, bits: int) -> None:
        super().__init__(SYMBOL, (), least, most, False)
        self.bits = bits
        self.closed_form: Term | None = None
        self.no_overflow: Invariant | None = None
