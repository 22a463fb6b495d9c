"""Relations between the bits on entry to a function or loop and those on exit."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from memlab.checker.diagrams import FALSE, TRUE, Diagrams
from memlab.checker.slots import BEFORE, NEXT


def relate(d: Diagrams, where: int, bits: Mapping[int, int], hidden: Collection[int]) -> int:
    """That each variable of `bits` equals its condition, for some values of the hidden variables."""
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
    known = d.table("eventually")
    if (step, changing, goal) not in known:
        ahead = {variable: d.node(variable - BEFORE + NEXT) for variable in changing}
        between = {variable - BEFORE + NEXT for variable in changing}
        reached, before = goal, FALSE
        while reached != before:
            before = reached
            reached = d.either(reached, d.exists(d.both(step, d.compose(reached, ahead)), between))
        known[step, changing, goal] = reached
    return known[step, changing, goal]


def solve(d: Diagrams, relation: int, outputs: Sequence[int]) -> tuple[int, dict[int, int]]:
    """Where the relation has a solution, and each output as a function of the inputs.

    Where an output is free to be either, its function is its own variable. So the functions reach exactly
    the solutions as those variables vary.
    """
    prefixes = [relation]
    for variable in reversed(outputs):
        prefixes.append(d.exists(prefixes[-1], (variable,)))
    solvable = prefixes.pop()
    functions: dict[int, int] = {}
    for variable in outputs:
        prefix = prefixes.pop()
        may_be_set, may_be_clear = (d.compose(prefix, {**functions, variable: bit}) for bit in (TRUE, FALSE))
        functions[variable] = d.both(may_be_set, d.ite(may_be_clear, d.node(variable), TRUE))
    return solvable, functions
