"""`blame` from tensors to the LLVM dialect."""

import json

import pytest
from real_logs import log_of, opt
from support import CASES, require

import memlab
from benchmarks.diagnose import planted

TOOL = "mlir-opt-22"
FOLDER = CASES / "whole_compile"
BUFFERIZE = "--one-shot-bufferize=bufferize-function-boundaries"
LOWER = ["--convert-linalg-to-loops", "--expand-strided-metadata", "--convert-scf-to-cf"]
TO_LLVM = ["--convert-to-llvm", "--reconcile-unrealized-casts"]
DOUBLES = """func.func @double(%t: tensor<?x3xf32>, %k: index) -> (tensor<?x3xf32>, index) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %t, %c0 : tensor<?x3xf32>
  %e = tensor.empty(%n) : tensor<?x3xf32>
  %r = linalg.add ins(%t, %t : tensor<?x3xf32>, tensor<?x3xf32>) outs(%e : tensor<?x3xf32>) -> tensor<?x3xf32>
  return %r, %k : tensor<?x3xf32>, index
}"""
SCALES = """func.func @scale(%m: memref<3xf32>) {
  linalg.add ins(%m, %m : memref<3xf32>, memref<3xf32>) outs(%m : memref<3xf32>)
  return
}"""
LONG_ONCE_LOWERED = """func.func @main() {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1 : i32
  %m = memref.alloc() : memref<1000x1000xi32>
  linalg.fill ins(%one : i32) outs(%m : memref<1000x1000xi32>)
  %x = memref.load %m[%c0, %c0] : memref<1000x1000xi32>
  vector.print %x : i32
  memref.dealloc %m : memref<1000x1000xi32>
  return
}"""


@pytest.fixture(autouse=True)
def needs_the_tool():
    require(TOOL)


def with_last_pass(text, passes, old, new):
    """Blame a compile that ends in a pass which replaces one piece of text by another."""
    output = opt(text, *passes).stdout
    assert old in output
    dump = f"// -----// IR Dump After Faulty (faulty) //----- //\n{output.replace(old, new)}\n"
    return memlab.blame(log_of(text, *passes) + dump, program=text, opt_tool=TOOL)


def ranges(result, about):
    return [(one.first, one.last, one.verdict) for one in result.established if one.about == about]


def test_bufferization_that_writes_in_place_is_blamed():
    result = memlab.blame(FOLDER / "elementwise_in_loop.log", program=FOLDER / "elementwise_in_loop.mlir")
    assert (result.pass_name, result.kind) == ("one-shot-bufferize", "wrong-result")
    assert "prints 14 instead of 12" in result.summary and ranges(result, "results") == [(1, 1, "changed")]


@pytest.mark.parametrize("deallocation", ["", "--buffer-deallocation-pipeline"])
def test_a_hoisted_tensor_is_a_wrong_result_and_no_leak(deallocation):
    passes = f"--sparsification-and-bufferization {deallocation}"
    result = memlab.blame(FOLDER / "hoisted_written_tensor.mlir", passes, opt_tool=TOOL)
    assert (result.pass_name, result.kind) == ("sparsification-and-bufferization", "wrong-result")
    assert "prints 66 instead of 21" in result.summary


def test_a_wrong_result_says_that_it_is_unset():
    passes = ["builtin.module(func.func(affine-data-copy-generate{generate-dma=false fast-mem-space=0}))"]
    result = memlab.blame(CASES / "full_runs" / "copy_out_unfilled_gaps.mlir", passes)
    assert (result.kind, result.fault.kind) == ("wrong-result", "uninitialized-read")
    assert "instead of 8" in result.summary and "never set" in result.summary


def test_arguments_and_results_are_followed_into_descriptors():
    passes = [BUFFERIZE, *LOWER, *TO_LLVM]
    result = memlab.blame(DOUBLES, passes, opt_tool=TOOL)
    assert result.is_complete and ranges(result, "results") == [(1, 6, "the same")]
    faulty = with_last_pass(DOUBLES, passes, "llvm.fadd", "llvm.fmul")
    assert (faulty.suspects, faulty.kind) == (["faulty"], "wrong-result") and "in result 0" in faulty.summary


@pytest.mark.parametrize("convention", [[], ["--convert-func-to-llvm=use-bare-ptr-memref-call-conv"]])
def test_a_lowered_function_is_held_to_what_it_leaves_in_its_arguments(convention):
    result = with_last_pass(SCALES, [*LOWER, *convention, *TO_LLVM], "llvm.fadd", "llvm.fsub")
    assert result.suspects == ["faulty"] and "in a buffer argument" in result.summary


def test_a_write_to_a_constant_is_blamed():
    text = """memref.global "private" @g : memref<i32> = dense<1>
    func.func @main() {
      %g = memref.get_global @g : memref<i32>
      %two = arith.constant 2 : i32
      memref.store %two, %g[] : memref<i32>
      return
    }"""
    result = with_last_pass(text, ["--cse"], '"private" @g', '"private" constant @g')
    assert result.suspects == ["faulty"] and "which is constant" in result.summary


def test_lowering_past_the_budget_is_told_everywhere():
    result = memlab.blame(LONG_ONCE_LOWERED, ["--cse", *LOWER], opt_tool=TOOL)
    (left_out,) = [one for one in result.established if one.verdict == "not compared"]
    assert (left_out.last, left_out.functions) == (4, ("main",)) and "budget" in left_out.reason
    assert "not compared" in result.summary and f"not compared for @main: {left_out.reason}" in str(result)
    assert left_out.reason in json.dumps(result.to_json()["established"])
    assert left_out.reason in json.dumps(memlab.Workbench(result)._session.main.verdict(4))


def test_a_pipeline_without_deallocation_names_the_leak_and_blames_no_pass():
    result = memlab.blame(FOLDER / "elementwise_in_loop.mlir", [BUFFERIZE, "--cse"], opt_tool=TOOL)
    assert result.verdict == "safe" and "no pass here deallocates" in str(result)
    assert ranges(result, "lifetimes") == [(0, 0, "proved"), (1, 2, "leaks")]
    assert memlab.Workbench(result)._session.main.verdict(1)["verdict"] == "pending"


def test_a_leaking_sparse_tensor_is_named():
    passes = "--sparsifier=enable-runtime-library=false"
    result = memlab.blame(CASES / "trust" / "sparsifier_leak.mlir", passes, opt_tool=TOOL)
    assert (result.kind, result.suspects[0]) == ("leak", "input") and "%cols" in result.summary


def test_generated_programs_with_and_without_mistakes():
    require("mlir-translate-22", "clang-22")
    judgements = [judgement for _, judgement in planted.judgements([0])]
    assert judgements == ["not blamed, all established", "blamed", "blamed", "blamed"]
