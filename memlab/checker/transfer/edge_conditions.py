"""The condition on which control takes each edge out of a node."""

from __future__ import annotations

from memlab.checker.domain.state import AbstractState, ExternalInput
from memlab.checker.structure.control_graph import FlowNode
from memlab.checker.symbolic.decision_diagrams import FALSE, TRUE
from memlab.checker.symbolic.terms import wrap


def edge_conditions(state: AbstractState, node: FlowNode) -> list[int]:
    d, selector = state.d, node.selector
    if len(node.edges) < 2:
        return [TRUE]
    if selector is None:
        number = state.integers.any_of([d.leaf(i) for i in range(len(node.edges))])
        label = d.map(None, lambda i: d.leaf(node.edges[i].label), number)
        owner = node.end if node.end.regions or node.end.successors else node.end.parent or node.end
        state.external_inputs.append(ExternalInput(owner, state.path, [label], is_choice=True))
        return [d.among(number, (i,)) for i in range(len(node.edges))]
    if node.cases is None:
        return [state.condition(selector), d.negate(state.condition(selector))]
    bits = selector.type.integer_bits
    matched, cases = FALSE, []
    for case in node.cases:
        if bits == 1:
            equal = d.differ(state.condition(selector), FALSE if case else TRUE)
        else:
            equal = state.integers.apply("eq", bits, state.frame.values[selector], d.leaf(wrap(case, bits)))
        cases.append(d.both(equal, d.negate(matched)))
        matched = d.either(matched, equal)
    return [d.negate(matched), *cases]
