import json
from xml.etree import ElementTree

import pytest
from support import CASES
from widget_programs import chain

import memlab
from memlab.widgets import Timeline, Workbench

OWNERSHIP = "ownership-based-buffer-deallocation"

TRANSFER = """func.func @f(%out: memref<64xf32, 1>) {
  %c0 = arith.constant 0 : index
  %n = arith.constant 64 : index
  %a = memref.alloc() : memref<64xf32>
  %tag = memref.alloca() : memref<1xi32>
  memref.dma_start %a[%c0], %out[%c0], %n, %tag[%c0] : memref<64xf32>, memref<64xf32, 1>, memref<1xi32>
  memref.dma_wait %tag[%c0], %n : memref<1xi32>
  memref.dealloc %a : memref<64xf32>
  return
}"""
TASK = """func.func @f(%x: f32) {
  %a = memref.alloc() : memref<f32>
  "omp.task"() ({
    memref.store %x, %a[] : memref<f32>
    "omp.terminator"() : () -> ()
  }) : () -> ()
  "omp.taskwait"() : () -> ()
  memref.dealloc %a : memref<f32>
  return
}"""


def words(view):
    return " ".join(ElementTree.fromstring(view.to_svg()).itertext())


def at_decision(view, stage, number):
    view.stage = stage
    view.step -= len(view.trace[stage].steps) - number
    return view


def test_the_still_picture_shows_only_the_frees_that_are_decided():
    view = Workbench(memlab.sample("refine_in_loop"), panes=["timeline"], stage=OWNERSHIP)
    marks = view.to_svg().count('class="ml-free')
    assert marks == 3
    assert at_decision(view, OWNERSHIP, 0).to_svg().count('class="ml-free') == 0
    assert "the pass is under way" in words(view)


def test_the_still_picture_of_a_long_function_shows_the_selection_and_says_what_it_leaves_out():
    shown = words(Timeline(memlab.load(chain(300)), selection=["%b100"]))
    assert "88–111 of 300 lanes" in shown
    assert "%b100" in shown and "%b200" not in shown


def test_a_call_has_a_lane_and_the_counts_have_the_same_peak():
    view = Workbench(CASES / "memory" / "held_across_a_call.mlir", function="main", panes=["timeline"])
    for stage, size in ((OWNERSHIP, "8 KiB"), ("early-frees", "4 KiB")):
        view.stage = stage
        assert f"Peak {size}" in words(view) and "ƒ @layer" in words(view)
        assert view._session.answer(["summary", "main", view.stage])["peak"] == size


def test_the_peak_of_a_run_that_was_cut_short_is_a_lower_bound():
    program = memlab.sample("keep_the_best").deallocate().result
    assert "Peak of this run 8 B" in words(Timeline(program, function="best", inputs={"%tries": 5}))
    endless = words(Timeline(program, function="best", inputs={"%tries": 10**9}))
    assert "Peak of this run ≥8 B, a lower bound: the run did not finish" in endless


def test_a_lane_takes_few_bytes_to_send():
    view = Timeline(memlab.load(chain(500)).deallocate().result)
    answer = view._session.answer(["timeline", 0, "", None, False])
    assert len(answer["lanes"]["id"]) == 500
    assert len(json.dumps(answer, separators=(",", ":"))) < 500 * 130


def test_the_still_picture_has_rows_for_the_host_and_its_streams():
    view = Workbench(memlab.load(CASES / "async/free_before_wait.mlir"), panes=["timeline"])
    assert "host stream 1" in words(view) and "pending work" in words(view)
    assert view.to_svg().count('class="ml-race"') == 1


@pytest.mark.parametrize("inputs", [None, {}])
@pytest.mark.parametrize("text", [TRANSFER, TASK], ids=["transfer", "task"])
def test_a_buffer_is_needed_until_the_wait_for_its_work(text, inputs):
    answer = Timeline(memlab.load(text))._session.answer(["timeline", 0, "f", inputs, False])
    (bar,) = answer["streams"]["bars"]
    assert bar["is_awaited"] and answer["ops"]["line"][bar["end"]] == 7
    assert answer["lanes"]["needed"][0] == bar["end"]
    assert bar["start"] == answer["ops"]["id"].index(bar["id"])
