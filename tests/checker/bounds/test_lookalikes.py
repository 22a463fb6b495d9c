"""Programs that look like a common, simpler kind and behave otherwise. The first line has the answer."""

import pytest
from support import CASES

import memlab


@pytest.mark.parametrize("path", sorted((CASES / "lookalikes").glob("*.mlir")), ids=lambda path: path.stem)
def test_verdict(path):
    result = memlab.load(path).check()
    assert (result.faults[0].kind if result.faults else result.verdict) == path.read_text().split()[2]


@pytest.mark.parametrize(
    ("given", "op", "summary"),
    [
        ("tensor<?xi32>", "tensor.bitcast %a : tensor<?xi32> to tensor<4xf32>", "size of %a = 4"),
        ("memref<?x?xi8>", "memref.dim %a, %n : memref<?x?xi8>", "%n < 2"),
        ("memref<*xi8>", "memref.dim %a, %n : memref<*xi8>", "not checked"),
        ("memref<?xi8>", "memref.view %a[%n][] : memref<?xi8> to memref<vector<[4]xi32>>", "not checked"),
    ],
)
def test_a_type_is_not_taken_on_trust(given, op, summary):
    program = memlab.load(f"func.func @f(%a: {given}, %n: index) {{\n%r = {op}\nreturn }}")
    assert summary in program.check().summary()
