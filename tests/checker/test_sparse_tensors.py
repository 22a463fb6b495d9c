"""Sparse tensors are followed before the sparsifier and after it, as a native run sees them."""

import subprocess

import pytest
from support import CASES, require

import memlab
from harness.generator import sparse_programs

ENCODINGS = sparse_programs.program(0).partition("func.func")[0]
S, D = "tensor<2x2xf64, #Rows>", "tensor<2x2xf64>"
AT_MEMREFS = ("--mlir-print-ir-after=sparse-storage-specifier-to-llvm", "--mlir-print-ir-module-scope")


def main(*lines, before=""):
    start = f"""%c0 = arith.constant 0 : index
        %d = arith.constant dense<[[1.0, 2.0], [0.0, 3.0]]> : {D}
        %a = sparse_tensor.convert %d : {D} to {S}"""
    return "\n".join([ENCODINGS, before, "func.func @main() {", start, *lines, "return }"])


def free(name):
    return f"bufferization.dealloc_tensor %{name} : {S}"


def show(name):
    return f"sparse_tensor.print %{name} : {S}"


def empty(name):
    return f"%{name} = tensor.empty() : {S}"


def square(name, source, destination):
    return f"%{name} = linalg.matmul ins(%{source}, %{source} : {S}, {S}) outs(%{destination} : {S}) -> {S}"


def load(text):
    require("mlir-opt-22")
    return memlab.load(text, opt_tool="mlir-opt-22")


def answer(text):
    result = load(text).check(lifetimes_only=True)
    return result.faults[0].kind if result.faults else result.verdict


SAME = f"func.func @same(%x: {S}) -> {S} {{ return %x : {S} }}"
CALL = f"%b = func.call @same(%a) : ({S}) -> {S}"
VALUES = f"%v = sparse_tensor.values %a : {S} to memref<?xf64>"
READ = "%x = memref.load %v[%c0] : memref<?xf64>\nvector.print %x : f64"
INSERT = f"%f = arith.constant 1.0 : f64\n%b = tensor.insert %f into %a[%c0, %c0] : {S}"
PRODUCT = main(empty("e"), square("b", "a", "e"), show("b"), free("a"), free("b"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (PRODUCT, "safe"),
        (main(empty("e"), square("b", "a", "e"), show("b"), free("a")), "leak"),
        (main(VALUES, free("a"), READ), "use-after-free"),
        (main(CALL, free("a"), free("b"), before=SAME), "double-free"),
    ],
    ids=["safe", "leak", "use-after-free", "double-free"],
)
def test_every_level_has_the_verdict_of_a_native_run(text, expected):
    require("mlir-opt-22", "mlir-translate-22", "clang-22", "llvm-config-22")
    lowered = sparse_programs.sparsified(text, *AT_MEMREFS)
    assert [answer(level) for level in (text, lowered.stderr, lowered.stdout)] == 3 * [expected]
    assert sparse_programs.native_verdict(text) == (expected if expected in ("safe", "leak") else "fault")


@pytest.mark.parametrize("text", [PRODUCT, sparse_programs.program(3)], ids=["product", "generated"])
def test_a_run_computes_what_the_runtime_library_does(text):
    require("mlir-opt-22", "mlir-runner-22", "llvm-config-22")
    lowered = sparse_programs.sparsified(text, *AT_MEMREFS)
    folder = subprocess.check_output(["llvm-config-22", "--libdir"], text=True).strip()
    runner = [
        "mlir-runner-22",
        "-entry-point-result=void",
        f"-shared-libs={folder}/libmlir_c_runner_utils.so",
    ]
    printed = subprocess.check_output(runner, input=lowered.stdout, text=True)
    assert printed and [load(level).run().output for level in (lowered.stderr, lowered.stdout)] == 2 * [
        printed
    ]


def test_a_kernel_may_return_its_argument():
    assert answer(main(CALL, show("b"), free("a"), before=SAME)) == "safe"


def test_a_dense_copy_may_be_freed():
    dense = f"%b = sparse_tensor.convert %a : {S} to {D}\nbufferization.dealloc_tensor %b : {D}"
    assert answer(main(dense, free("a"))) == "safe"


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ([], "may allocate nothing"),
        (
            [empty("e"), empty("f"), square("b", "a", "e"), square("c", "b", "f"), free("a"), free("c")],
            "temporary",
        ),
        ([empty("e"), square("b", "a", "e"), square("c", "a", "e"), *map(free, "abc")], "needed again"),
        ([VALUES, INSERT, READ, free("b")], "may move the storage"),
    ],
)
def test_what_only_the_lowering_decides_is_undecided(lines, reason):
    result = load(main(*lines)).check()
    assert result.verdict == "undecided" and reason in result.questions[0].reason


@pytest.mark.parametrize(("name", "expected"), [("clean", "safe"), ("leak", "leak"), ("runtime", "safe")])
def test_cases(name, expected):
    assert answer((CASES / "trust" / f"sparsifier_{name}.mlir").read_text()) == expected


def test_a_returned_view_does_not_hand_over_its_tensor():
    text = main(VALUES).replace("@main()", "@f() -> memref<?xf64>")
    assert answer(text.replace("return }", "return %v : memref<?xf64> }")) == "undecided"
