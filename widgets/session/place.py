"""Names for a position and a selection that still fit when the program has been edited and loaded again."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from memlab.ir import Block, Op, Value
from memlab.widgets.session.pipeline_model import PipelineModel
from memlab.widgets.session.stage_model import StageModel

# A description, and how many things before this one have the same.
Name = tuple[Hashable, int]


class Position(NamedTuple):
    """`decision` and its `number` within the pass are None for a pass as a whole."""

    stage: Name
    decision: Name | None = None
    number: int | None = None


def position_of(pipeline: PipelineModel, stage: int, number: int | None) -> Position:
    decision = None if number is None else _decision_names(pipeline.model(stage))[number]
    return Position(_stage_names(pipeline)[stage], decision, number)


def step_at(pipeline: PipelineModel, position: Position) -> int | None:
    """None if the stage is gone. If only the decision is, the one that has its number now."""
    stages = _stage_names(pipeline)
    if position.stage not in stages:
        return None
    stage = stages.index(position.stage)
    last = pipeline.last_steps[stage]
    if position.number is None:
        return last
    decisions = _decision_names(pipeline.model(stage))
    number = decisions.index(position.decision) if position.decision in decisions else position.number
    return min(last - len(decisions) + number, last)


def names_of(model: StageModel, ids: Sequence[int]) -> list[Name]:
    names = _node_names(model) if ids else {}
    return [names[id_] for id_ in ids if id_ in names]


def ids_of(model: StageModel, names: Sequence[Name]) -> list[int]:
    ids = {name: id_ for id_, name in _node_names(model).items()} if names else {}
    return [ids[name] for name in names if name in ids]


def _numbered(descriptions: Iterable[Hashable]) -> Iterator[Name]:
    seen: Counter[Hashable] = Counter()
    for description in descriptions:
        yield description, seen[description]
        seen[description] += 1


def _stage_names(pipeline: PipelineModel) -> list[Name]:
    return list(_numbered(stage.name for stage in pipeline.stages))


def _decision_names(model: StageModel) -> list[Name]:
    steps = model.stage.steps
    return list(_numbered((s.rule, model.function_around(s.op), _describe(s.op)) for s in steps))


def _node_names(model: StageModel) -> dict[int, Name]:
    descriptions = ((model.function_around(node), _describe(node)) for node in model.nodes.values())
    return dict(zip(model.nodes, _numbered(descriptions)))


def _describe(node: Op | Value | Block) -> Hashable:
    if isinstance(node, Value):
        return node.name
    if isinstance(node, Op):
        return node.name, *(value.name for value in node.results or node.operands)
    return "block", _describe(node.region.op)
