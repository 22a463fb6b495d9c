import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CASES, run_natively

import memlab
from memlab.ir.affine import evaluate, simplified

FOLD = "fold-views-into-accesses"
LINE = "memref<?xi32, strided<[?], offset: ?>>"


def loaded_from(program):
    return [op.operands[0].name for op in program.module.walk() if op.name == "memref.load"]


def test_reshapes_that_undo_each_other_cancel():
    lines = [
        f"%w{i} = memref.collapse_shape %v{i} [[0, 1]] : memref<4x4xi32> into memref<16xi32>\n"
        f"%v{i + 1} = memref.expand_shape %w{i} [[0, 1]] output_shape [4, 4]"
        " : memref<16xi32> into memref<4x4xi32>"
        for i in range(100)
    ]
    body = "\n".join([*lines, "%x = memref.load %v100[%i, %i] : memref<4x4xi32>", "return"])
    result = memlab.load(f"func.func @f(%v0: memref<4x4xi32>, %i: index) {{ {body} }}").apply(FOLD).result
    assert loaded_from(result) == ["v0"]


@pytest.mark.parametrize(("offset", "stride"), [("1", "1"), ("%c1", "1"), ("1", "%c1")])
def test_a_long_chain_of_subviews_keeps_its_meaning(offset, stride):
    links = "\n".join(
        f"%v{i + 1} = memref.subview %v{i}[{offset}] [%n{i}] [{stride}] : {LINE} to {LINE}\n"
        f"%n{i + 1} = arith.subi %n{i}, %c1 : index"
        for i in range(1100)
    )
    program = memlab.load(f"""func.func @main() {{
      %c1 = arith.constant 1 : index
      %n0 = arith.constant 1200 : index
      %k = arith.constant 7 : i32
      %a = memref.alloca() : memref<1201xi32>
      affine.store %k, %a[1101] : memref<1201xi32>
      %v0 = memref.cast %a : memref<1201xi32> to {LINE}
      {links}
      %x = memref.load %v1100[%c1] : {LINE}
      vector.print %x : i32
      return
    }}""")
    result = program.apply(FOLD).result
    assert result.run().output.split() == ["7"]
    if stride == "1":
        assert loaded_from(result) == ["a"]


def _combined(parts):
    divisors = st.integers(1, 4)
    split = st.builds(lambda x, c: ("+", ("*", ("floordiv", x, c), c), ("mod", x, c)), parts, divisors)
    divided = st.tuples(st.sampled_from(["floordiv", "ceildiv", "mod"]), parts, divisors)
    return st.tuples(st.sampled_from("+*"), parts, parts) | divided | split


@given(
    st.recursive(
        st.integers(-3, 3) | st.tuples(st.just("input"), st.integers(0, 1)), _combined, max_leaves=8
    ),
    st.tuples(st.integers(-20, 20), st.integers(-20, 20)),
)
def test_simplifying_an_index_keeps_its_value(expression, inputs):
    assert evaluate(simplified(expression), inputs) == evaluate(expression, inputs)


def test_a_flat_view_covers_an_axis_with_a_negative_stride():
    result = memlab.load(CASES / "trust" / "opt" / "negative_stride.mlir").apply("flatten-buffers").result
    assert result.check().verdict == "safe"
    assert result.run().output.split() == run_natively(result).stdout.split() == ["3"]
