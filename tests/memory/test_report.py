"""`program.peak()` and `memlab peak`."""

import json

import numpy as np
import pytest
from support import CASES, memlab_command, require

import memlab
from memlab.memory.report import PeakReport

MIB = 1 << 20
UPDATE = """func.func @f(%t: tensor<?xf32>, %x: f32, %i: index) -> (f32, f32) {
  %new = tensor.insert %x into %t[%i] : tensor<?xf32> loc("attn"("model.py":6:8))
  %old = tensor.extract %t[%i] : tensor<?xf32>
  %now = tensor.extract %new[%i] : tensor<?xf32>
  return %old, %now : f32, f32
}"""
LATE_FREE = """func.func @main() {
  %x = arith.constant 1.0 : f32
  %a = memref.alloc() : memref<256xf32>
  linalg.fill ins(%x : f32) outs(%a : memref<256xf32>)
  %b = func.call @make(%x) : (f32) -> memref<512xf32>
  memref.dealloc %a : memref<256xf32>
  memref.dealloc %b : memref<512xf32>
  return
}
func.func private @make(%x: f32) -> memref<512xf32> {
  %scratch = memref.alloc() : memref<512xf32>
  %result = memref.alloc() : memref<512xf32>
  linalg.fill ins(%x : f32) outs(%scratch : memref<512xf32>)
  memref.copy %scratch, %result : memref<512xf32> to memref<512xf32>
  memref.dealloc %scratch : memref<512xf32>
  return %result : memref<512xf32>
}"""


def peak_of_a_run(trace, entry, *args):
    return trace.result.run(entry, *args, lifetimes_only=True).peak_bytes


def test_a_model_is_explained_in_its_own_terms():
    done = memlab_command("peak", CASES / "memory/attention.mlir", "--json")
    found = json.loads(done.stdout)
    assert found["exact"] and found["peak_bytes"] == sum(buffer["bytes"] for buffer in found["buffers"])
    assert all("(attention.py:" in buffer["source"] for buffer in found["buffers"])
    cache, lines = found["copies"][0], (CASES / "memory/attention.mlir").read_text().split("\n")
    assert (cache["bytes"], cache["source"]) == (4 * MIB, "attn/dynamic_update_slice (attention.py:6)")
    assert "tensor.insert_slice" in lines[cache["write_line"] - 1]
    assert "ins(%inserted_slice, %1 " in lines[cache["read_line"] - 1]
    assert found["advice"][0]["name"] == "read-sooner"
    (impossible,) = [each for each in found["no_help"] if each["name"] == "read-before-write"]
    assert impossible["obstacle"] == "the read also needs the result of the write"


def test_dynamic_sizes_come_from_the_arguments():
    program = memlab.load(UPDATE)
    static = program.peak()
    assert not static.exact and static.copies[0].bytes is None and "%new (line 2" in static.text(advice=False)
    report = program.peak("f", np.zeros(100, np.float32), 1.0, 3)
    assert report.exact and report.peak_bytes == report.copies[0].bytes == 400
    assert report.to_frame()[["name", "source"]].values.tolist() == [["%new", "attn (model.py:6)"]]
    (advice,) = report.advice
    assert (advice.name, advice.saving, advice.copy_saving) == ("read-before-write", 400, 400)
    assert advice.trace.result.run("f", [5.0, 6.0], 1.0, 1).results == [6.0, 1.0]


def test_callees_and_buffers_that_are_no_longer_needed():
    report = memlab.load(LATE_FREE).peak()
    assert report.peak_bytes == peak_of_a_run(report.trace, "main") == 5120
    assert {b.name: len(b.calls) for b in report.buffers} == {"%a": 0, "%scratch": 1, "%result": 1}
    assert report.op is report.trace.result.value("result").op
    assert [buffer.name for buffer in report.unneeded] == ["%a"]
    assert "early-frees" in [advice.name for advice in report.advice]
    for advice in report.trials:
        assert advice.saving == 5120 - peak_of_a_run(advice.trace, "main")


def test_the_flags_of_advice_give_its_peak():
    program = memlab.load("""func.func @f(%t: tensor<64xf32>, %x: f32) -> f32 {
      %c0 = arith.constant 0 : index
      %e = tensor.empty() : tensor<16xf32>
      %part = linalg.fill ins(%x : f32) outs(%e : tensor<16xf32>) -> tensor<16xf32>
      %r = tensor.insert_slice %part into %t[0] [16] [1] : tensor<16xf32> into tensor<64xf32>
      %y = tensor.extract %r[%c0] : tensor<64xf32>
      return %y : f32
    }""")
    (advice,) = program.peak().advice
    assert (advice.name, advice.saving) == ("eliminate-empty-tensors", 64)
    assert peak_of_a_run(program.apply(*advice.flags.split()), "f") == advice.peak.bytes == 0


def test_other_passes_replace_the_default():
    program = memlab.load(CASES / "memory/held_across_a_call.mlir")
    assert program.peak().peak_bytes == 4096
    assert program.peak(passes=["upstream:buffer-deallocation-pipeline"]).peak_bytes == 8192


@pytest.mark.parametrize(
    ("text", "args", "words"),
    [
        ("module {}", (), "has no function with a body"),
        (UPDATE, ("g",), "there is no function @g"),
        (UPDATE, ("f", [1.0], 1.0, 0, 0), "takes 3 arguments"),
    ],
)
def test_bad_requests_are_refused(text, args, words):
    with pytest.raises(memlab.InputError, match=words):
        memlab.load(text).peak(*args)


def test_the_highest_of_parts_that_repeat_a_name():
    part = "func.func @f() {{ %a = memref.alloc() : memref<{0}xi8> return }}"
    assert memlab.load(f"{part.format(4)}\n// -----\n{part.format(9)}").peak().peak_bytes == 9


def test_a_workbench_opens_on_the_program_that_was_measured():
    report = memlab.load(UPDATE).peak()
    view = memlab.Workbench(report)
    assert view.trace[view.stage].program is report.trace.result


def test_tensors_beside_buffers_are_bufferized_if_they_can_be():
    text = """func.func @f(%t: tensor<4xf32>, %i: index) {
      %a = memref.alloc() : memref<4xf32>
      %x = tensor.extract %t[%i] : tensor<4xf32>
      memref.store %x, %a[%i] : memref<4xf32>
      return
    }"""
    assert memlab.load(text).peak().trace[1].name == "one-shot-bufferize"
    report = memlab.load(CASES / "corners/indirect_call_returns_tensor.mlir").peak()
    assert report.trace[1].name == "expand-realloc" and not report.exact


def test_arithmetic_on_tensors_is_bufferized_under_its_own_names():
    report = memlab.load("""func.func @f(%a: tensor<1024xf32>, %i: index) -> (f32, f32) {
      %e = math.exp %a : tensor<1024xf32> loc("exp"("model.py":3:1))
      %old = tensor.extract %a[%i] : tensor<1024xf32>
      %sum = arith.addf %e, %e : tensor<1024xf32>
      %new = tensor.extract %sum[%i] : tensor<1024xf32>
      return %old, %new : f32, f32
    }""").peak()
    assert (report.peak_bytes, report.exact) == (4096, True)
    assert [(buffer.name, str(buffer.source)) for buffer in report.buffers] == [("%e", "exp (model.py:3)")]
    assert ("read-before-write", 4096) in [(advice.name, advice.saving) for advice in report.advice]


def test_a_run_of_a_function_that_calls_itself_is_exact():
    program = memlab.load("""func.func @f(%n: index, %x: f32) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %a = memref.alloc() : memref<256xf32>
      %again = arith.cmpi sgt, %n, %c0 : index
      scf.if %again {
        %m = arith.subi %n, %c1 : index
        func.call @f(%m, %x) : (index, f32) -> ()
      }
      memref.store %x, %a[%c0] : memref<256xf32>
      return
    }""")
    assert not program.peak().exact and "calls itself" in program.peak().peak.caveat
    report = program.peak("f", 3, 1.0)
    assert (report.peak_bytes, report.exact) == (4096, True)


@pytest.mark.parametrize(
    ("load", "remedy"), [("global_load", "mlir-opt can"), ("global_load_const", "write it as ml_program")]
)
def test_a_global_that_cannot_be_bufferized_has_a_remedy(load, remedy):
    program = memlab.load(f"""
    ml_program.global private @g(dense<1.0> : tensor<4xf32>) : tensor<4xf32>
    func.func @f() -> tensor<4xf32> {{
      %t = ml_program.{load} @g : tensor<4xf32>
      return %t : tensor<4xf32>
    }}""")
    with pytest.raises(memlab.MemlabError, match=remedy):
        program.peak()


def test_advice_does_not_say_that_a_peak_of_unknown_size_stays():
    text = memlab.load(UPDATE).peak().text()
    assert "no saving in the sizes that are known" in text and "the peak stays." not in text


@pytest.mark.parametrize("upstream", [False, True])
def test_advice_is_tried_before_the_lowering_to_pointers(upstream):
    require("mlir-opt-22")
    lowering = ["convert-linalg-to-loops", "convert-scf-to-cf", "convert-to-llvm"]
    program = memlab.load(LATE_FREE.replace("memref.dealloc", "// "), opt_tool="mlir-opt-22")
    plain, lowered = (
        PeakReport(program.apply(*flags, upstream=upstream), flags, None, ()).advice
        for flags in (["buffer-deallocation-pipeline"], ["buffer-deallocation-pipeline", *lowering])
    )
    assert [(a.name, a.saving) for a in lowered] == [(a.name, a.saving) for a in plain] != []
    assert lowered[0].trace[-1].name == "convert-to-llvm"
    assert lowered[0].flags == " --".join([plain[0].flags, *lowering])


def test_a_run_that_only_leaks_has_a_peak():
    program = memlab.load("""func.func @main(%t: tensor<?xf32>, %x: f32, %i: index) -> (tensor<?xf32>, f32) {
      %u = tensor.insert %x into %t[%i] : tensor<?xf32>
      %y = tensor.extract %u[%i] : tensor<?xf32>
      return %t, %y : tensor<?xf32>, f32
    }""")
    report = program.peak("main", [0.0] * 8, passes=["one-shot-bufferize=bufferize-function-boundaries"])
    assert (report.peak_bytes, report.exact) == (32, True)


def test_functions_of_one_name_are_told_apart():
    part = "func.func @f() {{\n  %a = memref.alloc() : memref<{}xi8>\n  return\n}}\n"
    program = memlab.load("// -----\n".join(map(part.format, (4, 8))))
    assert [program.peak(f"#{n}::f").peak_bytes for n in (0, 1)] == [4, 8]
    with pytest.raises(memlab.InputError, match="several functions are called @f"):
        program.peak("f")
