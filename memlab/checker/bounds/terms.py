"""Polynomials over unbounded integers, and formulas that compare them. Each knows its interval."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from weakref import WeakValueDictionary

# No size, and no product of sizes, is taken to be larger than this.
LARGEST_SIZE = 1 << 48
SYMBOL, QUOTIENT, MINIMUM, CHOICE, WRAPPED = "symbol", "quotient", "minimum", "choice", "wrapped"
AT_LEAST_ZERO, ALL, ANY = ">= 0", "all", "any"
next_serial = itertools.count().__next__


class Atom:
    """A factor of a polynomial: a symbol, or an operation that is no sum or product.

    `source` says which input a symbol stands for. `born` is the serial number of the newest symbol within.
    `rank` orders atoms so that each follows its operands, and those of inputs alone precede the others.
    """

    is_size = False
    source: Any = None

    def __init__(self, kind: str, operands: tuple[Any, ...], least: int, most: int, is_input: bool) -> None:
        self.kind, self.operands, self.low, self.high, self.is_input = kind, operands, least, most, is_input
        self.born = next_serial()
        self.rank = (not is_input, self.born, self.born)

    @property
    def term(self) -> Polynomial:
        return Polynomial({(self,): 1})


Monomial = tuple[Atom, ...]


class Polynomial:
    """It is never constant: arithmetic gives a plain `int` then."""

    __slots__ = ("_hash", "_interval", "parts")

    def __init__(self, parts: dict[Monomial, int]) -> None:
        self.parts = parts
        self._hash = 0
        self._interval: tuple[int, int] | None = None

    def __hash__(self) -> int:
        self._hash = self._hash or hash(frozenset(self.parts.items()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.parts == other.parts

    def __add__(self, other: Term) -> Term:
        if other == 0:
            return self
        parts = dict(self.parts)
        for monomial, factor in parts_of(other).items():
            parts[monomial] = parts.get(monomial, 0) + factor
        return from_parts(parts)

    def __mul__(self, other: Term) -> Term:
        if isinstance(other, int):
            return self if other == 1 else from_parts({m: f * other for m, f in self.parts.items()})
        parts: dict[Monomial, int] = {}
        for (left, a), (right, b) in itertools.product(self.parts.items(), other.parts.items()):
            monomial = tuple(sorted(left + right, key=_rank))
            parts[monomial] = parts.get(monomial, 0) + a * b
        return from_parts(parts)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Term:
        return self * -1

    def __sub__(self, other: Term) -> Term:
        return self + -other

    def __rsub__(self, other: Term) -> Term:
        return -self + other

    @property
    def interval(self) -> tuple[int, int]:
        if self._interval is None:
            least = most = 0
            for monomial, factor in self.parts.items():
                a, b = _monomial_interval(monomial)
                least += factor * (a if factor > 0 else b)
                most += factor * (b if factor > 0 else a)
            self._interval = least, most
        return self._interval

    @property
    def newest(self) -> Atom:
        return max((monomial[-1] for monomial in self.parts if monomial), key=_rank)

    def split(self, atom: Atom) -> tuple[Term, Term]:
        """The `factor` and `rest` for which this is `factor * atom + rest`, given its newest atom."""
        factor = {m[:-1]: f for m, f in self.parts.items() if m and m[-1] is atom}
        return from_parts(factor), from_parts({m: f for m, f in self.parts.items() if atom not in m})


Term = int | Polynomial


def _rank(atom: Atom) -> tuple[bool, int, int]:
    return atom.rank


def _monomial_interval(monomial: Monomial) -> tuple[int, int]:
    if len(monomial) == 1:
        return monomial[0].low, monomial[0].high
    least = most = 1
    for atom in monomial:
        corners = (least * atom.low, least * atom.high, most * atom.low, most * atom.high)
        least, most = min(corners), max(corners)
    return least, min(most, LARGEST_SIZE) if all(atom.is_size for atom in monomial) else most


def parts_of(term: Term) -> dict[Monomial, int]:
    return {(): term} if isinstance(term, int) else term.parts


def from_parts(parts: dict[Monomial, int]) -> Term:
    parts = {monomial: factor for monomial, factor in parts.items() if factor}
    return Polynomial(parts) if any(parts) else parts.get((), 0)


def low(term: Term) -> int:
    return term if isinstance(term, int) else term.interval[0]


def high(term: Term) -> int:
    return term if isinstance(term, int) else term.interval[1]


def product(terms: Iterable[Term]) -> Term:
    result: Term = 1
    for term in terms:
        result = result * term
    return result


def signed_range(bits: int) -> tuple[int, int]:
    return -(1 << bits - 1), (1 << bits - 1) - 1


class Formula:
    """A polynomial that is `AT_LEAST_ZERO`, or `ALL` or `ANY` of some formulas. Equal ones are one object."""

    __slots__ = ("__weakref__", "_negation", "kind", "operands")

    def __init__(self, kind: str, operands: tuple[Any, ...]) -> None:
        self.kind, self.operands = kind, operands
        self._negation: Formula | None = None

    def __invert__(self) -> Formula:
        if self._negation is None:
            if self.kind == AT_LEAST_ZERO:
                self._negation = at_most(self.operands[0], -1)
            else:
                self._negation = (any_of if self.kind == ALL else all_of)(~part for part in self.operands)
        return self._negation

    def __and__(self, other: Formula) -> Formula:
        return all_of((self, other))

    def __or__(self, other: Formula) -> Formula:
        return any_of((self, other))

    @property
    def conjuncts(self) -> tuple[Formula, ...]:
        return self.operands if self.kind == ALL else (self,)


TRUE, FALSE = Formula(ALL, ()), Formula(ANY, ())
_FORMULAS: WeakValueDictionary[tuple[Any, ...], Formula] = WeakValueDictionary()
_ATOMS: WeakValueDictionary[tuple[Any, ...], Atom] = WeakValueDictionary()


def _formula(kind: str, operands: tuple[Any, ...]) -> Formula:
    return _FORMULAS.setdefault((kind, operands), Formula(kind, operands))


def tightened(term: Term) -> Term:
    """A term with the smallest factors that is at least zero exactly when this one is."""
    if isinstance(term, int):
        return term
    divisor = math.gcd(*(factor for monomial, factor in term.parts.items() if monomial))
    return term if divisor == 1 else from_parts({m: f // divisor for m, f in term.parts.items()})


def at_most(a: Term, b: Term) -> Formula:
    slack = b - a
    if isinstance(slack, int):
        return TRUE if slack >= 0 else FALSE
    least, most = slack.interval
    if least >= 0:
        return TRUE
    return FALSE if most < 0 else _formula(AT_LEAST_ZERO, (tightened(slack),))


def less(a: Term, b: Term) -> Formula:
    return at_most(a + 1, b)


def equal(a: Term, b: Term) -> Formula:
    return TRUE if a == b else at_most(a, b) & at_most(b, a)


def within(index: Term, size: Term) -> Formula:
    return at_most(0, index) & less(index, size)


def _connect(kind: str, parts: Iterable[Formula], neutral: Formula, decisive: Formula) -> Formula:
    found: dict[Formula, None] = {}
    for part in parts:
        if part is neutral:
            continue
        if part is decisive or part._negation in found:
            return decisive
        found.update(dict.fromkeys(part.operands if part.kind == kind else (part,)))
    return _formula(kind, tuple(found)) if len(found) > 1 else next(iter(found), neutral)


def all_of(parts: Iterable[Formula]) -> Formula:
    return _connect(ALL, parts, TRUE, FALSE)


def any_of(parts: Iterable[Formula]) -> Formula:
    return _connect(ANY, parts, FALSE, TRUE)


def symbol(least: int, most: int, source: Any = None, is_size: bool = False) -> Polynomial:
    atom = Atom(SYMBOL, (), least, most, source is not None)
    atom.source, atom.is_size = source, is_size
    return atom.term


def _operation(kind: str, operands: tuple[Any, ...], least: int, most: int) -> Term:
    if least == most:
        return least
    atom = _ATOMS.get((kind, operands))
    if atom is None:
        inner = list(atoms_of(*operands))
        atom = Atom(kind, operands, least, most, all(each.is_input for each in inner))
        is_local, newest, _ = max(each.rank for each in inner)
        atom.rank, atom.born = (is_local, newest, atom.born), max(each.born for each in inner)
        _ATOMS[kind, operands] = atom
    return atom.term


def quotient(a: Term, b: Term) -> Term:
    """Rounds down. A divisor below 1 counts as 1."""
    if not isinstance(b, int):
        return a if a == 0 else _operation(QUOTIENT, (a, b), min(low(a), 0), max(high(a), 0))
    b, parts = max(b, 1), parts_of(a)
    whole = from_parts({m: f // b for m, f in parts.items() if not m or f % b == 0})
    rest = a - whole * b
    return whole + _operation(QUOTIENT, (rest, b), low(rest) // b, high(rest) // b)


def minimum(a: Term, b: Term) -> Term:
    if low(b - a) >= 0 or high(b - a) <= 0:
        return a if low(b - a) >= 0 else b
    return _operation(MINIMUM, (a, b), min(low(a), low(b)), min(high(a), high(b)))


def maximum(a: Term, b: Term) -> Term:
    return -minimum(-a, -b)


def choice(condition: Formula, a: Term, b: Term) -> Term:
    if condition is TRUE or condition is FALSE or a == b:
        return b if condition is FALSE else a
    if condition.kind == AT_LEAST_ZERO:
        if condition is at_most(a, b) or condition is less(a, b):
            return minimum(a, b)
        if condition is at_most(b, a) or condition is less(b, a):
            return maximum(a, b)
    return _operation(CHOICE, (condition, a, b), min(low(a), low(b)), max(high(a), high(b)))


def fits(term: Term, bits: int) -> Formula:
    least, most = signed_range(bits)
    return at_most(least, term) & at_most(term, most)


def wrapped(term: Term, bits: int) -> Term:
    """The signed number that has the same lowest bits."""
    least, most = signed_range(bits)
    if isinstance(term, int):
        return (term - least) % (1 << bits) + least
    return (
        term if least <= low(term) and high(term) <= most else _operation(WRAPPED, (term, bits), least, most)
    )


OPERATIONS: dict[str, Callable[..., Any]] = {
    QUOTIENT: quotient,
    MINIMUM: minimum,
    CHOICE: choice,
    WRAPPED: wrapped,
}


def atoms_of(*items: Term | Formula, deep: bool = False) -> Iterator[Atom]:
    """Each atom once. With `deep`, those within the operands of atoms too."""
    seen: set[Atom | Formula] = set()
    work = list(items)
    while work:
        item = work.pop()
        if isinstance(item, Polynomial):
            for atom in itertools.chain(*item.parts):
                if atom not in seen:
                    seen.add(atom)
                    work += atom.operands if deep else ()
                    yield atom
        elif isinstance(item, Formula) and item not in seen:
            seen.add(item)
            work += item.operands


def symbols_of(*items: Term | Formula) -> list[Atom]:
    return sorted((atom for atom in atoms_of(*items, deep=True) if atom.kind == SYMBOL), key=_rank)


def is_of_inputs(item: Term | Formula) -> bool:
    return all(atom.is_input for atom in atoms_of(item))


class Rewriter:
    """Rebuilds terms and formulas with some atoms replaced. With integers for all symbols, it evaluates."""

    def __init__(self, replacement: Callable[[Atom], Term | None]) -> None:
        self._replacement = replacement
        self._atoms: dict[Atom, Term] = {}
        self._formulas: dict[Formula, Formula] = {}

    def term(self, term: Term) -> Term:
        if isinstance(term, int):
            return term
        total: Term = 0
        for monomial, factor in term.parts.items():
            part: Term = factor
            for atom in monomial:
                part = part * self._atom(atom)
            total = total + part
        return total

    def formula(self, formula: Formula) -> Formula:
        if formula not in self._formulas:
            if formula.kind == AT_LEAST_ZERO:
                found = at_most(0, self.term(formula.operands[0]))
            else:
                found = (all_of if formula.kind == ALL else any_of)(map(self.formula, formula.operands))
            self._formulas[formula] = found
        return self._formulas[formula]

    def operands(self, atom: Atom) -> list[Any]:
        return [self.formula(x) if isinstance(x, Formula) else self.term(x) for x in atom.operands]

    def _atom(self, atom: Atom) -> Term:
        if atom not in self._atoms:
            found = self._replacement(atom)
            if found is None:
                found = atom.term if atom.kind == SYMBOL else OPERATIONS[atom.kind](*self.operands(atom))
            self._atoms[atom] = found
        return self._atoms[atom]


def substitute(formula: Formula, atom: Atom, term: Term) -> Formula:
    return Rewriter({atom: term}.get).formula(formula)
