"""Integers and conditions as diagrams. Each comparison that cannot be decided becomes a variable."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from memlab.checker.symbolic.decision_diagrams import FALSE, TRUE, VAGUE, Diagrams
from memlab.checker.symbolic.terms import COMPARISONS, Input, Term, fold, result_width
from memlab.ir.affine import affine_map, evaluate

_DEEPEST_TERM = 48
_AFFINE = {"+": "add", "*": "mul", "floordiv": "floordivs", "ceildiv": "ceildivs", "mod": "mod"}
_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "divs": 1, "divu": 1}


class Integers:
    """The variables and terms of one function or loop. `meaning` has the term of each variable with one."""

    def __init__(self, diagrams: Diagrams, first_variable: int = 0) -> None:
        self.diagrams = diagrams
        self.first_variable = self.next_variable = first_variable
        self.meaning: dict[int, Term] = {}
        self._made: dict[tuple[str, int, int | Term, int | Term], int] = {}

    def condition(self, meaning: Term | None = None) -> int:
        """A new variable."""
        if meaning:
            self.meaning[self.next_variable] = meaning
        self.next_variable += 1
        return self.diagrams.node(self.next_variable - 1)

    def bits(self, options: int) -> list[int]:
        """Enough new variables to choose among this many options."""
        return [self.condition() for _ in range((options - 1).bit_length())]

    def any_of(self, options: Sequence[int]) -> int:
        """One of the options, chosen by new variables."""
        return self.diagrams.tree(self.bits(len(options)), options)

    def cases(self, count: int) -> list[int]:
        """Conditions over new variables, of which exactly one holds."""
        d = self.diagrams
        number = self.any_of([d.leaf(i) for i in range(count)])
        return [d.among(number, (i,)) for i in range(count)]

    def unknown(self, bits: int, source: Input | None = None) -> int:
        term = Term("unknown", bits, source=source)
        return self.condition(term) if bits == 1 else self.diagrams.leaf(term)

    def decide(self, condition: int) -> int:
        """The condition with a new variable wherever it is EITHER."""
        d = self.diagrams
        if not d.marks[condition] & VAGUE:
            return condition
        return d.ite(self.condition(), d.among(condition, (1, "either")), d.among(condition, (1,)))

    def apply(self, name: str, bits: int, a: int, b: int) -> int:
        """An operation of terms.py, on each pair of values that `a` and `b` may have."""
        d = self.diagrams
        if a in d.value and b in d.value:
            return self._on_values(name, bits, d.value[a], d.value[b])
        left, right = d.few_leaves(a), d.few_leaves(b)
        if left is None or right is None or d.marks[a] or d.marks[b]:
            return self._undefined(name, bits, d.value.get(b))
        result = None
        for x in (d.value[leaf] for leaf in left):
            for y in (d.value[leaf] for leaf in right):
                if (where := d.both(d.among(a, (x,)), d.among(b, (y,)))) != FALSE:
                    part = self._on_values(name, bits, x, y)
                    result = part if result is None else d.ite(where, part, result)
        assert result is not None, "the cases cover everything"
        return result

    def _undefined(self, name: str, bits: int, second: object) -> int:
        return self.unknown(result_width(name, bits, second))

    def _on_values(self, name: str, bits: int, a: object, b: object) -> int:
        d = self.diagrams
        if isinstance(a, int) and isinstance(b, int):
            folded = fold(name, bits, a, b)
            return self._undefined(name, bits, b) if folded is None else d.leaf(folded)
        if not isinstance(a, int | Term) or not isinstance(b, int | Term):
            return self._undefined(name, bits, b)
        if name in ("add", "mul", "eq") and (isinstance(a, int) or (name, bits, b, a) in self._made):
            a, b = b, a
        if b == _NEUTRAL.get(name):
            return d.leaf(a)
        if name in COMPARISONS and (a is b or (name == "ult" and b == 0)):
            return TRUE if name == "eq" else FALSE
        key = (name, bits, a, b)
        if key not in self._made:
            term = Term(name, bits, (a, b))
            if name in COMPARISONS:
                self._made[key] = self.condition(term)
            else:
                self._made[key] = d.leaf(term if term.depth < _DEEPEST_TERM else Term("unknown", term.width))
        return self._made[key]

    def affine(self, text: str, inputs: Sequence[int]) -> list[int]:
        """The results of an affine map, or the left-hand sides of an integer set."""
        leaf = self.diagrams.leaf

        # evaluate() takes a bare number for a constant, so diagrams travel through it in tuples.
        def unpack(item: int | tuple[int]) -> int:
            return leaf(item) if isinstance(item, int) else item[0]

        def operate(name: str, a: int | tuple[int], b: int | tuple[int]) -> tuple[int]:
            return (self.apply(name, 64, unpack(a), unpack(b)),)

        operators = {symbol: partial(operate, name) for symbol, name in _AFFINE.items()}
        packed = [(node,) for node in inputs]
        return [unpack(evaluate(result, packed, operators)) for result in affine_map(text).results]

    def translate(self, term: Term, argument: Callable[[Input], int]) -> int:
        """What a term over a callee's parameters comes to here."""
        nodes: dict[Term, int] = {}
        for part in term.parts():
            if part.source:
                nodes[part] = argument(part.source)
            else:
                a, b = (nodes[x] if isinstance(x, Term) else self.diagrams.leaf(x) for x in part.operands)
                nodes[part] = self.apply(part.name, part.bits, a, b)
        return nodes[term]
