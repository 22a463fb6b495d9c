import pytest
from support import CASES

import memlab
from benchmarks.interpreter.peaks import comparisons
from memlab.analysis import peaks
from memlab.analysis.lifetimes import lifetimes

BUFFER = "memref<4xf32>"
MAKE = f"""func.func private @make() -> (memref<?xf32>, memref<?xf32>) {{
  %scratch = memref.alloc() : memref<100xf32>
  %made = memref.alloc() : {BUFFER}
  memref.dealloc %scratch : memref<100xf32>
  %view = memref.cast %made : {BUFFER} to memref<?xf32>
  return %view, %view : memref<?xf32>, memref<?xf32>
}}"""


def peak(program, function="main"):
    return lifetimes(program.analysis, program.function(function)).peak


def test_the_peak_includes_callees():
    program = memlab.load(CASES / "memory" / "held_across_a_call.mlir")
    ours, mlirs = (
        program.deallocate().result,
        program.apply("buffer-deallocation-pipeline", upstream=True).result,
    )
    for each, size in ((program, 8192), (ours, 4096), (mlirs, 8192)):
        assert (peak(each).kind, peak(each).bytes, each.run().peak_bytes) == ("exact", size, size)


@pytest.mark.parametrize("name", ["keep_the_best", "refine_in_loop"])
def test_a_buffer_that_a_loop_carries_counts_once(name):
    for stage in memlab.sample(name).deallocate().stages[2:]:
        assert peak(stage.program).bytes == stage.program.run().peak_bytes


def test_a_buffer_that_is_returned_twice_counts_once_and_with_its_real_size():
    program = memlab.load(f"""{MAKE}
    func.func @main() {{
      %a, %b = call @make() : () -> (memref<?xf32>, memref<?xf32>)
      %big = memref.alloc() : memref<200xf32>
      return
    }}""")
    assert (peak(program).kind, peak(program).bytes, program.run().peak_bytes) == ("exact", 816, 816)


@pytest.mark.parametrize(
    ("body", "sign", "size", "doubt"),
    [
        (f"scf.if %c {{ %b = memref.alloc() : {BUFFER} }}", "≤", 32, peaks.MAY_NOT_RUN),
        ("%b = memref.alloc(%n) : memref<?xf32>", "≥", 16, peaks.DYNAMIC),
        ("%t = tensor.empty() : tensor<4xf32>", "≥", 16, peaks.TENSORS),
        ("func.call @f(%c, %n) : (i1, index) -> ()", "≥", 16, peaks.RECURSIVE),
        (f"scf.for %i = %n to %n step %n {{ %b = memref.alloc() : {BUFFER} }}", "≳", 32, peaks.LEAKING),
        (
            f"scf.forall (%i) in (%n) {{ %b = memref.alloc() : {BUFFER}\n memref.dealloc %b : {BUFFER} }}",
            "≳",
            32,
            peaks.PARALLEL,
        ),
    ],
)
def test_a_peak_that_is_not_exact_says_what_it_is_and_why(body, sign, size, doubt):
    found = peak(
        memlab.load(f"func.func @f(%c: i1, %n: index) {{\n%a = memref.alloc() : {BUFFER}\n{body}\nreturn }}"),
        "f",
    )
    assert (found.sign, found.bytes, found.doubt) == (sign, size, doubt)


def test_no_run_of_a_generated_program_peaks_outside_the_bounds():
    found = [each for seed in range(16) for each in comparisons(seed)]
    assert [each for each in found if each.is_wrong] == []
    assert {"exact", "at most", "estimate"} <= {each.peak.kind for each in found if max(each.runs)}
