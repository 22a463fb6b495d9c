"""Reads of elements that nothing has set."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import memlab

UNSET = "uninitialized-read"
# Only the first element of %m is set, and %x is the second.
START = """%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%zero = arith.constant 0 : i32
%one = arith.constant 1 : i32
%m = memref.alloca() : memref<4xi32>
memref.store %one, %m[%c0] : memref<4xi32>
%x = memref.load %m[%c1] : memref<4xi32>
%i = arith.index_cast %x : i32 to index
%flag = arith.cmpi eq, %x, %one : i32
%v = vector.load %m[%c0] : memref<4xi32>, vector<4xi32>
"""
PRINT = "\nvector.print %r : i32"
DECLARED = """func.func private @fill(memref<4xi32>)
func.func private @sqrt(f64) -> f64
func.func private @printF64(f64)
func.func private @printMemrefI32(memref<*xi32>)
func.func @same(%x: i32) -> i32 { return %x : i32 }
"""
FAULTS = {
    "printed": "%r = arith.addi %x, %one : i32" + PRINT,
    "through a call": "%r = func.call @same(%x) : (i32) -> i32" + PRINT,
    "through a math function": """%f = arith.sitofp %x : i32 to f64
        %r = func.call @sqrt(%f) : (f64) -> f64
        func.call @printF64(%r) : (f64) -> ()""",
    "through memory": "memref.store %x, %m[%c0] : memref<4xi32>\n%r = memref.load %m[%c0] : memref<4xi32>" + PRINT,
    "through an atomic": """%old = memref.atomic_rmw addi %one, %m[%c1] : (i32, memref<4xi32>) -> i32
        %r = memref.load %m[%c1] : memref<4xi32>""" + PRINT,
    "through a tensor": """%t = bufferization.to_tensor %m : memref<4xi32> to tensor<4xi32>
        %u = arith.addi %t, %t : tensor<4xi32>
        %r = tensor.extract %u[%c1] : tensor<4xi32>""" + PRINT,
    "a whole buffer": """%u = memref.cast %m : memref<4xi32> to memref<*xi32>
        func.call @printMemrefI32(%u) : (memref<*xi32>) -> ()""",
    "branch": "scf.if %flag { vector.print %one : i32 }",
    "assertion": 'cf.assert %flag, "no"',
    "loop bound": "scf.for %j = %c0 to %i step %c1 { vector.print %one : i32 }",
    "index": "%r = memref.load %m[%i] : memref<4xi32>",
    "size": "%r = tensor.empty(%i) : tensor<?xi32>",
    "selected by": "%r = arith.select %flag, %one, %zero : i32" + PRINT,
    "reduced": "%r = vector.reduction <maxsi>, %v : vector<4xi32> into i32" + PRINT,
    "shuffled": "%w = vector.shuffle %v, %v [1, 0] : vector<4xi32>, vector<4xi32>\n%r = vector.extract %w[0] : i32 from vector<2xi32>" + PRINT,
}  # fmt: skip
HARMLESS = {
    "unused": "%r = arith.addi %x, %one : i32",
    "not selected": "%no = arith.constant false\n%r = arith.select %no, %x, %one : i32" + PRINT,
    "times zero": "%r = arith.muli %x, %zero : i32" + PRINT,
    "a field of bits": """%high = arith.constant -2 : i32
        %kept = arith.andi %x, %high : i32
        %packed = arith.ori %kept, %zero : i32
        %r = arith.andi %packed, %one : i32""" + PRINT,
    "a set lane": "%w = arith.muli %v, %v : vector<4xi32>\n%r = vector.extract %w[0] : i32 from vector<4xi32>" + PRINT,
    "masked off": """%mask = vector.create_mask %c1 : vector<4xi1>
        %r = vector.mask %mask { vector.reduction <add>, %v : vector<4xi32> into i32 } : vector<4xi1> -> i32""" + PRINT,
    "a gather's idle lanes": """%mask = vector.create_mask %c1 : vector<4xi1>
        %ones = vector.broadcast %one : i32 to vector<4xi32>
        %at = arith.subi %v, %ones : vector<4xi32>
        %w = vector.gather %m[%c0][%at], %mask, %ones : memref<4xi32>, vector<4xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
        vector.print %w : vector<4xi32>""",
    "copied": """%n = memref.alloca() : memref<4xi32>
        memref.copy %m, %n : memref<4xi32> to memref<4xi32>
        %r = memref.load %n[%c0] : memref<4xi32>""" + PRINT,
    "an index that is stored": "%n = memref.alloca() : memref<index>\nmemref.store %i, %n[] : memref<index>",
    "set by an external": "func.call @fill(%m) : (memref<4xi32>) -> ()\n%r = memref.load %m[%c1] : memref<4xi32>" + PRINT,
}  # fmt: skip


def run(body, **options):
    program = memlab.load(f"{DECLARED}func.func @main() {{\n{START}{body}\nreturn\n}}")
    return program.run(externals={"fill": lambda array: array.fill(1)}, **options)


@pytest.mark.parametrize("name", FAULTS)
def test_a_use_is_a_fault_that_names_the_allocation(name):
    (fault,) = run(FAULTS[name]).faults
    assert (fault.kind, fault.allocation_op.name) == (UNSET, "memref.alloca")
    assert "%m is allocated here" in str(fault)


@pytest.mark.parametrize("name", HARMLESS)
def test_what_does_not_depend_on_it_is_no_fault(name):
    assert run(HARMLESS[name]).verdict == "safe"


def test_a_run_goes_on_after_printing_and_a_check_is_about_lifetimes():
    assert run(FAULTS["printed"] + "\nvector.print %one : i32").output == "1\n1\n"
    assert run(FAULTS["branch"], lifetimes_only=True).verdict == "safe"


@pytest.mark.parametrize(("rows", "depth"), [(2, 3), (8, 50), (40, 3)])
def test_a_matmul_into_an_empty_tensor(rows, depth):
    a, b, c = (f"tensor<{i}x{j}xf32>" for i, j in ((rows, depth), (depth, rows), (rows, rows)))
    program = memlab.load(f"""func.func @f(%a: {a}, %b: {b}) -> {c} {{
      %e = tensor.empty() : {c}
      %zero = arith.constant 0.0 : f32
      %row = tensor.splat %zero : tensor<{rows}xf32>
      %start = tensor.insert_slice %row into %e[0, 0][1, {rows}][1, 1] : tensor<{rows}xf32> into {c}
      %p = linalg.matmul ins(%a, %b : {a}, {b}) outs(%start : {c}) -> {c}
      return %p : {c}
    }}""")
    result = program.run("f", None, None)
    (unset,) = result.unset
    assert result.verdict == "safe" and unset.origin.op.name == "tensor.empty"
    assert not unset.mask[0].any() and unset.mask[1:].all()
    assert (
        f"result 0 has {rows * (rows - 1):,} of its {rows * rows:,} elements unset, from %e"
        in result.report()
    )


@pytest.mark.parametrize("size", [8, 50_000])
@pytest.mark.parametrize("hole", [-1, 0, 1])
def test_loops_on_arrays_follow_each_element(size, hole):
    """One element of %a stays unset: none, the first or the last."""
    type_, place = f"memref<{size}xi32>", hole * (size - 1)
    text = f"""func.func @f() -> {type_} {{
      %hole = arith.constant {place} : index
      %one = arith.constant 1 : i32
      %a = memref.alloca() : {type_}
      %b = memref.alloc() : {type_}
      affine.for %i = 0 to {size} {{
        %wanted = arith.cmpi ne, %i, %hole : index
        scf.if %wanted {{ memref.store %one, %a[%i] : {type_} }}
      }}
      affine.for %i = 0 to {size} {{
        %x = affine.load %a[%i] : {type_}
        %y = arith.addi %x, %one : i32
        affine.store %y, %b[%i] : {type_}
        // more
      }}
      return %b : {type_}
    }}"""
    result = memlab.load(text).run("f")
    assert [np.flatnonzero(unset.mask).tolist() for unset in result.unset] == ([[place]] if hole >= 0 else [])
    assert result.verdict == "safe" and result.steps < 45_000
    branch = f"%odd = arith.trunci %y : i32 to i1\nscf.if %odd {{ memref.store %one, %b[%i] : {type_} }}"
    faults = memlab.load(text.replace("// more", branch)).run("f").faults
    assert [fault.kind for fault in faults] == ([UNSET] if hole >= 0 else [])


def test_a_buffer_that_grows_is_unset_past_its_old_end():
    result = memlab.load("""func.func @f(%x: f32) -> memref<4xf32> {
      %a = memref.alloc() : memref<2xf32>
      linalg.fill ins(%x : f32) outs(%a : memref<2xf32>)
      %b = memref.realloc %a : memref<2xf32> to memref<4xf32>
      return %b : memref<4xf32>
    }""").run("f", 1.0)
    assert result.unset[0].mask.tolist() == [False, False, True, True]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.integers(0, 99)] * 4), min_size=1, max_size=10))
def test_every_version_of_a_tensor_keeps_its_marks(changes):
    """Each version takes a slice from one earlier version into another. The first is set and the second is not."""
    type_, masks = "tensor<600xi64>", [np.zeros(600, bool), np.ones(600, bool)]
    lines = [f"%t1 = tensor.empty() : {type_}"]
    for number, (source, target, at, step) in enumerate(changes, 2):
        source, target, step = source % number, target % number, step % 2 + 1
        masks.append(masks[target].copy())
        masks[-1][at : at + 9 * step : step] = masks[source][at : at + 9]
        lines += [
            f"%s{number} = tensor.extract_slice %t{source}[{at}][9][1] : {type_} to tensor<9xi64>",
            f"%t{number} = tensor.insert_slice %s{number} into %t{target}[{at}][9][{step}] : tensor<9xi64> into {type_}",
        ]
    names, types = ", ".join(f"%t{i}" for i in range(len(masks))), ", ".join([type_] * len(masks))
    text = "\n".join(
        [f"func.func @f(%t0: {type_}) -> ({types}) {{", *lines, f"return {names} : {types}", "}"]
    )
    found = {unset.position: unset.mask.tolist() for unset in memlab.load(text).run("f", None).unset}
    assert found == {position: mask.tolist() for position, mask in enumerate(masks) if mask.any()}


@pytest.mark.parametrize(("lane", "verdict"), [(0, "safe"), (1, "fault")])
@pytest.mark.parametrize(
    "making",
    [
        "%p = ub.poison : vector<2xi32>\n%w = vector.insert %one, %p[0] : i32 into vector<2xi32>",
        "%p = ub.poison : i32\n%w = vector.transfer_read %t[%c0], %p : tensor<1xi32>, vector<2xi32>",
    ],
)
def test_poison_is_unset(making, lane, verdict):
    result = memlab.load(f"""func.func @f(%one: i32, %c0: index, %t: tensor<1xi32>) {{
      {making}
      %twice = arith.addi %w, %w : vector<2xi32>
      %r = vector.extract %twice[{lane}] : i32 from vector<2xi32>{PRINT}
      return
    }}""").run("f", 1, 0, [1])
    assert result.verdict == verdict and all(f.allocation_op.name == "ub.poison" for f in result.faults)
