"""Puts a condition into words, with the names that the user gave to the inputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product

from memlab.checker.bounds.conditions import Condition
from memlab.checker.bounds.paths import ELEMENT, NUMBER, SLACK, Source
from memlab.checker.bounds.terms import (
    ALL,
    AT_LEAST_ZERO,
    CHOICE,
    MINIMUM,
    QUOTIENT,
    SYMBOL,
    TRUE,
    Atom,
    Formula,
    Polynomial,
    Term,
    all_of,
    at_most,
    from_parts,
    parts_of,
    symbols_of,
    within,
)
from memlab.ir import Value

_LARGEST = (1 << 63) - 1


def describe(conditions: Sequence[Condition], subject: Value | None, sizes: Sequence[Term]) -> str:
    """What follows "requires". `sizes` are those of `subject`, the buffer that is accessed."""
    claims: dict[Formula, list[Formula]] = {}
    for condition in conditions:
        claims.setdefault(condition.when, []).append(condition.claim)
    texts: list[str] = []
    for when, parts in claims.items():
        claim = all_of(parts)
        text = _about_loaded_indices(claim, subject, sizes) or _formula(claim)
        text = f"that {text}" if (" is " in text or " does " in text) and not texts else text
        texts.append(text if when is TRUE else f"{text} if {_formula(when)}")
    return "; ".join(texts)


def is_nameable(buffer: Value | None) -> bool:
    """Whether a caller can tell a buffer's sizes from its name: it is an argument or a global."""
    return buffer is not None and (buffer.op is None or buffer.op.name == "memref.get_global")


def _about_loaded_indices(claim: Formula, subject: Value | None, sizes: Sequence[Term]) -> str:
    for atom, size in product(symbols_of(claim), sizes):
        if atom.source.part == ELEMENT and {*claim.conjuncts} == {*within(atom.term, size).conjuncts}:
            place = f"within {subject!r}" if is_nameable(subject) else f"from 0 to {_term(size - 1)}"
            return f"that the indices loaded from {atom.source.value!r} lie {place}"
    return ""


def _formula(formula: Formula, is_nested: bool = False) -> str:
    if formula.kind == AT_LEAST_ZERO:
        return _comparison(formula.operands[0])
    texts = list(dict.fromkeys(_parts(formula)))
    text = (" and " if formula.kind == ALL else " or ").join(texts)
    return f"({text})" if is_nested and texts[1:] else text


def _parts(formula: Formula) -> Iterator[str]:
    """Two comparisons that make an equation, or an inequation, are given as one."""
    rest = list(formula.operands)
    while rest:
        part = rest.pop(0)
        if part.kind != AT_LEAST_ZERO:
            yield _formula(part, is_nested=True)
            continue
        is_all = formula.kind == ALL
        difference = part.operands[0] + (0 if is_all else 1)
        twin = at_most(difference, 0 if is_all else -1)
        if twin in rest:
            rest.remove(twin)
            yield _equation(difference, is_all)
        else:
            yield _comparison(part.operands[0])


def _sides(slack: Term) -> tuple[Term, Term]:
    """The smaller and the greater side of `slack ≥ 0`."""
    greater = from_parts({monomial: factor for monomial, factor in parts_of(slack).items() if factor > 0})
    return greater - slack, greater


def _equation(difference: Polynomial, holds: bool) -> str:
    atom = difference.newest
    if atom.kind == QUOTIENT and difference in (r := atom.operands[0] - atom.operands[1] * atom.term, -r):
        return f"{_term(atom.operands[0])} is {'a' if holds else 'no'} multiple of {_term(atom.operands[1])}"
    smaller, greater = sorted(_sides(difference), key=lambda side: isinstance(side, int))
    return f"{_term(smaller)} {'=' if holds else '≠'} {_term(greater)}"


def _comparison(slack: Polynomial) -> str:
    atom = slack.newest
    if atom.kind == SYMBOL and (atom.low, atom.high) == (0, 1) and slack in (atom.term - 1, -atom.term):
        return f"{_atom(atom)} is {'true' if slack == atom.term - 1 else 'false'}"
    if abs(parts_of(slack).get((), 0) - _LARGEST) < 1 << 32:
        rises = all(factor < 0 for monomial, factor in slack.parts.items() if monomial)
        return f"{_term(_LARGEST - slack if rises else slack - _LARGEST - 1)} does not overflow"
    smaller, greater = _sides(slack)
    if isinstance(smaller, int):
        return f"{_term(greater)} ≥ {smaller}"
    if atom.kind == QUOTIENT and slack == atom.operands[1] * atom.term - atom.operands[0]:
        return _equation(slack, True)
    if slack == -atom.term and atom.low == 0:
        return f"{_atom(atom)} = 0"
    if parts_of(slack).get((), 0) == -1 or (isinstance(greater, int) and greater > 0 and not atom.is_size):
        smaller, greater = _sides(slack + 1)
        return f"{_term(smaller)} < {_term(greater)}"
    return f"{_term(smaller)} ≤ {_term(greater)}"


def _term(term: Term, is_operand: bool = False) -> str:
    parts = sorted(parts_of(term).items(), key=lambda part: (not part[0], part[1] < 0))
    text = ""
    for monomial, factor in parts:
        factors = [] if abs(factor) == 1 and monomial else [str(abs(factor))]
        is_alone = len(parts) == len(monomial) == factor == 1 and not is_operand
        factors += [_atom(atom, not is_alone) for atom in monomial]
        text += f" {'-' if factor < 0 else '+'} {' * '.join(factors)}"
    text = text[3:] if text.startswith(" + ") else "-" + text[3:]
    return f"({text})" if is_operand and parts[1:] else text


def _atom(atom: Atom, is_operand: bool = False) -> str:
    if atom.kind == SYMBOL:
        return _source(atom.source)
    a, b, *rest = atom.operands
    if atom.kind == MINIMUM:
        return f"min({_term(a)}, {_term(b)})"
    if atom.kind == CHOICE:
        return f"({_term(b)} if {_formula(a)}, else {_term(rest[0])})"
    if atom.kind == QUOTIENT:
        text = f"{_term(a, True)} floordiv {_term(b, True)}"
        return f"({text})" if is_operand else text
    return f"i{b}({_term(a)})"


def _source(source: Source) -> str:
    name = repr(source.value)
    if source.part == NUMBER:
        return name
    if source.part == ELEMENT:
        return f"each value loaded from {name}"
    if source.part == SLACK:
        return f"the bytes allocated beyond {name}"
    has_axes = source.part != "offset" and len(source.value.type.shaped.shape or ()) > 1
    return f"{source.part} {source.axis} of {name}" if has_axes else f"{source.part} of {name}"
