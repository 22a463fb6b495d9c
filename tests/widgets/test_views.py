"""The widgets as Python objects. test_browser.py has them in JupyterLab."""

import base64
import gzip
import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import ipywidgets
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CASES, require
from widget_programs import DOUBLE_FREE, HOSTILE

import memlab
from harness import generator, native
from memlab import widgets
from memlab.widgets import Compare, IRView, OriginGraph, OwnershipView, Timeline, Workbench

OWNERSHIP = "ownership-based-buffer-deallocation"
LOG = CASES / "reports" / "view_shift_retained_freed.print-ir-after-all.log"


@pytest.fixture(scope="module")
def loop():
    return memlab.sample("refine_in_loop").deallocate()


def everything(view):
    """Every question that the front end may ask, with its answer."""
    packed = re.search(r'\.open\("(.*)"\)', view.to_html())[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))["known"]


def assert_all_is_drawn(view):
    for question, answer in everything(view):
        assert "error" not in answer, question
        sections = answer["sections"] if question[0] == "graphs" else []
        pictures = (
            [answer] if question[0] == "drawing" else [s["picture"] for s in sections if "picture" in s]
        )
        for picture in pictures:
            ElementTree.fromstring(f"<svg>{picture['body']}</svg>")
            assert "nan" not in re.findall(r'"([^"]*?)%?"', picture["body"])


def test_step_and_stage_follow_each_other(loop):
    view, seen = Workbench(loop), []
    view.observe(lambda change: seen.append(change.new), "stage")
    view.stage = OWNERSHIP
    assert view.step == 2 + len(loop[OWNERSHIP].steps)
    view.step -= 1
    assert (view.stage, seen) == (2, [2])
    view.step = 10**6
    assert (view.step, view.program) == (view.last_step, loop.result)


def test_views_link_with_each_other_and_with_ipywidgets(loop):
    graph, timeline, slider = OriginGraph(loop), Timeline(loop), ipywidgets.IntSlider(max=100)
    ipywidgets.link((graph, "selection"), (timeline, "selection"))
    ipywidgets.link((slider, "value"), (timeline, "step"))
    ipywidgets.VBox([slider, graph, timeline])
    graph.selection = ["%next"]
    slider.value = 100
    assert timeline.stage == len(loop) - 1
    assert timeline.selected == [loop.result.value("%next")]


def test_selecting_a_value_goes_to_its_function(loop):
    assert Workbench(loop, selection=["%ones"]).function == "main"


@pytest.mark.parametrize(
    ("traits", "message"),
    [
        ({"selection": ["%nothing"]}, "%nothing is not defined"),
        ({"selection": [1.5]}, "cannot select"),
        ({"function": "nothing"}, "no function @nothing"),
        ({"stage": "nothing"}, "no stage is named"),
        ({"stgae": 1}, "no option 'stgae'"),
    ],
)
def test_a_mistaken_option_is_named(loop, traits, message):
    with pytest.raises(memlab.InputError, match=message):
        Workbench(loop, **traits)


def test_the_diff_is_by_identity_and_names_the_rule(loop):
    rows = IRView(loop, stage=OWNERSHIP).to_frame()
    added, changed = (rows[rows.change == change] for change in ("added", "changed"))
    assert added.made_by.str.startswith(f"{OWNERSHIP}: ").all()
    assert added.text.str.contains("bufferization.dealloc").any()
    assert [re.search(r"scf\.\w+", text)[0] for text in changed.text] == ["scf.for", "scf.yield"]
    lowered = IRView(loop, stage=-1).to_frame()
    assert lowered[lowered.text.str.contains("bufferization.dealloc")].change.unique().tolist() == ["removed"]


def test_a_pass_of_mlir_that_does_nothing_is_no_change(loop):
    assert not IRView(loop.result.apply("symbol-dce"), stage=1).to_frame().change.any()


def test_the_origin_graph_has_roots_and_labelled_edges(loop):
    rows = {
        tuple(row) for row in OriginGraph(loop).to_frame().fillna("")[["source", "kind", "buffer"]].values
    }
    assert {
        ("", "argument", "%input"),
        ("", "heap", "%seed"),
        ("%next", "yield", "%prev"),
        ("%last", "view", "%head"),
    } <= rows


@pytest.mark.parametrize("stage", [OWNERSHIP, -1])
def test_a_loop_owns_what_it_carries_if_its_flag_says_so(loop, stage):
    view = OwnershipView(loop, stage=stage)
    rows = view.to_frame().fillna("").drop_duplicates("buffer").set_index("buffer")
    assert rows.ownership.to_dict() == {
        "%input": "borrowed",
        "%seed": "owned",
        "%prev": "owned-if",
        "%next": "owned",
        "%last": "owned-if",
    }
    assert (rows.flag["%prev"], rows.fate["%prev"]) == ("%prev_owned", "freed if %prev_owned")
    assert "%seed arrives as %prev, borrowed" in view.to_svg()
    assert "%next arrives as %prev, owned" in view.to_svg()


def test_each_edge_of_a_diamond_brings_its_own_ownership():
    picture = OwnershipView(
        memlab.sample("copy_on_one_path").deallocate(), stage=-1, function="peek"
    ).to_svg()
    assert "%mine arrives as %data, owned" in picture
    assert "%shared arrives as %data, borrowed" in picture


@pytest.mark.parametrize(
    ("name", "printed"), [("refine_in_loop", ["0", "3"]), ("copy_on_one_path", ["7", "7"])]
)
def test_the_samples_get_a_flag_and_need_no_alias_check(name, printed):
    trace = memlab.sample(name).deallocate()
    assert (trace[-1].verdict, trace[-1].counts["alias_checks"]) == ("safe", 0)
    assert re.search(r"scf.if %\w+_owned", str(trace.result))
    assert trace.result.run().output.split() == printed


@pytest.mark.parametrize("steps", [0, 4])
def test_the_timeline_follows_the_run_that_the_user_asks_for(loop, steps):
    lanes = Timeline(loop.result, inputs={"%steps": steps}).to_frame()
    assert lanes.buffer.tolist() == ["%seed", *["%next"] * steps]
    assert set(lanes.fate) == {"freed"}


def test_a_run_opens_on_its_own_inputs(loop):
    view = Workbench(loop.result.run("refine", 2, lifetimes_only=True))
    assert (view.panes, len(view.to_frame())) == (["ir", "timeline"], 3)


def test_mistaken_inputs_are_named(loop):
    with pytest.raises(memlab.InputError, match="%steps takes numbers"):
        Timeline(loop.result, inputs={"%steps": "many"}).to_frame()


def test_faulty_input_opens_on_its_fault_with_the_refusal():
    view = Workbench(DOUBLE_FREE)
    assert (view.panes, len(view.trace)) == (["ir", "faults"], 1)
    assert "double-free" in view.to_frame().kind.tolist()
    assert "refuses" in view._outline["refusal"]
    assert view.selected == [view.program.value("%chosen")]
    assert_all_is_drawn(view)


def test_an_unknown_op_is_refused_at_its_line_and_the_input_still_shows():
    view = Workbench('func.func @f(%a: memref<f32>) {\n "my.op"(%a) : (memref<f32>) -> ()\n return\n}')
    assert [line for line, _ in view._outline["refused"]] == [2]
    assert "my.op" in view.to_svg()


def test_tensors_are_bufferized_first():
    view = Workbench("""func.func @f(%x: f32) -> tensor<2xf32> {
      %t = tensor.from_elements %x, %x : tensor<2xf32>
      return %t : tensor<2xf32>
    }""")
    assert view.trace[view.stage].name == "one-shot-bufferize"
    assert "heap" in view.to_frame().kind.tolist()


def test_a_program_is_compared_with_mlirs_pipeline():
    table = Compare(memlab.sample("refine_in_loop")).to_frame()
    assert table.verdict.to_dict() == {"memlab": "safe", "MLIR": "safe"}


def test_mlirs_side_keeps_its_name_when_its_passes_refuse():
    assert Compare(memlab.sample("shared_memory_tiles")).to_frame().index.tolist() == ["memlab", "MLIR"]


def test_a_blamed_pass_opens_on_its_stage_and_fault():
    blamed = memlab.blame(LOG)
    view = Workbench(blamed)
    assert (view.trace[view.stage].name, view.panes) == (
        "bufferization-lower-deallocations",
        ["ir", "faults", "edit"],
    )
    assert view._outline["summary"] == blamed.summary
    assert_all_is_drawn(view)


def test_a_stage_that_cannot_be_read_spoils_no_other():
    damaged = LOG.read_text().replace("memref.view", "memref.nonsense", 1)
    listings = [answer for question, answer in everything(Workbench(damaged)) if question[0] == "listing"]
    assert ["error" in answer for answer in listings].count(True) == 1 < len(listings)


@pytest.mark.parametrize(
    "view",
    [
        name
        for name in widgets.__all__
        if name[0].isupper() and name not in ("View", "ExerciseView", "Gallery")
    ],
)
def test_every_view_has_a_static_picture_and_a_table(view, loop):
    widget = getattr(widgets, view)(loop, stage=-1)
    bundle, _ = widget._repr_mimebundle_()
    assert "application/vnd.jupyter.widget-view+json" in bundle
    assert "refine" in "".join(ElementTree.fromstring(bundle["image/svg+xml"]).itertext())
    assert "var(" not in bundle["image/svg+xml"]
    assert len(widget.to_frame().columns) > 3


def test_users_text_stays_text_in_a_saved_picture(tmp_path):
    view = Workbench(HOSTILE, panes=["ir", "origins", "ownership", "timeline", "faults"])
    view.save(tmp_path / "all.svg")
    picture = ElementTree.parse(tmp_path / "all.svg").getroot()
    assert not {"script", "img", "b"} & {element.tag.partition("}")[2] for element in picture.iter()}
    assert "<script>window.hacked=1" in "".join(picture.itertext())


@settings(max_examples=3)
@given(st.integers(0, 10**6))
def test_every_pane_draws_for_generated_programs(seed):
    assert_all_is_drawn(Workbench(generator.program(seed, size=6)))


def test_inputs_may_be_lists():
    program = memlab.load("""func.func @f(%in: memref<?x?xi8>) {
      %c1 = arith.constant 1 : index
      %n = memref.dim %in, %c1 : memref<?x?xi8>
      %a = memref.alloc(%n) : memref<?xi8>
      return
    }""")
    assert "77 B" in Timeline(program, inputs={"%in shape": [4, 77]}).to_svg()
    with pytest.raises(memlab.InputError, match="whole numbers"):
        Timeline(program, inputs={"%in shape": "4, inf"}).to_frame()


def test_only_python_must_name_a_function_of_the_current_stage(loop):
    view = Workbench(loop)
    view.set_state({"function": "elsewhere"})
    assert view.function == "elsewhere"
    with pytest.raises(memlab.InputError, match="no function @nowhere"):
        view.function = "nowhere"


def test_importing_the_widgets_starts_no_thread():
    code = "import threading; threading.Thread.start = None; import memlab.widgets"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_every_pane_draws_on_the_llvm_dialect():
    require("mlir-opt-22")
    program = memlab.load(CASES / "faulty" / "select_freed_with_operand.mlir", opt_tool="mlir-opt-22")
    view = Workbench(program.apply(*native.LOWERING[3:], upstream=True))
    view.stage = len(view.trace) - 1
    assert_all_is_drawn(view)
    assert view.program is view.trace.result and len(view.to_frame("timeline")) > 0


def test_lowered_loops_that_only_compute_are_folded():
    require("mlir-opt-22")
    fills = "linalg.fill ins(%x : f32) outs(%a : memref<4x4xf32>)\n" * 8
    text = f"""func.func @f(%x: f32) {{ %a = memref.alloc() : memref<4x4xf32>
    {fills} memref.dealloc %a : memref<4x4xf32>  return }}"""
    lowered = memlab.load(text, opt_tool="mlir-opt-22").apply(*native.LOWERING[3:], upstream=True)
    picture = OwnershipView(lowered, stage=len(lowered) - 1).to_svg()
    assert "%a" in picture and "freed" in picture and "^bb" not in picture
