import pytest
from real_logs import log_of
from support import CASES, require

import memlab
from memlab.diagnose.blaming.named_pipeline import trace_as_named
from memlab.diagnose.common.tool_pipeline import ToolPipeline

TOOL = "mlir-opt-22"
CODEGEN = "--sparsifier=enable-runtime-library=false"
CLEAN = """func.func @main() {
  %one = arith.constant 1 : i32
  %two = arith.addi %one, %one : i32
  vector.print %two : i32
  return
}"""
# Only `cse` changes this program, and only `sccp` the one above.
FAULTY = """func.func @NAME(%n: index, %m: memref<index>) {
  %x = arith.addi %n, %n : index
  %y = arith.addi %n, %n : index
  memref.store %x, %m[] : memref<index>
  memref.store %y, %m[] : memref<index>
  %a = memref.alloc() : memref<f32>
  memref.dealloc %a : memref<f32>
  memref.dealloc %a : memref<f32>
  return
}"""


@pytest.fixture(autouse=True)
def needs_the_tool():
    require(TOOL)


def test_a_pipeline_whose_parts_differ_is_taken_from_its_log():
    """Alone, the sparsifier's passes drop the frees that tell these two programs apart."""
    frees = []
    for name in ("sparsifier_clean", "sparsifier_leak"):
        program = memlab.load(CASES / "trust" / f"{name}.mlir", opt_tool=TOOL)
        trace = trace_as_named(ToolPipeline(CODEGEN, program.tool), program)
        frees.append(trace["sparsification-and-bufferization"].counts["frees"])
    assert frees[0] == frees[1] + 3


def test_every_stage_of_the_sparsifier_is_proved():
    file = CASES / "trust" / "sparsifier_clean.mlir"
    log = log_of(
        file.read_text(), "--sparsifier", "--mlir-print-ir-after-all", "--mlir-print-ir-after-change"
    )
    assert memlab.blame(log, program=file, opt_tool=TOOL).verdict == "safe"


def test_storage_of_the_sparse_runtime_is_no_leak():
    file = CASES / "trust" / "sparsifier_runtime.mlir"
    log = log_of(file.read_text(), "--sparsifier", "--mlir-print-ir-after=sparsification-and-bufferization")
    assert memlab.blame(log, program=file, opt_tool=TOOL).verdict == "safe"


@pytest.mark.parametrize("name", ["main", "other"])
def test_the_next_input_is_not_blamed_on_a_pass(name):
    flags = ("--cse", "--sccp", "--mlir-print-ir-after-all", "--mlir-print-ir-after-change")
    log = log_of(CLEAN, *flags) + log_of(FAULTY.replace("NAME", name), *flags)
    result = memlab.blame(log, opt_tool=TOOL)
    assert (result.verdict, result.pass_name) == ("undecided", None) and "another input" in result.summary


def test_results_that_were_not_compared_are_listed():
    forever = "func.func @spin() {\n  cf.br ^a\n^a:\n  cf.br ^a\n}"
    result = memlab.blame(f"{CLEAN}\n{forever}", "--sccp", opt_tool=TOOL)
    (left_out,) = result.to_json()["uncompared"]
    assert (left_out["function"], left_out["stages"]) == ("spin", [1])
    assert "No pass breaks" not in str(result) and "stage 1 (sccp): not compared for @spin" in str(result)
    assert "No pass breaks" in memlab.blame(CLEAN, "--sccp", opt_tool=TOOL).summary


def test_a_lowered_stage_has_one_verdict_everywhere():
    text = "func.func @f() {\n%a = memref.alloc() : memref<f32>\nmemref.dealloc %a : memref<f32>\nreturn\n}"
    result = memlab.blame(text, "--convert-to-llvm", opt_tool=TOOL)
    applied = memlab.load(text, opt_tool=TOOL).apply("convert-to-llvm")[-1]
    strip = memlab.Workbench(result)._session.main.verdict(1)["verdict"]
    assert {result.verdict, result.trace[1].verdict, applied.verdict, strip} == {"safe"}


@pytest.mark.parametrize(("trips", "runs"), [(10, 4), (30_000, 1)])
def test_a_long_run_is_not_repeated_on_other_contents(trips, runs, monkeypatch):
    from memlab.diagnose.blaming import first_broken_stage

    program = memlab.load(f"""func.func @g(%a: memref<i32>, %b: memref<i32>) {{
      affine.for %i = 0 to {trips} {{
        %v = memref.load %a[] : memref<i32>
        memref.store %v, %b[] : memref<i32>
      }}
      return
    }}""")
    tried, attempt = set(), first_broken_stage.attempt
    monkeypatch.setattr(first_broken_stage, "attempt", lambda p, t, k: tried.add(t) or attempt(p, t, k))
    assert memlab.blame(program, "--lower-affine").is_complete
    assert len(tried) == runs


def test_a_program_that_prints_its_time_is_compared():
    program = memlab.load("""func.func private @rtclock() -> f64
    func.func private @now() -> f64 {
      %t = call @rtclock() : () -> f64
      return %t : f64
    }
    func.func @main() {
      %start = call @now() : () -> f64
      %end = call @now() : () -> f64
      %time = arith.subf %end, %start : f64
      vector.print %time : f64
      return
    }""")
    assert program.run().output == "0.001\n"
    result = memlab.blame(program, "--inline")
    assert result.verdict == "safe" and result.is_complete
