"""Finds small values of the unknowns that make a condition hold, without a solver."""

from __future__ import annotations

from collections.abc import Iterator

from memlab.checker.symbolic.decision_diagrams import FALSE, TRUE, Diagrams
from memlab.checker.symbolic.integers import Integers
from memlab.checker.symbolic.terms import Term, value_of, wrap

_SMALL = (0, 1, 2, 3, -1, 4)


class Model:
    """Values for the unknown terms, and for the variables that stand for no term. The rest are zero."""

    def __init__(self, integers: Integers) -> None:
        self.integers = integers
        self.numbers: dict[Term, int] = {}
        self.bits: dict[int, bool] = {}

    def holds(self, variable: int) -> bool:
        term = self.integers.meaning.get(variable)
        return bool(value_of(term, self.numbers)) if term else self.bits.get(variable, False)

    def value(self, node: int) -> int:
        """The value of an integer or a condition."""
        d = self.integers.diagrams
        leaf = d.value[d.evaluate(node, self.holds)]
        return value_of(leaf, self.numbers) if isinstance(leaf, int | Term) else 0


def search(integers: Integers, where: int) -> Model | None:
    """None means only that this quick search has failed."""
    finder = _Search(integers)
    return finder.model if finder.descend(where) else None


class _Search:
    """Goes down the diagram the way that the present values lead, and changes one only where it must."""

    def __init__(self, integers: Integers) -> None:
        self.model = Model(integers)
        self._d: Diagrams = integers.diagrams
        self._meaning = integers.meaning
        self._demands: dict[Term, list[tuple[Term, bool]]] = {}
        self._failed = {FALSE}

    def descend(self, node: int) -> bool:
        if node == TRUE or node in self._failed:
            return node == TRUE
        variable = self._d.variable[node]
        term, present = self._meaning.get(variable), self.model.holds(variable)
        unknowns = term.unknowns() if term else []
        for wanted in (present, not present):
            child = self._d.high[node] if wanted else self._d.low[node]
            if child in self._failed:
                continue
            self.model.bits[variable] = wanted
            for unknown in unknowns:
                self._demands.setdefault(unknown, []).append((term or unknown, wanted))
            if (term is None or self._satisfy(term, wanted, unknowns)) and self.descend(child):
                return True
            for unknown in unknowns:
                self._demands[unknown].pop()
        self._failed.add(node)
        return False

    def _satisfy(self, term: Term, wanted: bool, unknowns: list[Term]) -> bool:
        numbers = self.model.numbers
        if bool(value_of(term, numbers)) == wanted:
            return True
        for unknown in sorted(
            unknowns, key=lambda u: (u.source is None, u is term.operands[0] if term.operands else False)
        ):
            before, demands = numbers.get(unknown, 0), self._demands[unknown][::-1]
            for candidate in self._candidates(term, unknown):
                numbers[unknown] = candidate
                if all(bool(value_of(test, numbers)) == outcome for test, outcome in demands):
                    return True
            numbers[unknown] = before
        return False

    def _candidates(self, term: Term, unknown: Term) -> Iterator[int]:
        if unknown.bits == 1:
            return iter((0, 1))
        landmarks = [
            value_of(operand, self.model.numbers) for part in term.parts() for operand in part.operands
        ]
        found = {
            wrap(n, unknown.bits) for n in (*_SMALL, *(n + step for n in landmarks for step in (-1, 0, 1)))
        }
        return (n for n in sorted(found, key=lambda n: (n < 0, abs(n))) if n >= 0 or not unknown.is_size)
