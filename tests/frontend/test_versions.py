"""Input from other versions of LLVM than the bundled tool's."""

import subprocess

import pytest
from support import CASES, require

import memlab
from memlab.errors import InputError
from memlab.frontend.respelling import respelled

FORMATS = CASES / "formats"
CHANGED_SINCE_19 = """
gpu.module @kernels {}
llvm.func @use(i32, i32)
func.func @f(%a: memref<4xf32>, %t: tensor<4xf32>, %v: vector<2xf32>, %x: f32, %i: i32) {
  memref.assume_alignment %a, 16 : memref<4xf32>
  %m = bufferization.to_memref %t : memref<4xf32>
  %mask = vector.constant_mask [1] : vector<2xi1>
  %mixed = vector.shuffle %v, %v [0, 3] : vector<2xf32>, vector<2xf32>
  %all = vector.splat %x : vector<2xf32>
  llvm.call @use(%i, %i) : (i32, i32) -> ()
  linalg.map { arith.addf } ins(%m, %m : memref<4xf32>, memref<4xf32>) outs(%a : memref<4xf32>)
  linalg.map outs(%a : memref<4xf32>) () { linalg.yield %x : f32 }
  memref.dealloc %a : memref<4xf32>
  return
}
"""


def printed_by(tool, text, flag):
    require(tool)
    return subprocess.run([tool, flag], input=text.encode(), capture_output=True, check=True).stdout


@pytest.mark.parametrize("name", ["llvm24_alloc_syntax", "llvm24_elementwise"])
def test_later_syntax_gets_the_remedies(name, tmp_path, monkeypatch):
    (tmp_path / "my-opt").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"another version.*--opt-tool.*has my-opt\).*-print-op-generic"):
        memlab.load(FORMATS / f"{name}.mlir")


def test_invalid_ir_is_not_put_down_to_versions():
    with pytest.raises(InputError) as raised:
        memlab.load("func.func @f() -> i32 {\n  return\n}")
    assert "version" not in str(raised.value)


def test_earlier_bytecode_names_the_tool_that_reads_it():
    bytecode = printed_by("mlir-opt-19", (FORMATS / "llvm19_bytecode.mlir").read_text(), "--emit-bytecode")
    with pytest.raises(InputError, match=r"bytecode of LLVM 19.*--opt-tool.*has mlir-opt-19\)"):
        memlab.load(bytecode)
    assert memlab.load(bytecode, opt_tool="mlir-opt-19").check().faults[0].kind == "leak"


def test_the_generic_form_of_llvm_19_loads_with_its_lines():
    text = printed_by("mlir-opt-19", CHANGED_SINCE_19, "--mlir-print-op-generic").decode()
    program = memlab.load(text)
    free = next(op for op in program.module.walk() if op.name == "memref.dealloc")
    assert "memref.dealloc" in text.split("\n")[free.line - 1]
    assert "bufferization.to_buffer" in str(program)


def test_the_generic_form_of_llvm_24_loads():
    program = memlab.load(FORMATS / "llvm24_generic_gpu.mlir")
    assert "gpu.launch_func" in str(program) and "gpu.kernel" in program.text(generic=True)
    assert respelled(program.text(generic=True)) == program.text(generic=True)


def test_samples_use_no_op_that_llvm_24_has_dropped():
    paths = list((CASES.parents[1] / "sample_programs").rglob("*.mlir"))
    dropped = [
        f"linalg.{name} " for name in ("add", "sub", "mul", "div", "square", "abs", "negf", "exp", "max")
    ]
    assert paths and [path.name for path in paths if any(op in path.read_text() for op in dropped)] == []
