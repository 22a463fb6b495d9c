import json
import re

import pytest
from real_logs import log_of, opt
from support import CASES, cases, memlab_command, require

import memlab
from memlab.diagnose import replay_unsound_ownership
from memlab.diagnose.blaming import bisection
from memlab.errors import InputError, MemlabError
from memlab.passes.registry import OWNERSHIP, PASSES

LOWER, LIVENESS, HOISTING = (
    "bufferization-lower-deallocations",
    "optimize-allocation-liveness",
    "buffer-loop-hoisting",
)
PIPELINE = "--buffer-deallocation-pipeline"
SHIPPED = CASES / "reports" / "view_shift_retained_freed.print-ir-after-all.log"
BOTH = ("--mlir-print-ir-before-all", "--mlir-print-ir-after-all")
# What each case's header says of mlir-opt-22. The others are clean, or are refused.
GUILTY = {
    "dyn_call_result_live_across_cf": (OWNERSHIP, "crash"),
    "gpu_alloc": (OWNERSHIP, "invalid-free"),
    "liveness_raw_pointer": (LIVENESS, "use-after-free"),
    "liveness_stored_descriptor": (LIVENESS, "use-after-free"),
    "liveness_transpose": (LIVENESS, "use-after-free"),
    "loaded_buffer_inherits_ownership": (OWNERSHIP, "invalid-free"),
    "loop_hoist_after_dealloc": (HOISTING, "use-after-free"),
    "loop_hoist_transpose_carried": (HOISTING, "wrong-result"),
    "out_params_same_twice": ("buffer-results-to-out-params", "crash"),
    "promote_in_loop_stack_overflow": ("promote-buffers-to-stack", "stack-overflow"),
    "return_argument_write": (OWNERSHIP, "wrong-result"),
    "scf_result_live_across_diamond": (OWNERSHIP, "crash"),
    "stored_buffer_escapes": (OWNERSHIP, "use-after-free"),
    "vector_mask": (OWNERSHIP, "invalid-ir"),
    "view_shift_retained_freed": (LOWER, "use-after-free"),
}
UNDECIDED = {
    "loop_hoist_affine_parallel": HOISTING,
}


def case(name):
    text = (CASES / "passes" / f"{name}.mlir").read_text()
    return text, re.match(r"// flags: (.*)", text)[1].split()


def blame_22(text, passes):
    require("mlir-opt-22")
    return memlab.blame(text, passes, opt_tool="mlir-opt-22")


@pytest.mark.parametrize("path", cases("passes"))
def test_every_case(path):
    text, flags = case(path.stem)
    results = [blame_22(text, flags)]
    if path.stem in GUILTY or "refuse" in path.stem:
        results.append(memlab.blame(log_of(text, *flags, *BOTH)))
    for result in results:
        assert (result.pass_name, result.kind) == GUILTY.get(path.stem, (None, None))
        if path.stem in UNDECIDED:
            assert f"undecided from {UNDECIDED[path.stem]} on" in result.summary
        elif path.stem in GUILTY:
            assert result.suspects == [result.pass_name] == [result.trace[result.stage].name]
        else:
            assert result.verdict == ("refused" if "22: REFUSES" in text else "safe")
        assert result.summary in str(result) and json.dumps(result.to_json())


def test_the_bundled_tool_and_a_textual_pipeline():
    text, _ = case("liveness_transpose")
    result = memlab.blame(
        text, f"--pass-pipeline=builtin.module(buffer-deallocation-pipeline, func.func(cse, {LIVENESS}))"
    )
    assert result.pass_name == LIVENESS
    assert [(change.action, change.op.name) for change in result.changes] == [("moved", "memref.dealloc")]
    assert result.trace[result.stage].program.run(result.witness).faults[0].kind == "use-after-free"
    assert result.trace[result.stage - 1].program.run(result.witness).verdict == "safe"
    assert list(result.to_frame()["blamed"])[-2:] == [False, True]


def test_any_pipeline_flag_is_taken_apart():
    text, _ = case("return_same_twice")
    names = [
        stage.name
        for stage in blame_22(text, "--mlir-disable-threading --test-options-pass-pipeline --cse").trace
    ]
    assert "test-options-pass" in names and "test-options-pass-pipeline" not in names


@pytest.mark.parametrize("name", ["scf_result_live_across_diamond", "out_params_same_twice", "vector_mask"])
def test_failures_in_a_log_of_after_dumps(name):
    text, flags = case(name)
    result = memlab.blame(log_of(text, *flags))
    assert (result.pass_name, result.kind) == GUILTY[name]


def test_a_crash_that_the_log_cannot_place():
    text, flags = case("scf_result_live_across_diamond")
    result = memlab.blame(log_of(text, *flags).partition("PLEASE")[0] + "Segmentation fault (core dumped)\n")
    assert (result.pass_name, result.kind) == (None, "crash")
    assert "after canonicalize" in result.summary


def test_an_unreadable_stage_makes_a_range():
    dumps = re.split(r"(?=// -----//)", SHIPPED.read_text())
    dumps[6] = dumps[6].replace("scf.if", "mine.when", 1)
    result = memlab.blame("".join(dumps))
    assert result.suspects == [LOWER, "cse"]
    assert list(result.undecided) == [5] and "no dialect 'mine'" in str(result)
    with pytest.raises(MemlabError):
        result.trace[5].program  # noqa: B018
    assert list(result.trace.to_frame()["verdict"])[4:7] == ["safe", "undecided", "fault"]


@pytest.mark.parametrize("name", ["view_shift_retained_freed", "return_argument_write", "execute_region"])
def test_a_long_log_is_bisected_to_the_same_pass(name, monkeypatch):
    text, flags = case(name)
    lowering = [
        "--convert-linalg-to-loops",
        "--convert-scf-to-cf",
        "--convert-bufferization-to-memref",
        "--finalize-memref-to-llvm",
        "--convert-to-llvm",
        "--canonicalize",
    ]
    log = log_of(text, *flags, *lowering)
    monkeypatch.setattr(bisection, "_MOST_BYTES_JUDGED_IN_ORDER", 0)
    result = memlab.blame(log)
    assert (result.pass_name, result.kind) == GUILTY.get(name, (None, None))
    assert len(result.suspects) <= 1 and (result.pass_name or len(result.to_frame()) == len(result.trace))


def test_a_fault_in_the_first_dump_does_not_hide_a_later_one():
    faulty = (
        (CASES / "faulty" / "hoisted_size_too_small.mlir")
        .read_text()
        .replace("@main", "@other")
        .replace("memref.dealloc", "//")
    )
    assert memlab.blame(log_of(faulty, "--cse")).suspects == ["input", "cse"]
    assert memlab.blame(
        log_of(faulty + case("view_shift_retained_freed")[0], "--cse", PIPELINE)
    ).suspects == [LOWER]


def test_the_first_pass_of_a_log_is_judged_only_with_the_input():
    text, flags = case("loop_hoist_transpose_carried")
    log = log_of(text, *flags)
    assert "does not show whether buffer-loop-hoisting" in memlab.blame(log).summary
    assert memlab.blame(log, program=text).pass_name == HOISTING
    text, _ = case("stored_buffer_escapes")
    assert memlab.blame(log_of(text, f"--{OWNERSHIP}")).suspects == ["input", OWNERSHIP]


def test_a_fault_of_the_input_is_nobodys_and_hides_no_other():
    faulty = (CASES / "faulty" / "select_freed_with_operand.mlir").read_text()
    result = blame_22(faulty, "--inline --canonicalize --cse")
    assert (result.pass_name, result.kind, result.stage) == (None, "double-free", 0)
    sound = opt(case("liveness_transpose")[0].replace("@main", "@other"), PIPELINE).stdout
    result = blame_22(
        faulty + sound, f"--pass-pipeline=builtin.module(builtin.module(func.func({LIVENESS})))"
    )
    assert (result.pass_name, result.fault.function) == (LIVENESS, "other")


GROWS = """func.func @main() {
  %a = memref.alloc() : memref<2xi8>
  %b = memref.realloc %a : memref<2xi8> to memref<4xi8>
  memref.dealloc %b : memref<4xi8>
  return
}"""
TENSORS = """func.func @f(%x: f32, %i: index) -> f32 {
  %t = tensor.from_elements %x, %x, %x, %x : tensor<4xf32>
  %v = tensor.extract %t[%i] : tensor<4xf32>
  return %v : f32
}"""


@pytest.mark.parametrize(
    ("text", "passes", "guilty"),
    [
        (GROWS, "--cse --expand-realloc=emit-deallocs=false --cse", "expand-realloc"),
        (GROWS, "--expand-realloc", None),
        (TENSORS, "--one-shot-bufferize --cse", None),
        (f"{TENSORS}\n{GROWS}", "--one-shot-bufferize --cse", None),
        (TENSORS, f"--one-shot-bufferize --cse {PIPELINE}", None),
        (case("return_same_twice")[0], "--cse", None),
        (
            GROWS.replace("alloc()", "alloc() {bufferization.manual_deallocation}")
            .replace("memref.dealloc", "//")
            .replace("%b =", "//"),
            f"--{OWNERSHIP} --cse",
            None,
        ),
    ],
)
def test_leaks(text, passes, guilty):
    result = blame_22(text, passes)
    assert (result.pass_name, result.kind) == (guilty, guilty and "leak")


def test_a_leak_that_deallocation_leaves_is_its_fault():
    dumps = re.split(r"(?=// -----//)", log_of(case("execute_region")[0], PIPELINE))
    result = memlab.blame(
        "".join(
            re.sub(
                r"\n *(bufferization|memref).dealloc .*if \(%true\w*\)$|\n *memref.dealloc.*",
                "",
                d,
                flags=re.M,
            )
            for d in dumps
        )
    )
    assert (result.pass_name, result.kind) == (OWNERSHIP, "leak")


def test_a_wrong_result_without_main():
    text = """func.func private @same(%a: memref<?xf32>) -> memref<?xf32> {
      return %a : memref<?xf32>
    }
    func.func @set(%a: memref<?xf32>, %i: index) {
      %nine = arith.constant 9.0 : f32
      %b = func.call @same(%a) : (memref<?xf32>) -> memref<?xf32>
      memref.store %nine, %b[%i] : memref<?xf32>
      return
    }"""
    result = memlab.blame(text, PIPELINE)
    assert (result.pass_name, result.kind, result.witness.entry) == (OWNERSHIP, "wrong-result", "set")


def test_a_result_that_rests_on_uninitialised_memory_is_not_wrong():
    text = """func.func @main() {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      scf.for %i = %c0 to %c3 step %c1 {
        %t = memref.alloc() : memref<index>
        %v = memref.load %t[] : memref<index>
        vector.print %v : index
        memref.store %i, %t[] : memref<index>
      }
      return
    }"""
    assert memlab.blame(text, f"--{HOISTING}").pass_name is None


def test_stages_in_the_llvm_dialect_are_judged_too():
    lowering = "--convert-linalg-to-loops --convert-scf-to-cf --finalize-memref-to-llvm --convert-to-llvm"
    result = blame_22(case("promote_after_dealloc")[0], f"{PIPELINE} {lowering}")
    assert result.verdict == "safe" and result.is_complete


@pytest.mark.parametrize(
    ("passes", "message"),
    [
        ("--no-such", "has no pass --no-such"),
        ("", "no pass to run"),
        ("--cse=bad=1", "does not accept"),
        ("'--cse", "cannot read the passes"),
    ],
)
def test_bad_passes(passes, message):
    with pytest.raises(InputError, match=message):
        memlab.blame(GROWS, passes)


def test_the_command():
    done = memlab_command("blame", "-", "--json", stdin=SHIPPED.read_text())
    found = json.loads(done.stdout)
    assert (done.returncode, found["pass"], found["kind"]) == (1, LOWER, "use-after-free")
    clean = CASES / "passes" / "execute_region.mlir"
    done = memlab_command("blame", clean, f"--passes={PIPELINE} --cse", "--json")
    assert (done.returncode, json.loads(done.stdout)["pass"]) == (0, None)
    done = memlab_command("blame", clean)
    assert done.returncode == 2 and "--passes" in done.stderr


def test_the_classic_is_replayed_only_on_request():
    program = memlab.sample("ownership_passed_to_callee")
    trace = replay_unsound_ownership(program)
    result = memlab.blame(trace)
    assert (result.kind, result.fault.value.name) == ("double-free", "input")
    assert "UNSOUND" in result.pass_name and all(
        "UNSOUND" in step.reason for step in trace[result.stage].steps
    )
    assert program.deallocate().result.check().verdict == "safe"
    assert not any("unsound" in name.lower() for name in PASSES)


def test_the_classic_frees_twice_natively():
    from support import run_natively

    assert (
        run_natively(replay_unsound_ownership(memlab.sample("ownership_passed_to_callee")).result).verdict
        == "double-free"
    )


def test_checks_that_a_pass_adds_for_bad_arguments_are_no_fault():
    text = """func.func @f(%m: memref<?xf32>, %i: index) -> f32 {
      %c = memref.cast %m : memref<?xf32> to memref<4xf32>
      %v = memref.load %c[%i] : memref<4xf32>
      return %v : f32
    }"""
    require("mlir-opt-22")
    assert memlab.blame(text, "--generate-runtime-verification", opt_tool="mlir-opt-22").verdict == "safe"


def test_a_single_pass_needs_no_equals_sign_and_a_log_is_no_program():
    path = CASES / "passes" / "view_shift_retained_freed.mlir"
    assert memlab_command("blame", path, "--passes", PIPELINE).stdout.startswith(LOWER)
    assert "unrecognized arguments: --jsn" in memlab_command("blame", SHIPPED, "--jsn").stderr
    done = memlab_command("blame", SHIPPED, "--passes=--cse")
    assert done.returncode == 2 and "not a program" in done.stderr
