import itertools

import pytest
from support import CASES, run_natively

import memlab

SIMPLIFY, LOWER = "buffer-deallocation-simplification", "bufferization-lower-deallocations"


def with_dealloc(entries, retained):
    """%a and %b are allocations, %view and %base stand for %a, and %x and %y are arguments."""
    buffers, conditions = zip(*(entry.split(" if ") for entry in entries)) if entries else ((), ())

    def listed(names):
        return f"({', '.join(names)} : {', '.join(['memref<f32>'] * len(names))})"

    op = "bufferization.dealloc" + (f" {listed(buffers)} if ({', '.join(conditions)})" if entries else "")
    op += f" retain {listed(retained)}" if retained else ""
    results = [f"%r{i}" for i in range(len(retained))]
    return memlab.load(f"""
    func.func @f(%x: memref<f32>, %y: memref<f32>, %c: i1, %d: i1) {{
      %true = arith.constant true
      %false = arith.constant false
      %a = memref.alloc() : memref<f32>
      %b = memref.alloc() : memref<f32>
      %unused = memref.alloc() : memref<f32>
      %view = memref.cast %a : memref<f32> to memref<f32>
      %either = arith.select %c, %a, %b : memref<f32>
      %base, %offset = memref.extract_strided_metadata %a : memref<f32> -> memref<f32>, index
      {", ".join(results) + " = " if results else ""}{op}
      {" ".join(f"vector.print {result} : i1" for result in results)}
      return
    }}""")


@pytest.mark.parametrize(
    ("rule", "entries", "retained", "deallocs", "printed"),
    [
        ("remove-duplicate-dealloc-memrefs", ["%x if %c", "%x if %d"], [], ["x free"], []),
        ("remove-duplicate-retained-memrefs", ["%x if %c"], ["%y", "%y"], ["x c y"], ["y_kept", "y_kept"]),
        ("erase-empty-dealloc", [], ["%x"], [], ["false_1"]),
        ("erase-always-false-dealloc", ["%x if %false", "%y if %c"], [], ["y c"], []),
        ("skip-extract-metadata-of-alloc", ["%base if %c"], [], ["a c"], []),
        ("remove-alloc-dealloc-pair-when-no-other-users", ["%unused if %c"], [], [], []),
        ("remove-dealloc-memrefs-contained-in-retained", ["%a if %c"], ["%view"], [], ["c"]),
        ("remove-retained-memrefs-guaranteed-to-not-alias", ["%a if %c"], ["%x"], ["a c"], ["false_1"]),
        ("split-dealloc-when-not-aliasing-any-other", ["%a if %c", "%b if %d"], [], ["b d", "a c"], []),
        (
            "retained-memref-aliasing-always-deallocated-memref",
            ["%x if %true"],
            ["%x", "%y"],
            ["x true_1 x y"],
            ["true_1", "y_kept"],
        ),
    ],
)
def test_each_pattern(rule, entries, retained, deallocs, printed):
    trace = with_dealloc(entries, retained).apply(SIMPLIFY)
    assert rule in [step.rule for step in trace.steps]
    assert all("{" not in step.reason for step in trace.steps)

    def operands(name):
        return [" ".join(v.name for v in op.operands) for op in trace.result.module.walk() if op.name == name]

    assert (operands("bufferization.dealloc"), operands("vector.print")) == (deallocs, printed)
    assert str(trace.result)


@pytest.mark.parametrize("passes", [[LOWER], [SIMPLIFY], [SIMPLIFY, LOWER]], ids=" ".join)
@pytest.mark.parametrize("retained", [[], ["%view"], ["%either", "%b"]], ids=str)
def test_meaning_is_kept_when_entries_alias(passes, retained):
    program = with_dealloc(["%b if %true", "%either if %d", "%a if %d", "%base if %d"], retained)
    changed = program.apply(*passes).result

    def behaviour(subject, c, d):
        import numpy as np

        run = subject.run("f", np.zeros((), "f4"), np.zeros((), "f4"), c, d)
        return run.output, sorted((fault.kind, fault.line) for fault in run.faults)

    for c, d in itertools.product([False, True], repeat=2):
        assert behaviour(changed, c, d) == behaviour(program, c, d)


def test_lowering_sees_through_a_shifted_view_in_mlirs_own_output():
    program = memlab.load(CASES / "passes" / "view_shift_retained_freed.mlir")
    result = program.apply("upstream:ownership-based-buffer-deallocation", LOWER).result
    assert "dealloc_helper" not in str(result) and result.check().verdict == "safe"
    outcome = run_natively(result)
    assert (outcome.verdict, outcome.stdout, outcome.allocations) == ("safe", "7\n", 2)


def test_a_buffer_listed_twice_leaks_as_mlir_lowers_it_and_is_freed_once_by_memlab():
    program = memlab.load("""
    func.func @main() {
      %true = arith.constant true
      %false = arith.constant false
      %a = memref.alloc() : memref<f32>
      %same = arith.select %true, %a, %a : memref<f32>
      bufferization.dealloc (%a, %same : memref<f32>, memref<f32>) if (%false, %true)
      return
    }""")
    assert (
        program.run().faults[0].kind
        == program.check().faults[0].kind
        == run_natively(program).verdict
        == "leak"
    )
    for passes in (LOWER, "deallocate"):
        result = program.apply(passes).result
        assert result.check().verdict == "safe" and str(result).count("memref.dealloc") == 1
