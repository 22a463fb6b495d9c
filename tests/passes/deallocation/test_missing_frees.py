"""Input that frees some of its buffers keeps those frees, and gets the missing ones."""

import random
from unittest import mock

import pytest
from support import CASES, require

import memlab
from benchmarks.checker import mutations as checker_mutations
from harness import workloads
from harness.mutations import drop_free
from memlab.checker.symbolic.decision_diagrams import Exhausted
from memlab.ir.names import name_values

PREAMBLE = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %t = arith.constant true
  %f = arith.constant false
  %not = arith.xori %c, %t : i1
  %a = memref.alloc() : !T
"""
USE = "scf.if %not { memref.copy %a, %a : !T to !T }"
# In each, %a is freed on some paths, and its name lives on.
BODIES = {
    "if without else": f"scf.if %c {{ memref.dealloc %a : !T }} {USE}",
    "nested": f"scf.execute_region {{ scf.if %c {{ memref.dealloc %a : !T }} scf.yield }} {USE}",
    "guarded": f"bufferization.dealloc (%a : !T) if (%c) {USE}",
    "retained": f"""
      %s = arith.select %c, %in, %a : !T
      %kept = bufferization.dealloc (%a : !T) if (%t) retain (%s : !T) {USE}""",
    "through another name": f"""
      %b = memref.alloc() : !T
      %s = scf.if %c -> !T {{ scf.yield %a : !T }} else {{ scf.yield %b : !T }}
      memref.dealloc %s : !T {USE}""",
    "blocks": f"cf.cond_br %c, ^free, ^join ^free: memref.dealloc %a : !T cf.br ^join ^join: {USE}",
    "for": """
      %x = scf.for %i = %c0 to %n step %c1 iter_args(%first = %t) -> i1 {
        scf.if %first { memref.dealloc %a : !T }
        scf.yield %f : i1
      }""",
    "while": """
      scf.while (%go = %c) : (i1) -> () { scf.condition(%go) } do {
        memref.dealloc %a : !T
        scf.yield %f : i1
      }""",
    "cf loop": """
      cf.br ^head(%c : i1)
    ^head(%go: i1): cf.cond_br %go, ^body, ^end
    ^body: memref.dealloc %a : !T cf.br ^head(%f : i1)
    ^end:""",
}


def program_of(body, before=""):
    head = "func.func @f(%c: i1, %n: index, %in: !T) {"
    return memlab.load(f"!T = memref<4xf32>\n{before}{head}{PREAMBLE}{body}\nreturn\n}}")


def mended(program):
    """The rules that it took. The result is proved, and a second run leaves it as it is."""
    trace = program.deallocate()
    result = memlab.load(str(trace.result))
    assert result.check().verdict == "safe", result.check()
    assert str(result.deallocate().result) == str(result)
    return {step.rule for step in trace.steps}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_a_flag_follows_a_free_that_happens_on_some_paths(body):
    program = program_of(body)
    assert {fault.kind for fault in program.check().faults} == {"leak"}
    rules = mended(program)
    assert "maybe-freed" in rules and "replace-free" not in rules


CALLEE = "func.func private @maybe(%m: !T, %c: i1) { scf.if %c { memref.dealloc %m : !T } return }\n"


def test_frees_are_replaced_only_where_a_callee_decides():
    assert "replace-free" in mended(program_of("func.call @maybe(%a, %c) : (!T, i1) -> ()", CALLEE))


def test_replacing_a_free_of_several_buffers_leaks_none_of_them():
    callee = """func.func private @maybe(%m: !T, %c: i1) {
      %t = arith.constant true
      %own = memref.alloc() : !T
      bufferization.dealloc (%m, %own : !T, !T) if (%c, %t)
      return
    }"""
    assert "replace-free" in mended(program_of("func.call @maybe(%a, %c) : (!T, i1) -> ()", callee))


@pytest.mark.parametrize("seed", [1, 11, 17])
def test_a_free_dropped_from_either_pipelines_output_is_made_up_for(seed):
    require("mlir-opt-22")
    for _, program in checker_mutations.deallocated(seed):
        drop_free(program.module.walk(), random.Random(seed))
        name_values(program.module.root)
        leaking = memlab.load(program.text())
        if {fault.kind for fault in leaking.check().faults} == {"leak"}:
            assert "replace-free" not in mended(leaking)


def test_no_free_rests_on_a_guess_that_the_checker_cannot_confirm(monkeypatch):
    monkeypatch.setattr("memlab.checker.refinement.run_entry", mock.Mock(side_effect=Exhausted))
    monkeypatch.setattr("memlab.checker.refinement.guesses", lambda *_: ())
    result = program_of(BODIES["if without else"]).deallocate().result
    monkeypatch.undo()
    assert memlab.load(str(result)).check().verdict == "safe"


CALL = "func.call @maybe(%a, %c) : (!T, i1) -> ()\n"
FREE_B = "func.call @maybe(%b, %t) : (!T, i1) -> ()\n"
IRREPLACEABLE = {
    "its result is printed": (
        CALL,
        """func.func private @maybe(%m: !T, %c: i1) {
          %own = memref.alloca() : !T
          %kept = bufferization.dealloc (%m : !T) if (%c) retain (%own : !T)
          vector.print %kept : i1
          return
        }""",
    ),
    "it frees a manual buffer": (
        "%b = memref.alloc() {bufferization.manual_deallocation} : !T\n" + FREE_B + CALL,
        CALLEE,
    ),
    "it frees a stored buffer": (
        """%b = memref.alloc() : !T
        %box = memref.alloca() : memref<!T>
        memref.store %b, %box[] : memref<!T>
        func.call @empty(%box, %t) : (memref<!T>, i1) -> ()
        """
        + CALL,
        CALLEE
        + "func.func private @empty(%box: memref<!T>, %t: i1) { %b = memref.load %box[] : memref<!T>\n"
        + FREE_B
        + "return }",
    ),
}


@pytest.mark.parametrize("case", IRREPLACEABLE.values(), ids=IRREPLACEABLE)
def test_a_free_that_nothing_would_make_up_for_is_not_replaced(case):
    with pytest.raises(memlab.Refusal, match="cannot be followed"):
        program_of(*case).deallocate()


def test_one_function_alone_gets_no_free_that_its_callee_may_make():
    with pytest.raises(memlab.Refusal, match=r"func\.call"):
        program_of(CALL, CALLEE).deallocate(function="f")


def test_input_that_only_the_solver_proves_is_left_as_it_is():
    program = program_of("""
      %m = memref.dim %in, %c0 : !T
      %sum = arith.addi %n, %m : index
      %minus = arith.subi %c0, %m : index
      %x = arith.cmpi eq, %sum, %c0 : index
      %y = arith.cmpi ne, %n, %minus : index
      scf.if %x { memref.dealloc %a : !T }
      scf.if %y { memref.dealloc %a : !T }""")
    assert mended(program) == set()


@pytest.mark.parametrize("shape", workloads.SHAPES)
def test_one_dropped_free_brings_back_one(shape):
    lines = str(memlab.load(workloads.program(shape, 6)).deallocate().result).split("\n")
    frees = [i for i, line in enumerate(lines) if "memref.dealloc" in line]
    del lines[frees[len(frees) // 2]]
    result = memlab.load("\n".join(lines)).deallocate().result
    assert result.check().verdict == "safe"
    assert str(result).count("memref.dealloc") == len(frees)


def test_the_ownership_view_names_the_flag_that_follows_a_free():
    result = program_of(BODIES["if without else"]).deallocate().result
    guard = result.function("f").regions[0].blocks[0].ops[-2]
    assert str(result.check().ownership.of(result.value("a"), guard)) == "owned if %a_owned"


def test_a_cast_on_another_path_hides_no_leak():
    result = memlab.load(CASES / "trust" / "opt" / "leak_behind_a_cast.mlir").deallocate().result
    assert result.run("f", 1).verdict == "safe"


def test_a_private_function_whose_body_is_shared_obeys_the_abi():
    program = memlab.load(CASES / "trust" / "opt" / "shared_body_beside_a_free.mlir")
    result = program.apply("buffer-deallocation-pipeline").result
    assert "@pick_shared" in str(result)
    assert result.check().verdict == "safe"
