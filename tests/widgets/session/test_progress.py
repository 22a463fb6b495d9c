"""The state at each decision leads from the stage before to the stage after."""

import pytest
from widget_programs import chain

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


@pytest.mark.parametrize("name", NAMES)
def test_early_frees_marks_what_it_moved_and_where_that_was(name):
    pipeline = PipelineModel(Subject(memlab.sample(name).deallocate()))
    index = [stage.name for stage in pipeline.stages].index("early-frees")
    listing = pipeline.listing(index)
    moved = {op.id for step in pipeline.stages[index].steps for top in step.moved for op in top.walk()}
    for change in ("moved", "left"):
        marked = {row["id"] for row in listing["rows"] if row.get("change") == change}
        assert {step.op.id for step in pipeline.stages[index].steps} <= marked <= moved


def test_a_moved_free_has_the_line_where_it_now_is():
    steps = memlab.sample("refine_in_loop").deallocate()["early-frees"].steps
    assert [step.op.line for step in steps] == [step.facts["last"].line for step in steps] == [15, 15, 27]


def test_frees_are_counted_as_they_are_added():
    model = deciding_stages("refine_in_loop")[0]
    assert model.progress.counts()["frees"] == [0, 0, 0, 1, 1, 2, 3, 3, 4]


def test_a_callers_peak_follows_the_decisions_in_its_callee():
    caller = (
        "func.func @main(%in: memref<16xf32>) {\n  call @chain(%in) : (memref<16xf32>) -> ()\n  return\n}"
    )
    pipeline = PipelineModel(Subject(memlab.load(f"{chain(6)}\n{caller}").deallocate()))
    model = pipeline.model([stage.name for stage in pipeline.stages].index("early-frees"))
    for name in ("chain", "main"):
        assert [size // 64 for size, _ in model.lane_phases(model.functions[name]).peaks] == [5, 4, 3, 2]


def test_a_lane_ends_at_its_free_from_the_decision_that_adds_it():
    program = memlab.load("""func.func @f(%c: i1) -> f32 {
      %a = memref.alloc() : memref<f32>
      %r = scf.if %c -> memref<f32> {
        scf.yield %a : memref<f32>
      } else {
        %b = memref.alloc() : memref<f32>
        scf.yield %b : memref<f32>
      }
      %x = memref.load %r[] : memref<f32>
      %y = memref.load %a[] : memref<f32>
      return %y : f32
    }""")
    model = PipelineModel(Subject(program.apply("ownership-based-buffer-deallocation"))).model(1)
    freed = next(i for i, step in enumerate(model.stage.steps) if step.reason.startswith("%a is owned here"))
    assert freed < model.progress.last
    (lane,) = (x for x in lanes_at(model.lane_phases(model.functions["f"]), freed) if repr(x.value) == "%a")
    assert lane.frees == [lane.end]
