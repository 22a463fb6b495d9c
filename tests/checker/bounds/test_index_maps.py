"""Affine maps wrap at 64 bits, in runs as in proofs, and a linalg op is held to all that its maps reach."""

import pytest

import memlab
from memlab.interpreter.ops import iteration_space

LARGE = 1 << 62


def outcome(result):
    return result.faults[0].kind if result.faults else result.verdict


@pytest.mark.parametrize("trips", [1, 3000])
@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("affine.apply affine_map<(d0) -> (d0 * 4 + 1)>(%x)", 1),
        ("affine.apply affine_map<(d0) -> ((d0 * 4 + 1) mod 3)>(%x)", 1),
        ("affine.apply affine_map<(d0) -> ((d0 * 3) floordiv 2)>(%x)", -LARGE // 2),
        ("affine.min affine_map<(d0) -> (d0 * 3, 0)>(%x)", -LARGE),
        ("affine.max affine_map<(d0) -> (d0 * 3, 5)>(%x)", 5),
        ("affine.linearize_index [%x, %one] by (4) : index", 1),
    ],
)
def test_a_run_wraps(op, expected, trips):
    program = memlab.load(f"""
func.func @f(%x: index, %n: index) -> index {{
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %last = scf.for %i = %zero to %n step %one iter_args(%before = %zero) -> index {{
    %now = {op}
    vector.print %now : index
    scf.yield %now : index
  }}
  return %last : index
}}""")
    assert set(program.run("f", LARGE, trips).output.split()) == {str(expected % (1 << 64))}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("affine.store %x, %a[symbol(%x) * 4 + 1] : M", "safe"),
        ("affine.for %i = 0 to affine_map<()[s0] -> (s0 * 4 + 2, 9)>()[%x] { STORE }", "safe"),
        ("%i = affine.min affine_map<()[s0] -> (s0 * 3, 0)>()[%x]\nSTORE", "out-of-bounds"),
        ("affine.if affine_set<()[s0] : (s0 * 3 - 1 >= 0)>()[%x] { memref.dealloc %a : M }", "safe"),
    ],
)
def test_a_run_and_a_proof_wrap_alike(body, expected):
    body = body.replace("STORE", "memref.store %x, %a[%i] : M").replace("to affine", "to min affine")
    text = f"""
func.func @main() {{
  %a = memref.alloca() : M
  %x = arith.constant {LARGE} : index
  {body}
  return
}}"""
    program = memlab.load(text.replace("M", "memref<4xindex>"))
    assert outcome(program.check()) == outcome(program.run()) == expected


@pytest.mark.parametrize(
    ("index", "size", "expected"),
    [
        ("d0 - 1", 4, "out-of-bounds"),
        ("2 - d0", 4, "out-of-bounds"),
        ("3 - d0", 4, "safe"),
        ("(d0 - 1) floordiv 2", 4, "out-of-bounds"),
        ("d0 mod 3", 2, "out-of-bounds"),
        ("d0 mod 3", 3, "safe"),
        (f"(d0 * {LARGE}) floordiv {LARGE + 1}", 4, "out-of-bounds"),
    ],
)
def test_a_linalg_op_reaches_every_index_of_its_map(index, size, expected):
    program = reading(index, size)
    assert outcome(program.check()) == outcome(program.run()) == expected


def test_a_map_that_a_run_cannot_check_is_not_proved_by_it(monkeypatch):
    monkeypatch.setattr(iteration_space, "_ends", lambda expression, extents: None)
    program = reading("(d0 - 1) floordiv 2", 4)
    assert "too large to check" in program.run().assumptions[0]
    assert program.check().verdict != "safe"


def reading(index, size):
    return memlab.load(f"""
func.func @main() {{
  %one = arith.constant 1.0 : f32
  %size = arith.constant {size} : index
  %four = arith.constant 4 : index
  %a = memref.alloca(%size) : memref<?xf32>
  %b = memref.alloca(%four) : memref<?xf32>
  linalg.fill ins(%one : f32) outs(%a : memref<?xf32>)
  linalg.generic {{
    indexing_maps = [affine_map<(d0) -> ({index})>, affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]
  }} ins(%a : memref<?xf32>) outs(%b : memref<?xf32>) {{
  ^bb0(%x: f32, %y: f32):
    linalg.yield %x : f32
  }}
  return
}}""")


@pytest.mark.parametrize(("size", "expected"), [(1, "out-of-bounds"), (3, "safe"), (4, "out-of-bounds")])
def test_a_softmax_needs_operands_of_one_shape(size, expected):
    program = memlab.load(f"""
func.func @main() {{
  %one = arith.constant 1.0 : f32
  %size = arith.constant {size} : index
  %three = arith.constant 3 : index
  %a = tensor.splat %one[%size] : tensor<?xf32>
  %b = tensor.empty(%three) : tensor<?xf32>
  %r = linalg.softmax dimension(0) ins(%a : tensor<?xf32>) outs(%b : tensor<?xf32>) -> tensor<?xf32>
  return
}}""")
    assert outcome(program.check()) == outcome(program.run()) == expected
