"""The Source and Advice panes, and source places in the other panes."""

import base64
import gzip
import json
import re

import pytest
from support import CASES

import memlab
from memlab.cli import main

MIB = 1 << 20
ATTENTION = CASES / "memory/attention.mlir"
COMMENT = "reads the old cache"


@pytest.fixture(scope="module")
def attention():
    return memlab.load(ATTENTION).peak()


def unpacked(page):
    return gzip.decompress(base64.b64decode(re.search(r'\.open\("(.*)"\)', page)[1])).decode()


def usage(view):
    return view._session.answer(["usage", view._focus.twin, view.function, view.inputs])


def test_the_lines_and_each_row_of_the_charts_add_up_to_the_peak(attention):
    view = memlab.Workbench(attention)
    lines = view.to_frame("source").set_index("line")
    assert lines.held.sum() == lines.held_in_calls[18] == attention.peak_bytes
    assert (lines.held[6], lines.held[7], lines.held[14], lines.held[8]) == (4 * MIB, 6 * MIB, 4 * MIB, 0)
    assert lines.allocated.sum() == memlab.Workbench(attention, stage=1).to_frame("source").held.sum()
    charts = usage(view)["charts"]
    assert [box.name for box in charts["Scope"] if box.depth == 1] == ["attn", "mul"]
    assert [box.name for box in charts["Call stack"]][:4] == [
        "@main",
        "<module>:18",
        "block:14",
        "attention:7",
    ]
    for chart in charts.values():
        assert sum(box.bytes for box in chart if box.id) == chart[0].bytes == attention.peak_bytes


def test_without_places_the_lines_are_the_mlirs_and_a_callee_counts_once():
    trace = memlab.load(CASES / "memory/held_across_a_call.mlir").apply(
        "buffer-deallocation-pipeline", upstream=True
    )
    view = memlab.Workbench(trace, stage=-1, function="main")
    lines, text = view.to_frame("source").set_index("line"), trace[0].program.module.source.lines
    assert all("memref.alloc" in text[line - 1] for line in lines.query("held > 0").index)
    assert (lines.allocated.sum(), lines.held.sum(), lines.held_in_calls.sum()) == (8192, 8192, 4096)
    assert [box.name for box in usage(view)["charts"]["Scope"]] == ["@main", "%a", "@layer", "%tmp"]


def test_dynamic_sizes_come_from_a_run_or_a_report():
    program = memlab.load(
        "func.func @f(%n: index) -> memref<?xi8> {\n%a = memref.alloc(%n) : memref<?xi8>\nreturn %a : memref<?xi8>\n}"
    )
    assert usage(memlab.Workbench(program))["hasUnsized"]
    for view in (memlab.Workbench(program, inputs={"%n": 48}), memlab.Workbench(program.peak("f", 48))):
        assert view.to_frame("source")[["line", "allocated", "held"]].values.tolist() == [[2, 48, 48]]


def test_what_is_saved_holds_source_text_only_when_asked(attention):
    def saved(view):
        return [view.to_svg(), json.dumps([view._repr_mimebundle_()[0], view.get_state()])]

    view = memlab.Workbench(attention, panes=["source"])
    assert COMMENT in str(view._session.answer(["text", 0, "attention.py"]))
    assert not any(COMMENT in each or "softmax(" in each for each in saved(view))
    view.embed_source = True
    assert all(COMMENT in each for each in saved(view))


@pytest.mark.parametrize("flags", [[], ["--embed-source"]])
def test_a_report_embeds_source_only_when_asked(tmp_path, flags):
    path = memlab.course.catalogue()["key_cache"].path
    assert main(["report", str(path), "-o", str(tmp_path / "page.html"), *flags]) == 0
    assert ("cache.at[slot]" in unpacked((tmp_path / "page.html").read_text())) == bool(flags)


def test_text_that_was_not_read_from_a_file_allows_no_folder(monkeypatch):
    monkeypatch.chdir(ATTENTION.parent)
    program = memlab.load(ATTENTION.read_text(), name="attention.mlir")
    assert not memlab.widgets.IRView(program)._session.answer(["text", 0, "attention.py"])["lines"]


def test_a_model_opens_on_its_source_and_no_advice_is_tried_for_the_first_draw():
    view = memlab.Workbench(memlab.sample("key_cache"))
    assert (view.panes, view.step, view.inputs) == (["ir", "source"], view.last_step, None)
    view.panes = ["source", "advice"]
    view._repr_mimebundle_()
    assert not view._pipeline.peak_report.has_trials
    assert view.to_frame("advice").iloc[0][["name", "saving_bytes"]].tolist() == ["read-before-write", 4096]


def test_a_conflict_has_its_three_places_and_lanes_have_theirs(attention):
    session = memlab.Workbench(attention)._session
    [conflict] = [
        x["conflict"] for x in session.answer(["listing", "main", 1])["decisions"] if "conflict" in x
    ]
    assert [op["place"] for op in conflict] == [("attention.py", line) for line in (14, 6, 8)]
    lanes = session.answer(["timeline", 1, "main", None, False])["lanes"]
    assert all("attention.py:" in source for source in lanes["source"]["values"])


def test_advice_on_mlirs_own_pipeline_is_measured_against_that_pipeline():
    passes = "one-shot-bufferize=bufferize-function-boundaries", "buffer-deallocation-pipeline"
    trials = memlab.Workbench(memlab.load(ATTENTION).apply(*passes, upstream=True)).to_frame("advice")
    savings = trials.set_index("name").saving_bytes
    assert savings["early-frees"] > 0 and savings["eliminate-empty-tensors"] == 0


def test_what_an_earlier_call_leaked_is_owned_up_to():
    text = (CASES / "memory/held_across_a_call.mlir").read_text()
    twice = text.replace("%x = func.call", "%w = func.call @layer() : () -> f32\n%x = func.call")
    view = memlab.Workbench(twice, function="main")
    assert (view.to_frame("source").held.sum(), usage(view)["unlisted"]) == (8192, 4096)


def test_advice_waits_to_be_asked_if_the_passes_make_the_program_large(monkeypatch):
    view = memlab.Workbench(ATTENTION)
    monkeypatch.setattr("memlab.widgets.panes.memory.advice._QUICK_TO_TRY", view._pipeline.op_count(0))
    assert not view._session.answer(["copies"])["isQuick"]
