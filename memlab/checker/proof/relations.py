"""Relations between the bits on entry to a function or loop and those on exit."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

from memlab.checker.proof.boundary_encoding import AFTER, BEFORE, NEXT
from memlab.checker.symbolic.decision_diagrams import FALSE, TRUE, Diagrams


def relate(d: Diagrams, where: int, bits: Mapping[int, int], hidden: Collection[int]) -> int:
    """The relation in which `where` holds and each variable equals its condition, for some hidden values."""
    parts = [d.differ(d.node(variable, TRUE, FALSE), condition) for variable, condition in bits.items()]
    # A hidden variable goes as soon as no later part mentions it, which keeps independent parts independent.
    last_mention = {variable: 0 for variable in d.support(where) if variable in hidden}
    for number, condition in enumerate(bits.values(), 1):
        last_mention.update({variable: number for variable in d.support(condition) if variable in hidden})
    finished: dict[int, set[int]] = {}
    for variable, number in last_mention.items():
        finished.setdefault(number, set()).add(variable)
    relation = TRUE
    for number, part in enumerate([where, *parts]):
        relation = d.exists(d.both(relation, part), finished.get(number, ()))
    return relation


def eventually(d: Diagrams, step: int, changing: tuple[int, ...], goal: int) -> int:
    """The states from which some number of steps leads to the goal. `changing` are their variables."""
    known: dict[tuple[int, tuple[int, ...], int], int] = d.table("eventually")
    if (step, changing, goal) not in known:
        ahead = {variable: d.node(variable - BEFORE + NEXT) for variable in changing}
        between = {variable - BEFORE + NEXT for variable in changing}
        reached, before = goal, FALSE
        while reached != before:
            before = reached
            reached = d.either(reached, d.exists(d.both(step, d.compose(reached, ahead)), between))
        known[step, changing, goal] = reached
    return known[step, changing, goal]


def successors(d: Diagrams, where: int, following: Mapping[int, int], local: Iterable[int]) -> int:
    """The states that one step leads to. `following` gives the variables of the next iteration."""
    before = {variable: variable - NEXT + BEFORE for variable in following}
    reached = relate(d, where, following, {*before.values(), *local})
    return d.compose(reached, {variable: d.node(earlier) for variable, earlier in before.items()})


def solve(d: Diagrams, relation: int, outputs: Sequence[int]) -> tuple[int, dict[int, int]]:
    """Where the relation has a solution, and each output as a function of the inputs.

    Where an output is free to be either, it follows a choice: the variable of the next iteration beside it.
    So the functions reach exactly the solutions as the choices vary.
    """
    every, cache = set(outputs), dict[int, int]()
    solvable = d.exists(relation, every, cache)
    functions: dict[int, int] = {}
    for variable in outputs:
        if_set, if_clear = (d.compose(relation, {variable: bit}) for bit in (TRUE, FALSE))
        may_be_set, may_be_clear = d.exists(if_set, every, cache), d.exists(if_clear, every, cache)
        function = d.both(may_be_set, d.ite(may_be_clear, d.node(variable - AFTER + NEXT), TRUE))
        functions[variable] = function
        relation = d.ite(function, if_set, if_clear)
    return solvable, functions
