"""One decision of a pass."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from memlab.ir import Op, Value


class Step:
    """A rule applied at `op`. `facts` fill in the sentence, which is built only when it is read.

    `created`, `erased` and `moved` are the ops that the step so treated; those within them go along.
    """

    __slots__ = ("created", "erased", "facts", "moved", "op", "rule", "sentence")

    def __init__(self, rule: str, op: Op, sentence: str, facts: Mapping[str, Any]) -> None:
        self.rule = rule
        self.op = op
        self.sentence = sentence
        self.facts = facts
        self.created: list[Op] = []
        self.erased: list[Op] = []
        self.moved: list[Op] = []

    def __repr__(self) -> str:
        return f"<Step {self.rule}: {self.reason}>"

    @property
    def reason(self) -> str:
        return self.sentence.format_map({name: in_words(fact) for name, fact in self.facts.items()})

    @property
    def values(self) -> list[Value]:
        """The values that the sentence names."""
        facts = (item for fact in self.facts.values() for item in (fact if type(fact) is list else [fact]))
        return list(dict.fromkeys(fact for fact in facts if isinstance(fact, Value)))


def in_words(fact: object) -> str:
    if type(fact) is list:
        words = [in_words(item) for item in fact[:4]] + ([f"{len(fact) - 4} more"] if len(fact) > 4 else [])
        return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
    if isinstance(fact, Op) and fact.symbol:
        return f"@{fact.symbol}"
    if isinstance(fact, Op):
        line = f" on line {fact.line}" if fact.line else ""
        return fact.name + line + (f" [{fact.source}]" if fact.source else "")
    return str(getattr(fact, "reason", fact))
