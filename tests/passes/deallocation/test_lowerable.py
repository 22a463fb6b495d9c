import pytest
from support import CASES, run_natively

import memlab
from memlab.semantics import Contract, Role

IN_A_SCOPE = (CASES / "trust" / "opt" / "guarded_free_in_alloca_scope.mlir").read_text()
ONE = "%c1 = arith.constant 1 : index\n"
REGIONS = {
    "alloca_scope": ("memref.alloca_scope {", ""),
    "affine.for": ("affine.for %i = 0 to 1 {", ""),
    "scf.parallel": (ONE + "scf.parallel (%i) = (%c0) to (%c1) step (%c1) {", ""),
    "scf.forall": ("scf.forall (%i) in (1) {", ""),
    "linalg.generic": (
        "%o = memref.alloca() : memref<1xi32>\n"
        'linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}'
        " outs(%o : memref<1xi32>) { ^bb0(%old: i32):",
        "linalg.yield %v : i32",
    ),
}


@pytest.mark.parametrize("region", REGIONS)
def test_a_guarded_free_in_a_region_of_one_block_lowers(region):
    start, end = REGIONS[region]
    text = IN_A_SCOPE.replace("memref.alloca_scope {", start).replace(
        "print %v : i32", f"print %v : i32\n{end}"
    )
    result = memlab.load(str(memlab.load(text).deallocate().result))
    native = run_natively(result)
    assert (result.check().verdict, native.verdict, native.stdout.split()) == ("safe", "safe", ["7"])


def test_the_function_that_frees_takes_no_name_of_the_users():
    result = memlab.load(IN_A_SCOPE.replace("@pick", "@free_if_0")).deallocate().result
    assert "call @free_if_1" in str(result)


def test_a_realloc_of_the_users_dialect_is_not_expanded():
    text = """func.func @f() {
      %a = memref.alloc() : memref<4xf32>
      %b = "my.grow"(%a) : (memref<4xf32>) -> memref<8xf32>
      return
    }"""
    contracts = {"my.grow": Contract(reads=0, frees=0, fresh=0, role=Role.REALLOC)}
    result = str(memlab.load(text, contracts=contracts).deallocate().result)
    assert "my.grow" in result
    assert [line.split()[1] for line in result.split("\n") if "memref.dealloc" in line] == ["%b"]
