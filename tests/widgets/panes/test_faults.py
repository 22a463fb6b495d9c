"""A fault's picture and replay, the verdicts, and the judgement on a log."""

from xml.etree import ElementTree

import pytest
from support import CASES, cases

import memlab
from memlab.diagnose.common.tool_pipeline import ToolPipeline
from memlab.widgets import FaultView, Workbench

PIPELINE = "--buffer-deallocation-pipeline"
OWNERSHIP = "ownership-based-buffer-deallocation"
LONG_RUN = """func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant TRIPS : index
  %a = memref.alloc() : memref<f32>
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%held = %a) -> memref<f32> {
    %x = memref.load %held[] : memref<f32>
    scf.yield %held : memref<f32>
  }
  memref.dealloc %a : memref<f32>
  memref.dealloc %last : memref<f32>
  return
}"""


def ask(view, *request):
    return view._session.answer(list(request))


def verdicts(view):
    return [ask(view, "verdict", "main", stage) for stage in range(len(view.trace))]


def drawn(view, style="ml-event"):
    """The lines of text of each row, or of each lane."""
    picture = ElementTree.fromstring(f"<svg>{ask(view, 'life', view.stage, 0)['body']}</svg>")
    groups = (group for group in picture if style in group.get("class", "").split())
    return [[text.text or "" for text in group.iter("text")] for group in groups]


def log_of(program, passes):
    return memlab.load_log(ToolPipeline(passes, program.tool).log(program), program=program)


@pytest.mark.parametrize("path", cases("faulty"))
def test_every_fault_has_a_picture_and_a_replay_that_visits_each_row(path):
    fault = memlab.load(path).check().faults[0]
    view = FaultView(fault)
    story, frames = ask(view, "fault", 0, 0)["story"], ask(view, "replay", 0, 0)["frames"]
    assert story[-1]["id"] == frames[-1]["op"]
    assert frames[-1]["fault"].startswith(fault.kind)
    assert fault.allocation_op.id in [note["id"] for note in story]
    assert len(drawn(view, "ml-name-lane")) == len({link.value for link in (*fault.chain, *fault.free_chain)})
    steps = [event.step for event in view._session.panes["faults"]._replay(0, 0).events]
    assert steps == sorted(steps)
    assert set(steps) - {0} <= {frame["step"] for frame in frames}


def test_the_picture_has_each_trip_and_hand_over_in_order():
    view = FaultView(memlab.load(CASES / "faulty" / "pingpong_early_free.mlir").run())
    assert [row[1] for row in drawn(view) if not row[1].startswith("linalg")] == [
        "① %scratch is allocated here",
        "scf.for is in iteration 1",
        "scf.for hands %scratch on as %next",
        "scf.for is in iteration 2",
        "scf.yield hands %next on as %cur",
        "scf.for is in iteration 3",
        "scf.yield hands %cur on as %next",
        "scf.for ran 3 times",
        "scf.yield hands %next on as %r#0",
        "② freed here as %scratch",
        "③ used here as %r#0",
    ]


def test_the_picture_leaves_out_branches_that_had_no_part_in_it():
    view = FaultView(memlab.load(CASES / "faulty" / "zero_trip_result_is_init.mlir").run().faults[0])
    events = view._session.panes["faults"]._replay(0, 0).events
    assert [event.words for event in events if event.kind == "decision"] == ["scf.for ran 0 times"]


def test_a_long_run_has_a_short_picture_and_says_what_its_replay_drops():
    view = FaultView(memlab.load(LONG_RUN.replace("TRIPS", "3000")).run())
    rows, replay = [" ".join(row) for row in drawn(view)], ask(view, "replay", 0, 0)
    assert len(rows) < 35
    assert any("ran 3,000 times" in row for row in rows) and any("left out" in row for row in rows)
    assert replay["dropped"] + len(replay["frames"]) == replay["frames"][-1]["step"] > 6000
    assert "memref.alloc" in replay["frames"][0]["text"]


def test_a_given_fault_comes_first_and_hides_no_other():
    blamed = memlab.blame(memlab.sample("packet_payload"), PIPELINE)
    guilty, after_cse, _ = verdicts(Workbench(blamed))[blamed.stage :]
    assert guilty["label"] == after_cse["label"] == "use after free +1"
    assert len(guilty["faults"]) == len(blamed.trace[blamed.stage].check().faults)
    assert (guilty["guilt"], "guilt" in after_cse) == ("culprit", False)


def test_a_log_opens_on_the_pass_that_changes_the_result():
    log = log_of(memlab.sample("clone_hides_a_write"), PIPELINE)
    view = Workbench(log)
    assert (view.trace[view.stage].name, view.panes) == (OWNERSHIP, ["edit"])
    guilty, *later = verdicts(view)[view.stage :]
    assert {each["label"] for each in (guilty, *later)} == {"wrong result"}
    assert [view._model.nodes[op].name for op in guilty["edits"]] == ["bufferization.clone"]
    assert Workbench(log, blame=False).stage == 0


def test_a_leak_that_was_in_the_input_marks_no_pass():
    program = memlab.sample("leak_on_the_error_path")
    view = Workbench(ToolPipeline("--cse --symbol-dce", program.tool).log(program))
    assert {(each["verdict"], each["label"], each.get("guilt")) for each in verdicts(view)} == {
        ("pending", "leaks from the start", None)
    }


def test_the_story_names_the_pass_that_made_a_free_and_the_one_that_moved_it():
    log = log_of(memlab.sample("read_through_transpose"), f"{PIPELINE} --optimize-allocation-liveness")
    past = "made by bufferization-lower-deallocations and moved by optimize-allocation-liveness"
    assert past in str(memlab.blame(log))
    assert any(past in " ".join(row) for row in drawn(Workbench(log)))


def test_nothing_to_check_is_not_called_safe():
    (verdict,) = verdicts(FaultView("func.func private @f(memref<f32>)"))
    assert (verdict["verdict"], verdict["label"]) == ("empty", "nothing to check")


def test_a_verdict_has_the_open_questions_and_the_hazards_of_lowering():
    undecided = FaultView(
        memlab.load('func.func @f(%a: memref<f32>) {\n "my.op"(%a) : (memref<f32>) -> ()\n return\n}')
    )
    hazardous = FaultView(memlab.sample("packet_payload").apply(PIPELINE, upstream=True)[OWNERSHIP])
    for view, field in ((undecided, "questions"), (hazardous, "lowering_hazards")):
        (section,) = (each for each in verdicts(view)[0]["sections"] if each["warning"])
        found = getattr(view.trace[0].check(), field)
        assert [op for op, _ in section["notes"]] == [question.op.id for question in found]
        assert section["title"] in view.to_svg().replace("&#x27;", "'")


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (
            "uninitialized-read",
            "%a = memref.alloca() : memref<i32>\n%x = memref.load %a[] : memref<i32>\nvector.print %x : i32",
        ),
        ("stack-overflow", "%a = memref.alloca() : memref<100000000xi32>"),
        (
            "double-free",
            "%a = bufferization.alloc_tensor() : tensor<2xi32>"
            + "\nbufferization.dealloc_tensor %a : tensor<2xi32>" * 2,
        ),
    ],
)
def test_faults_of_a_full_run_are_drawn_too(kind, body):
    view = FaultView(memlab.load(f"func.func @main() {{\n{body}\nreturn\n}}").run())
    assert ask(view, "replay", 0, 0)["frames"][-1]["fault"].startswith(kind)
    numbered = [row[1] for row in drawn(view) if row[1][0] in "①②③"]
    assert numbered == [note["text"] for note in ask(view, "fault", 0, 0)["story"]]


def test_the_picture_of_an_unset_value_shows_the_load_and_no_outcome_of_the_branch():
    program = memlab.load("""func.func @main() {
      %b = memref.alloc() : memref<i1>
      %c = memref.load %b[] : memref<i1>
      memref.dealloc %b : memref<i1>
      scf.if %c { vector.print %c : i1 }
      return
    }""")
    rows = [row[1] for row in drawn(FaultView(program.run().faults[0]))]
    assert rows == ["① %b is allocated here", "memref.load reads %b", "② an unset element is used here"]


def test_a_tensor_is_made_and_not_allocated():
    program = memlab.load("""func.func @main() -> f32 {
      %i = arith.constant 20 : index
      %t = arith.constant dense<1.0> : tensor<16xf32>
      %x = tensor.extract %t[%i] : tensor<16xf32>
      return %x : f32
    }""")
    assert drawn(FaultView(program.run().faults[0]))[0][1] == "① %t is made here"


def test_an_op_whose_accesses_are_unknown_is_marked_as_not_checked():
    view = FaultView(
        memlab.load('func.func @f(%a: memref<f32>) {\n "my.op"(%a) : (memref<f32>) -> ()\n return\n}')
    )
    assert [status for status, _ in verdicts(view)[0]["bounds"].values()] == ["unchecked"]
