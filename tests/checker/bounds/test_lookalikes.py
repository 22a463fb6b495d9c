"""Programs that look like a common, simpler kind and behave otherwise. The first line has the answer."""

import pytest
from support import CASES, require

import memlab


@pytest.mark.parametrize("path", sorted((CASES / "lookalikes").glob("*.mlir")), ids=lambda path: path.stem)
def test_verdict(path):
    result = memlab.load(path).check()
    assert (result.faults[0].kind if result.faults else result.verdict) == path.read_text().split()[2]


@pytest.mark.parametrize(
    ("given", "op", "summary"),
    [
        ("tensor<?xi32>", "tensor.bitcast %a : tensor<?xi32> to tensor<4xf32>", "size of %a = 4"),
        ("tensor<?xi8>", '"my.extract"(%a, %n) : (tensor<?xi8>, index) -> i8', "not checked"),
        (
            "tensor<?xi8>",
            "builtin.unrealized_conversion_cast %a : tensor<?xi8> to tensor<4xi8>",
            "not checked",
        ),
        ("memref<?x?xi8>", "memref.dim %a, %n : memref<?x?xi8>", "%n < 2"),
        ("memref<*xi8>", "memref.dim %a, %n : memref<*xi8>", "not checked"),
        ("memref<?xi8>", "memref.view %a[%n][] : memref<?xi8> to memref<vector<[4]xi32>>", "not checked"),
    ],
)
def test_a_type_is_not_taken_on_trust(given, op, summary):
    program = memlab.load(f"func.func @f(%a: {given}, %n: index) {{\n%r = {op}\nreturn }}")
    assert summary in program.check().summary()


def test_a_returned_base_needs_its_element():
    program = memlab.load("""
func.func private @base(%a: memref<?xf32>) -> memref<f32> {
  %b, %o, %s, %t = memref.extract_strided_metadata %a : memref<?xf32> -> memref<f32>, index, index, index
  return %b : memref<f32>
}
func.func @f(%a: memref<?xf32>, %x: f32) {
  %b = call @base(%a) : (memref<?xf32>) -> memref<f32>
  memref.store %x, %b[] : memref<f32>
  return
}""")
    assert program.check().summary() == "safe when size of %a ≥ 1"


def test_an_openmp_loop_may_count_down():
    require("mlir-opt-22")
    text = """
func.func @f(%a: memref<4xf32>, %x: f32) {
  %four = arith.constant 4 : index
  %zero = arith.constant 0 : index
  %down = arith.constant -1 : index
  omp.wsloop {
    omp.loop_nest (%i) : index = (%four) to (%zero) step (%down) {
      memref.store %x, %a[%i] : memref<4xf32>
      omp.yield
    }
  }
  return
}"""
    assert memlab.load(text, opt_tool="mlir-opt-22").check().bounds == "undecided"
