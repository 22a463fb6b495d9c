import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CASES, cases, memlab_command, require, run_natively

import memlab
from benchmarks.diagnose.reduce import bury, generated
from benchmarks.scaling import call_chain
from harness import workloads
from harness.generator import program
from memlab.diagnose.reducing import reduce as reducing
from memlab.diagnose.reducing import search as shrinking
from memlab.diagnose.reducing.reproducer_validity import Soundness
from memlab.diagnose.reducing.rewrites.draft import Draft, Inapplicable
from memlab.diagnose.reducing.rewrites.families import FAMILIES, FINE_FAMILIES, control_flow
from memlab.errors import InputError

PIPELINE = "--buffer-deallocation-pipeline"
ZERO_TRIP = CASES / "faulty" / "zero_trip_result_is_init.mlir"


@pytest.mark.parametrize("path", cases("faulty"))
def test_each_fault_survives_in_a_smaller_program(path):
    result = memlab.reduce(path, progress=False)
    assert f"// expect: {memlab.load(result.text).run().faults[0].kind}\n" in path.read_text()
    # A leak keeps its cause, which may be a loop.
    assert result.lines_after < min(result.lines_before, 19 if result.fault.kind == "leak" else 15)
    assert result.text in result.report and str(result.fault) in result.report


def test_a_generated_program_that_mlir_miscompiles():
    require("mlir-opt-22")
    _, text, _ = next(generated(5001))  # only a select in place of its loop gets this one below 29 lines
    result = memlab.reduce(text, PIPELINE, opt_tool="mlir-opt-22", progress=False)
    assert result.lines_after <= 23
    before, after = run_natively(result.text), run_natively(result.trace.result)
    assert before.verdict in ("safe", "leak")
    assert after.verdict == result.kind == "use-after-free"
    assert "mlir-opt-22 reduced.mlir --expand-realloc" in result.report and "LLVM version 22" in result.report


@pytest.mark.parametrize(
    ("name", "passes", "kind"),
    [
        ("vector_mask", PIPELINE, "invalid-ir"),
        ("out_params_same_twice", "--buffer-results-to-out-params=hoist-static-allocs", "crash"),
        (
            "loop_hoist_transpose_carried",
            "--pass-pipeline=builtin.module(cse,func.func(buffer-loop-hoisting))",
            "wrong-result",
        ),
    ],
)
def test_the_same_pass_stays_guilty(name, passes, kind):
    require("mlir-opt-22")
    text = (CASES / "passes" / f"{name}.mlir").read_text() + "func.func @bystander() {\nreturn\n}"
    loaded = memlab.load(text, opt_tool="mlir-opt-22")
    result = memlab.reduce(loaded, passes, progress=False)
    again = memlab.blame(result.text, passes, opt_tool="mlir-opt-22")
    assert (again.pass_name, again.kind) == (memlab.blame(loaded, passes).pass_name, kind)
    assert "@bystander" not in result.text


def test_a_fault_that_needs_arguments_in_one_part_of_a_file():
    text = (
        "func.func @fine() {\nreturn\n}\n// -----\n" + ZERO_TRIP.read_text().partition("func.func @main")[0]
    )
    result = memlab.reduce(text, progress=False)
    assert [fault.kind for fault in result.program.check().faults] == ["double-free"]
    assert result.lines_after == 6


@pytest.mark.parametrize("shape", ["nest", "calls"])
def test_depth_does_not_cost_a_candidate_for_each_level(shape):
    free, depth = "memref.dealloc %a : memref<i8>\n", 400
    call = "func.call @f{}(%a) : (memref<i8>) -> ()\n".format
    if shape == "nest":
        inner, others = "%t = arith.constant true\n" + "scf.if %t {\n" * depth + free + "}\n" * depth, ""
    else:
        bodies = [*map(call, range(1, depth)), free]
        inner, others = (
            call(0),
            "".join(
                f"func.func private @f{i}(%a: memref<i8>) {{\n{body}return\n}}\n"
                for i, body in enumerate(bodies)
            ),
        )
    result = memlab.reduce(
        f"{others}func.func @main() {{\n%a = memref.alloc() : memref<i8>\n{inner}{free}return\n}}",
        progress=False,
    )
    assert result.lines_after == 6 and result.tried < 30


def test_a_miscompile_among_work_on_arrays():
    """Such work uses up more of the step budget than the number of ops suggests."""
    require("mlir-opt-22")
    text = bury((CASES / "passes" / "loop_hoist_transpose_carried.mlir").read_text())
    result = memlab.reduce(text, "--buffer-loop-hoisting", opt_tool="mlir-opt-22", progress=False)
    assert result.kind == "wrong-result" and result.lines_after <= 25


def test_branches_and_long_constants_go_in_bulk():
    freed = memlab.load(workloads.program("diamonds", 150)).deallocate().result.text()
    frees = [line for line in freed.splitlines() if "memref.dealloc" in line]
    result = memlab.reduce(freed.replace(frees[75], f"{frees[75]}\n{frees[75]}"), progress=False)
    assert result.lines_after == 6 and result.tried < 200
    text = f"""memref.global @g : memref<500xi32> = dense<{list(range(500))}>
    func.func @main() {{
      %g = memref.get_global @g : memref<500xi32>
      memref.dealloc %g : memref<500xi32>
      return
    }}"""
    assert "= dense<0>" in memlab.reduce(text, progress=False).text


def test_invalid_ir_is_sought_in_the_function_that_the_verifier_names():
    freed = memlab.load(call_chain(100)).deallocate().result
    result = memlab.reduce(freed.text(), "--optimize-allocation-liveness", progress=False)
    assert result.kind == "invalid-ir" and result.lines_after <= 12 and result.tried < 60


def test_a_constant_global_is_no_obstacle():
    require("mlir-opt-22")
    _, text, _ = next(generated(20009))
    assert memlab.reduce(text, PIPELINE, opt_tool="mlir-opt-22", progress=False).lines_after <= 23


SOUND = """func.func @main() {
  %c0 = arith.constant 0 : index
  %shift = arith.constant 4 : index
  %one = arith.constant 1 : i32
  %arena = memref.alloc() : memref<32xi8>
  %view = memref.view %arena[%shift][] : memref<32xi8> to memref<4xi32>
  memref.store %one, %view[%c0] : memref<4xi32>
  %v = memref.load %view[%c0] : memref<4xi32>
  vector.print %v : i32
  return
}"""


@pytest.mark.parametrize(
    ("old", "new", "is_sound"),
    [
        ("constant 4", "constant 8", True),
        ("constant 4", "constant 1", False),
        ("memref.store", "// memref.store", False),
        ("%v = ", "memref.dealloc %arena : memref<32xi8>\n%v = ", False),
        ("return", "cf.br ^again\n^again:\ncf.br ^again", False),
    ],
)
def test_a_reproducer_gains_no_undefined_behaviour(old, new, is_sound):
    soundness, candidate = Soundness(memlab.load(SOUND)), memlab.load(SOUND.replace(old, new))
    assert (soundness.stays_aligned(candidate) and soundness.is_kept_by(candidate)) == is_sound


def test_a_safe_program_leaves_nothing_to_reduce():
    with pytest.raises(InputError, match="nothing to reduce"):
        memlab.reduce(CASES / "safe" / ZERO_TRIP.name)


def test_an_interrupt_keeps_the_best_so_far(tmp_path, monkeypatch):
    output, test, saved = tmp_path / "small.mlir", shrinking.Shrinker._test, []

    def interrupted_once_saved(self, candidates):
        if output.exists():
            saved.append(output.read_text())
            raise KeyboardInterrupt
        return test(self, candidates)

    monkeypatch.setattr(reducing, "_SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(shrinking.Shrinker, "_test", interrupted_once_saved)
    result = memlab.reduce(ZERO_TRIP, output=output, progress=False)
    assert result.stopped == "interrupted" and 6 < result.lines_after < result.lines_before
    assert {memlab.load(text).run().faults[0].kind for text in (*saved, output.read_text())} == {
        "double-free"
    }


def test_the_command(tmp_path):
    output, report = tmp_path / "small.mlir", tmp_path / "small.report.md"
    done = memlab_command("reduce", ZERO_TRIP, "-o", output)
    assert (done.returncode, done.stdout) == (0, report.read_text())
    assert "small.mlir:4:3: error: double-free" in done.stdout and output.read_text() in done.stdout
    report.write_text("my notes")
    done = memlab_command("reduce", ZERO_TRIP, "-o", output, "--json")
    assert (json.loads(done.stdout)["kind"], report.read_text()) == ("double-free", "my notes")
    kept = output.read_text()
    for words in ([output], [CASES / "safe" / ZERO_TRIP.name]):
        assert memlab_command("reduce", *words, "-o", output).returncode == 2
    assert output.read_text() == kept


def test_a_rewrite_of_a_case_that_is_gone_does_not_apply():
    cases_ = "".join(f"case {i} {{\nscf.yield\n}}\n" for i in range(3))
    loaded = memlab.load(
        f"func.func @f(%n: index) {{\nscf.index_switch %n\n{cases_}default {{\n}}\nreturn\n}}"
    )
    draft = Draft(loaded.module, loaded.contracts)
    drop_last_case, *_, run_last_case = control_flow(draft)
    drop_last_case(draft)
    with pytest.raises(Inapplicable):
        run_last_case(draft)


@settings(max_examples=8)
@given(st.integers(0, 10_000), st.randoms(use_true_random=False))
def test_rewrites_never_leave_a_use_without_its_definition(seed, random):
    loaded = memlab.load(program(seed, 8)).apply("ownership-based-buffer-deallocation").result
    module = loaded.module
    for family in (*FAMILIES, *FINE_FAMILIES) * 2:
        rewrites = list(family(Draft(module, loaded.contracts)))
        for rewrite in random.sample(rewrites, min(len(rewrites), 3)):
            draft = Draft(module, loaded.contracts)
            try:
                rewrite(draft)
                draft.commit()
            except Inapplicable:
                continue
            ops = draft.module.walk()
            blocks = {block for op in ops for region in op.regions for block in region.blocks}
            assert all(value.block in blocks for op in ops for value in op.operands)
            module = draft.module if len(ops) > 40 else module


def test_a_loop_unrolls_into_two_iterations():
    text = """func.func @main() {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %a = memref.alloc() : memref<i8>
      scf.for %i = %c0 to %c2 step %c1 {
        %v = memref.load %a[] : memref<i8>
        memref.dealloc %a : memref<i8>
      }
      return
    }"""
    loaded = memlab.load(text)
    draft = Draft(loaded.module, loaded.contracts)
    *_, run_twice = control_flow(draft)
    run_twice(draft)
    draft.commit()
    ops = draft.module.walk()
    assert [op.name for op in ops[3:-1]] == ["memref.load", "memref.dealloc"] * 2
    assert len({op.id for op in ops}) == len(ops)


def test_an_endless_loop_is_seen_in_the_last_of_many_entry_points():
    others = "".join(f"func.func @f{i}(%n: index) {{ return }}\n" for i in range(4))
    loop = "scf.while : () -> () { scf.condition(%p) } do { scf.yield }"
    original, endless = (
        memlab.load(f"{others}func.func @g(%p: i1) {{ {body} return }}") for body in ("", loop)
    )
    assert Soundness(original).is_kept_by(original)
    assert not Soundness(original).is_kept_by(endless)
