"""Tensors are values, and a program on them prints what it does once it is bufferized."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import cases, corpus_folder, memlab_command, require, run_natively

import memlab
from benchmarks.interpreter.tensor_corpus import bufferized, judge, without_addresses

GRID = np.arange(15, dtype=np.int32).reshape(5, 3)


def function(parameters, result, body):
    return memlab.load(f"func.func @f({parameters}) -> {result} {{\n{body}\nreturn %r : {result}\n}}")


@pytest.mark.parametrize("path", cases("tensors"))
def test_programs_print_what_they_do_natively(path):
    require("mlir-opt-22")
    outcome, result = run_natively(bufferized(path.read_text())), memlab.load(path).run()
    assert outcome.stdout, outcome.detail
    assert result.verdict == "safe", result.report()
    assert without_addresses(result.output) == without_addresses(outcome.stdout)


def test_a_slice_of_the_corpus():
    paths = sorted(corpus_folder("MEMLAB_TENSOR_CORPUS").glob("*.mlir"))[::4]
    assert {judge(path)[0] for path in paths} == {"same"}


def test_pack_and_unpack():
    tiling = "outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [2, 2]"
    pack = f"""%pad = arith.constant -1 : i32
    %e = tensor.empty() : tensor<2x3x2x2xi32>
    %p = linalg.pack %t padding_value(%pad : i32) {tiling} into %e : tensor<5x3xi32> -> tensor<2x3x2x2xi32>
    """
    packed = function("%t: tensor<5x3xi32>", "tensor<2x3x2x2xi32>", pack.replace("%p ", "%r ")).run("f", GRID)
    padded = np.pad(GRID, (0, 1), constant_values=-1)
    assert np.array_equal(packed.results[0], padded.reshape(3, 2, 2, 2).transpose(2, 0, 1, 3))
    unpack = f"%r = linalg.unpack %p {tiling} into %t : tensor<2x3x2x2xi32> -> tensor<5x3xi32>"
    assert np.array_equal(
        function("%t: tensor<5x3xi32>", "tensor<5x3xi32>", pack + unpack).run("f", GRID).results[0], GRID
    )


def test_gather_and_scatter():
    body = """%rows = tensor.gather %t[%at] gather_dims([0]) : (tensor<5x3xi32>, tensor<2x1xindex>) -> tensor<2x3xi32>
    %r = tensor.scatter %rows into %t[%to] scatter_dims([0]) unique
      : (tensor<2x3xi32>, tensor<5x3xi32>, tensor<2x1xindex>) -> tensor<5x3xi32>"""
    program = function(
        "%t: tensor<5x3xi32>, %at: tensor<2x1xindex>, %to: tensor<2x1xindex>", "tensor<5x3xi32>", body
    )
    assert np.array_equal(program.run("f", GRID, [[4], [0]], [[0], [1]]).results[0], GRID[[4, 0, 2, 3, 4]])
    assert program.run("f", GRID, [[5], [0]], [[0], [1]]).faults[0].kind == "out-of-bounds"


def test_globals_keep_their_values_between_calls():
    result = memlab.load("""
    ml_program.global private mutable @state(dense<[1, 2]> : tensor<2xi32>) : tensor<2xi32>
    func.func @double() -> tensor<2xi32> {
      %old = ml_program.global_load @state : tensor<2xi32>
      %new = arith.addi %old, %old : tensor<2xi32>
      ml_program.global_store @state = %new : tensor<2xi32>
      return %old : tensor<2xi32>
    }
    func.func @main() -> (tensor<2xi32>, tensor<2xi32>) {
      %a = func.call @double() : () -> tensor<2xi32>
      %b = func.call @double() : () -> tensor<2xi32>
      return %a, %b : tensor<2xi32>, tensor<2xi32>
    }""").run()
    assert [array.tolist() for array in result.results] == [[1, 2], [2, 4]]


@pytest.mark.parametrize(
    ("kind", "result", "body"),
    [
        (
            "out-of-bounds",
            "tensor<2xi32>",
            "%r = tensor.extract_slice %t[%n][2][1] : tensor<?xi32> to tensor<2xi32>",
        ),
        (
            "out-of-bounds",
            "tensor<?xi32>",
            "%r = tensor.insert_slice %t into %t[1][%n][1] : tensor<?xi32> into tensor<?xi32>",
        ),
        ("out-of-bounds", "i32", "%r = tensor.extract %t[%n] : tensor<?xi32>"),
        ("out-of-bounds", "tensor<?xi32>", "%r = tensor.insert %x into %t[%n] : tensor<?xi32>"),
        (
            "out-of-bounds",
            "vector<2xi32>",
            "%r = vector.transfer_read %t[%n], %x {in_bounds = [true]} : tensor<?xi32>, vector<2xi32>",
        ),
        ("bad-layout", "tensor<4xi32>", "%r = tensor.cast %t : tensor<?xi32> to tensor<4xi32>"),
    ],
)
def test_bounds_are_checked_and_the_witness_replays(kind, result, body):
    program = function("%t: tensor<?xi32>, %n: index, %x: i32", result, body)
    (fault,) = program.run("f", [1, 2, 3], 3, 0).faults
    assert fault.kind == kind and "%t" in str(fault)
    assert program.run(memlab.Witness.from_json(fault.witness.to_json())).faults[0].kind == kind


def test_arguments_and_results_are_copies(tmp_path):
    body = "%c = arith.constant 1 : index\n%r = tensor.insert %x into %t[%c, %c] : tensor<?x?xi32>"
    program, array = function("%t: tensor<?x?xi32>, %x: i32", "tensor<?x?xi32>", body), GRID.copy()
    assert program.run("f", array.T, 99).results[0][1].tolist() == [1, 99, 7, 10, 13]
    assert np.array_equal(array, GRID)
    with pytest.raises(memlab.InputError, match="expected rank 2"):
        program.run("f", [1, 2], 99)
    done = memlab_command("run", "-", "--entry=f", "--arg=zeros:2x2", "--arg=7", stdin=str(program))
    assert done.stdout == "[[0 0]\n [0 7]]\n"


def test_python_externals_take_and_give_arrays():
    program = memlab.load("""func.func private @sorted(tensor<3xf32>) -> tensor<3xf32>
    func.func @f(%t: tensor<3xf32>) -> tensor<3xf32> {
      %r = func.call @sorted(%t) : (tensor<3xf32>) -> tensor<3xf32>
      return %r : tensor<3xf32>
    }""")
    result = program.run("f", [3, 1, 2], externals={"sorted": np.sort})
    assert result.results[0].tolist() == program.run(result.witness).results[0].tolist() == [1, 2, 3]


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 399)), min_size=1, max_size=12))
def test_every_version_keeps_its_elements(changes):
    type_, versions, lines = "tensor<400xindex>", [np.arange(400)], []
    for number, (parent, at) in enumerate(changes, 1):
        parent %= number
        versions.append(np.where(np.arange(400) == at, -number, versions[parent]))
        lines += [
            f"%i{number} = arith.constant {at} : index",
            f"%x{number} = arith.constant {-number} : index",
        ]
        lines += [f"%t{number} = tensor.insert %x{number} into %t{parent}[%i{number}] : {type_}"]
    names, types = ", ".join(f"%t{i}" for i in range(len(versions))), ", ".join([type_] * len(versions))
    text = "\n".join(
        [f"func.func @f(%t0: {type_}) -> ({types}) {{", *lines, f"return {names} : {types}", "}"]
    )
    assert np.array_equal(memlab.load(text).run("f", versions[0]).results, versions)


def test_a_loop_of_insertions_neither_copies_nor_keeps_each_version():
    body = """%c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %n = tensor.dim %t, %c0 : tensor<?xindex>
    %r = scf.for %i = %c0 to %n step %c1 iter_args(%u = %t) -> tensor<?xindex> {
      %v = tensor.insert %i into %u[%i] : tensor<?xindex>
      scf.yield %v : tensor<?xindex>
    }"""
    result = function("%t: tensor<?xindex>", "tensor<?xindex>", body).run("f", [0] * 5000, max_bytes=200_000)
    assert result.results[0].tolist() == list(range(5000))
    assert result.allocations == result.peak_bytes == 0


@pytest.mark.parametrize("count", [2, 40])
def test_complex_elements_keep_their_imaginary_parts(count):
    type_ = f"tensor<{count}xcomplex<f32>>"
    body = f"%r = linalg.mul ins(%t, %t : {type_}, {type_}) outs(%t : {type_}) -> {type_}"
    assert (
        function(f"%t: {type_}", type_, body).run("f", [1 + 2j] * count).results[0].tolist()
        == [-3 + 4j] * count
    )


@pytest.mark.parametrize("use", ["", "%x = tensor.extract %r[] : tensor<i32>"])
def test_a_tensor_that_outlives_its_buffer_is_undecided(use):
    body = f"""%m = memref.alloc() : memref<i32>
    memref.store %v, %m[] : memref<i32>
    %r = bufferization.to_tensor %m restrict : memref<i32> to tensor<i32>
    memref.dealloc %m : memref<i32>
    {use}"""
    program = function("%v: i32", "tensor<i32>", body)
    assert "may reach %m after its end" in program.run("f", 1).reason
    assert "may reach %m after its end" in program.run("f", 1, lifetimes_only=True).reason


def test_a_huge_splat_meets_the_budget():
    type_ = "tensor<1000000x1000000xf32>"
    assert "memory budget" in function("", type_, f"%r = arith.constant dense<1.0> : {type_}").run("f").reason


def test_pack_and_unpack_give_the_same_on_buffers():
    tiling = "outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [2, 2]"
    program = memlab.load(
        f"""func.func @f(%t: P, %pad: i32) -> (T, P) {{
      %e = tensor.empty() : T
      %p = linalg.pack %t padding_value(%pad : i32) {tiling} into %e : P -> T
      %o = tensor.empty() : P
      %u = linalg.unpack %p {tiling} into %o : T -> P
      return %p, %u : T, P
    }}""".replace("T", "tensor<2x3x2x2xi32>").replace("P", "tensor<5x3xi32>")
    )
    on_buffers = program.apply("one-shot-bufferize=bufferize-function-boundaries").result
    given = np.arange(15, dtype=np.int32).reshape(5, 3)
    expected, found = (each.run("f", given, -1).results for each in (program, on_buffers))
    assert found[0].tolist() == expected[0].tolist() and found[1].tolist() == given.tolist()
    assert on_buffers.run("f", lifetimes_only=True).verdict == "safe"
