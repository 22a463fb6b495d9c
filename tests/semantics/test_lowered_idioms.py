"""Function pointers, masks, constants and loops, as mlir-opt-22 lowers them to the LLVM dialect."""

import pytest
from support import require

import memlab
from benchmarks.checker.lowered import lowered

CALLEES = """
func.func private @use(%a: M) { %c0 = arith.constant 0 : index
  %x = arith.constant 1.0 : f32
  memref.store %x, %a[%c0] : M
  return }
func.func private @skip(%a: M) { return }
func.func private @apply(%f: (M) -> (), %a: M) { func.call_indirect %f(%a) : (M) -> ()
  return }
"""


def lower(text):
    require("mlir-opt-22")
    return lowered(text.replace("M", "memref<4xf32>"), "malloc")


@pytest.mark.parametrize(
    "call", ["func.call_indirect %h(%a) : (M) -> ()", "func.call @apply(%h, %a) : ((M) -> (), M) -> ()"]
)
@pytest.mark.parametrize("is_late", [False, True])
def test_a_call_through_a_pointer_is_followed(call, is_late):
    free = "memref.dealloc %a : M"
    callees = CALLEES if "@apply" in call else CALLEES.partition("func.func private @apply")[0]
    program = lower(f"""{callees} func.func @f(%c: i1) {{
      %f = func.constant @use : (M) -> ()
      %g = func.constant @skip : (M) -> ()
      %h = arith.select %c, %f, %g : (M) -> ()
      %a = memref.alloc() : M
      {free if is_late else call}
      {call if is_late else free}
      return }}""")
    result = program.check(lifetimes_only=True)
    assert result.verdict == ("fault" if is_late else "safe")
    assert program.run("f", True).verdict == result.verdict
    assert program.run("f", False).verdict == "safe"


def test_a_pointer_that_may_come_from_outside_is_not_followed():
    program = memlab.load("""
    llvm.func internal @skip(%a: i64) { llvm.return }
    llvm.func @f(%c: i1, %given: !llvm.ptr, %x: i64) {
      %own = llvm.mlir.addressof @skip : !llvm.ptr
      %h = llvm.select %c, %own, %given : i1, !llvm.ptr
      llvm.call %h(%x) : !llvm.ptr, (i64) -> ()
      llvm.return
    }""")
    assert "calls through a pointer" in program.check().report()


def test_a_mask_in_memory_takes_a_bit_for_each_lane():
    program = lower("""func.func @main() {
      %c0 = arith.constant 0 : index
      %c3 = arith.constant 3 : index
      %slot = memref.alloca() : memref<vector<4xi1>>
      %mask = vector.create_mask %c3 : vector<4xi1>
      memref.store %mask, %slot[] : memref<vector<4xi1>>
      %back = memref.load %slot[] : memref<vector<4xi1>>
      %wide = arith.extui %back : vector<4xi1> to vector<4xi32>
      vector.print %wide : vector<4xi32>
      return }""")
    assert program.check().verdict == "safe"
    assert program.run().output == "( 1, 1, 1, 0 )\n"


def test_complex_constants_and_the_math_of_c():
    program = memlab.load("""
    llvm.mlir.global private constant @k(dense<[(2.0, 3.0)]> : tensor<1xcomplex<f32>>)
        : !llvm.array<1 x struct<(f32, f32)>>
    llvm.func @fmaf(f32, f32, f32) -> f32
    llvm.func @main() -> f32 {
      %k = llvm.mlir.addressof @k : !llvm.ptr
      %z = llvm.load %k : !llvm.ptr -> !llvm.struct<(f32, f32)>
      %re = llvm.extractvalue %z[0] : !llvm.struct<(f32, f32)>
      %im = llvm.extractvalue %z[1] : !llvm.struct<(f32, f32)>
      %r = llvm.call @fmaf(%re, %im, %re) : (f32, f32, f32) -> f32
      llvm.return %r : f32
    }""")
    assert list(program.run().results) == [8.0]


@pytest.mark.parametrize("index", [3, 4])
def test_a_loop_carries_aligned_buffers(index):
    program = lower(f"""func.func @f(%n: index, %x: f32) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %at = arith.constant {index} : index
      %a = memref.alloc() {{alignment = 64}} : M
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%old = %a) -> M {{
        %new = memref.alloc() {{alignment = 64}} : M
        memref.copy %old, %new : M to M
        memref.dealloc %old : M
        scf.yield %new : M
      }}
      memref.store %x, %r[%at] : M
      memref.dealloc %r : M
      return }}""")
    assert (program.check().bounds == "proved") == (index == 3)


@pytest.mark.parametrize("extra", [0, 1])
def test_rows_of_a_size_that_is_an_argument(extra):
    program = lower(f"""func.func @f(%n: index, %m: index, %x: f32) {{
      %a = memref.alloc(%n, %m) : memref<?x?xf32>
      affine.for %i = 0 to %n {{
        affine.for %j = 0 to %m {{
          affine.store %x, %a[%i, %j + {extra}] : memref<?x?xf32>
        }}
      }}
      memref.dealloc %a : memref<?x?xf32>
      return }}""")
    assert (program.check().bounds == "proved") == (extra == 0)
