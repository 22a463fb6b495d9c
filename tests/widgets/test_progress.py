"""The state at each decision leads from the stage before to the stage after."""

import pytest

import memlab
from memlab.samples import sample_paths
from memlab.widgets.session.pipeline_model import PipelineModel
from memlab.widgets.session.subjects import Subject

TOPICS = ("branches", "functions", "loops", "memory", "views")
NAMES = [name for name, path in sample_paths().items() if path.parent.name in TOPICS]


def deciding_stages(name, **options):
    pipeline = PipelineModel(Subject(memlab.sample(name).deallocate(**options)))
    return [pipeline.model(i) for i, stage in enumerate(pipeline.stages) if stage.steps]


def shapes(lanes):
    return sorted((lane.value.id, lane.size or 0, lane.fate) for lane in lanes)


def lanes_at(phases, decision):
    return [lane for lane, (a, b), _ in phases.lanes if a <= decision and (b is None or decision < b)]


@pytest.mark.parametrize("name", NAMES)
def test_the_last_decision_is_the_whole_pass(name):
    for model in deciding_stages(name, reuse=True, arena=True):
        assert {key: each[-1] for key, each in model.progress.counts().items()} == model.stage.counts
        for function in model.program.functions:
            phases, whole = model.lane_phases(function), model.lifetimes(function)
            assert phases.peaks[-1] == (whole.peak_bytes, whole.peak.sign)
            assert shapes(lanes_at(phases, model.progress.last)) == shapes(whole.lanes)
            if earlier := model.earlier(function):
                assert shapes(lanes_at(phases, -1)) == shapes(model.before.lifetimes(earlier).lanes)
