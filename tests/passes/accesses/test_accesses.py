import pytest
from support import run_natively

import memlab
from memlab import BufferAccess

PROGRAM = """
!Rows = memref<3x4xi32, strided<[?, 1], offset: ?>>
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %pad = arith.constant 0 : i32
  %a = memref.alloc() : memref<8x6xi32>
  %only = memref.alloc() : memref<2x3xi32>
  %line = memref.collapse_shape %a [[0, 1]] : memref<8x6xi32> into memref<48xi32>
  affine.for %i = 0 to 48 {
    %n = arith.index_cast %i : index to i32
    affine.store %n, %line[%i] : memref<48xi32>
  }
  %rows = memref.subview %a[%c1, 1] [3, 4] [%c2, 1] : memref<8x6xi32> to !Rows
  %row = memref.subview %rows[2, 0] [1, 4] [1, 1] : !Rows to memref<4xi32, strided<[1], offset: ?>>
  %column = memref.subview %a[0, 3] [8, 1] [1, 1] : memref<8x6xi32> to memref<8xi32, strided<[6], offset: 3>>
  %turned = memref.transpose %a (i, j) -> (j, i) : memref<8x6xi32> to memref<6x8xi32, strided<[1, 6]>>
  %cube = memref.expand_shape %a [[0, 1], [2]] output_shape [2, 4, 6] : memref<8x6xi32> into memref<2x4x6xi32>
  %0 = memref.load %row[%c1] : memref<4xi32, strided<[1], offset: ?>>
  %1 = affine.load %turned[%c2 + 1, 5] : memref<6x8xi32, strided<[1, 6]>>
  %2 = memref.atomic_rmw addi %0, %cube[%c1, %c2, %c1] : (i32, memref<2x4x6xi32>) -> i32
  %3 = affine.load %rows[1, %c1 * 2] : !Rows
  %4 = memref.load %column[%c2] : memref<8xi32, strided<[6], offset: 3>>
  %5 = vector.load %rows[%c1, %c1] : !Rows, vector<2xi32>
  vector.transfer_write %5, %cube[%c1, %c2, %c2] {in_bounds = [true]} : vector<2xi32>, memref<2x4x6xi32>
  %6 = affine.vector_load %cube[1, 2, 0] : memref<2x4x6xi32>, vector<4xi32>
  %7 = vector.transfer_read %row[%c2], %pad : memref<4xi32, strided<[1], offset: ?>>, vector<4xi32>
  memref.store %4, %only[%c1, %c2] : memref<2x3xi32>
  %8 = affine.load %only[1, 2] : memref<2x3xi32>
  %all = vector.from_elements %0, %1, %2, %3, %8 : vector<5xi32>
  vector.print %all : vector<5xi32>
  vector.print %6 : vector<4xi32>
  vector.print %7 : vector<4xi32>
  return
}
"""
PRINTED = "( 32, 33, 37, 21, 15 )\n( 36, 69, 20, 21 )\n( 33, 34, 0, 0 )\n"


def accesses(program):
    return [access for op in program.module.walk() if (access := BufferAccess.of(op, program.contracts))]


def test_every_kind_of_access_is_described():
    found = {
        a.op.name: (a.reads, a.writes, str(a.value_type), len(a.indices))
        for a in accesses(memlab.load(PROGRAM))
    }
    assert found["affine.store"] == (False, True, "i32", 1)
    assert found["memref.atomic_rmw"] == (True, True, "i32", 3)
    assert found["vector.transfer_write"] == (False, True, "vector<2xi32>", 3)
    assert found["affine.vector_load"] == (True, False, "vector<4xi32>", 3)


def test_folding_leaves_only_the_read_that_needs_the_views_bounds():
    result = memlab.load(PROGRAM).apply("fold-views-into-accesses", "deallocate").result
    assert [a.op.name for a in accesses(result) if a.buffer.name not in ("a", "only")] == [
        "vector.transfer_read"
    ]
    assert run_natively(result).stdout == PRINTED


@pytest.mark.parametrize("first", [[], ["fold-views-into-accesses"]])
def test_flattening_gives_every_access_one_index(first):
    result = memlab.load(PROGRAM).apply("deallocate", *first, "flatten-buffers").result
    assert {len(access.indices) for access in accesses(result)} == {1}
    assert "%only = memref.alloc() : memref<6xi32>" in str(result)
    outcome = run_natively(result)
    assert (outcome.verdict, outcome.stdout) == ("safe", PRINTED)


def test_the_rewrite_hook_rechecks_rank_and_element_type():
    def redirect(context):
        function = context.functions[0]
        access = BufferAccess.of(context.ops(function)[0], context.contracts)
        build = context.before(access.op, context.step("redirect", access.op, "Elsewhere."))
        access.retarget(build, function.regions[0].blocks[0].args[1], access.indices, access.inputs)

    for other, message in (("memref<2xi32>", "with 0 indices"), ("memref<f32>", "of i32 cannot access")):
        program = memlab.load(
            f"func.func @f(%a: memref<i32>, %b: {other}) {{ %v = memref.load %a[] : memref<i32> return }}"
        )
        with pytest.raises(memlab.Refusal, match=message):
            program.apply(redirect)
