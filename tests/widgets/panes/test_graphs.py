"""The origins and ownership panes: what they show at a decision, and how they sum up a large function."""

from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from widget_programs import chain

import memlab
from harness import generator
from memlab.samples import sample_paths
from memlab.widgets import OriginGraph, OwnershipView, Workbench
from memlab.widgets.panes.origin_names import OriginNames
from memlab.widgets.panes.ownership_cards import OwnershipCards
from memlab.widgets.panes.ownership_rows import ByDecision
from memlab.widgets.session.pipeline_model import PipelineModel
from memlab.widgets.session.subjects import Subject

OWNERSHIP = "ownership-based-buffer-deallocation"
TOPICS = ("branches", "functions", "loops", "memory", "views")
NAMES = [name for name, path in sample_paths().items() if path.parent.name in TOPICS]


def words(view):
    """The text that shows in a view's picture."""

    def shown(element):
        if element.get("class") not in ("ml-absent", "ml-to-come"):
            yield from [element.text] if element.tag.endswith("}text") else ()
            for child in element:
                yield from shown(child)

    return "\n".join(shown(ElementTree.fromstring(view.to_svg())))


def graph_at(names, links, decision):
    return (
        {(name.value.id, name.origin and name.origin.kind) for name in names if name.span.holds(decision)},
        {(edge.source.id, edge.target.id, edge.kind) for edge, span in links if span.holds(decision)},
    )


def fates_of(entries):
    return {(entry.value.id, str(fate)) for entry in entries for fate in entry.fates}


def assert_decisions_lead_from_stage_to_stage(program):
    pipeline = PipelineModel(Subject(program.deallocate(reuse=True, arena=True)))
    for model in (pipeline.model(i) for i, stage in enumerate(pipeline.stages) if stage.steps):
        last = model.progress.last
        for name, function in model.functions.items():
            if not (earlier := model.earlier(function)):
                continue
            old, new = model.cached_before(OriginNames, name), OriginNames(model, name)
            both = new.since(old, model.progress)
            assert graph_at(*both, -1) == graph_at(*old.whole(), None)
            assert graph_at(*both, last) == graph_at(*new.whole(), None)

            old, new = OwnershipCards(model.before.stage, earlier), OwnershipCards(model.stage, function)
            changes = ByDecision(old, new, model.progress)
            rows = [phase for card in new.cards for row in changes.rows(card) for phase in row]
            first, final = ([entry for span, entry in rows if span.holds(d)] for d in (-1, last))
            assert fates_of(first) == fates_of(entry for card in old.cards for entry in card.entries)
            assert [(e.value, str(e.holding), e.fate) for e in final] == [
                (e.value, str(e.holding), e.fate) for card in new.cards for e in card.entries
            ]


@pytest.mark.parametrize("name", NAMES)
def test_decisions_lead_from_stage_to_stage_in_samples(name):
    assert_decisions_lead_from_stage_to_stage(memlab.sample(name))


@settings(max_examples=8)
@example(5)  # a body moves to a new function
@example(6)  # a call comes to return a buffer of its own
@given(st.integers(0, 10**6))
def test_decisions_lead_from_stage_to_stage_in_generated_programs(seed):
    assert_decisions_lead_from_stage_to_stage(memlab.load(generator.program(seed, size=14)))


def test_a_card_says_freed_from_the_decision_that_frees():
    view = Workbench(memlab.sample("refine_in_loop"), panes=["ownership"], stage=OWNERSHIP, function="refine")
    steps = view.trace[OWNERSHIP].steps
    freeing = view.step - len(steps) + next(i for i, step in enumerate(steps) if step.rule == "free")
    view.step = freeing - 1
    assert "freed" not in words(view)
    view.step = freeing
    assert [line for line in words(view).split("\n") if "freed" in line] == ["freed if %prev_owned"]


def test_a_saved_listing_has_only_the_decisions_so_far():
    view = Workbench(memlab.sample("refine_in_loop"), panes=["ir"], stage=OWNERSHIP)
    view.step -= len(view.trace[OWNERSHIP].steps)
    assert "dealloc " not in words(view) and "%prev_owned" not in words(view)
    view.step += 3
    assert words(view).count("bufferization.dealloc") == 1


def test_a_large_function_is_summed_up():
    result = memlab.load(chain(1204)).deallocate().result
    assert "1,204 buffers with no other name · heap" in words(OriginGraph(result))
    cards = words(OwnershipView(result))
    assert "1,204 buffers owned, freed" in cards
    assert "%b0" in cards and "%b1" not in cards


@pytest.mark.parametrize(("truth", "is_freed"), [("true", True), ("false", False)])
def test_a_constant_is_no_flag(truth, is_freed):
    cards = words(
        OwnershipView(f"""func.func @f() {{
          %flag = arith.constant {truth}
          %a = memref.alloc() : memref<4xf32>
          scf.if %flag {{
            memref.dealloc %a : memref<4xf32>
          }}
          return
        }}""")
    )
    assert "%flag" not in cards
    assert ("freed" in cards) == is_freed
