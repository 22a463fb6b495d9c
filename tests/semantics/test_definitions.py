from itertools import product
from unittest.mock import patch

import pytest
import z3

import memlab
from memlab.interpreter.numeric.arithmetic import function_of, numbers
from memlab.ir import Op, Type
from memlab.semantics import dialects
from memlab.semantics.definition import VIEW, Definition
from memlab.semantics.geometry import Descriptor, Numbers, View
from memlab.semantics.predicates import Predicate


def drop_first(op, source, numbers):
    count = numbers.of(op.operands[1])
    return Descriptor(source.offset + count * source.strides[0], [source.sizes[0] - count], source.strides)


def through_drop_first(op, indices, math, span):
    return [math.total([indices[0], math.term(op.operands[1])])]


@pytest.fixture
def new_view_op():
    with patch.dict(dialects.DEFINITIONS), patch.dict(dialects.BUILTIN):
        dialects.register({"my": {"drop_first": Definition(VIEW, view=View(drop_first, through_drop_first))}})
        yield


LOAD, FREE = "%x = memref.load %v[%c1] : !Rest", "memref.dealloc %a : memref<8xi32>"


def program_with(*lines):
    body = "\n".join(lines)
    return memlab.load(f"""
!Rest = memref<?xi32, strided<[1], offset: ?>>
func.func @main() {{
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %k = arith.constant 42 : i32
  %a = memref.alloc() : memref<8xi32>
  memref.store %k, %a[%c3] : memref<8xi32>
  %v = "my.drop_first"(%a, %c2) : (memref<8xi32>, index) -> !Rest
  {body}
  vector.print %x : i32
  return
}}""")


def test_one_definition_lets_a_view_op_be_checked_run_and_folded(new_view_op):
    program = program_with(LOAD, FREE)
    assert program.check().verdict == "safe"
    assert program_with(FREE, LOAD).check().verdict == "fault"
    assert program.run().output == "42\n"
    folded = program.apply("fold-views-into-accesses")[-1].program
    (load,) = (op for op in folded.module.walk() if op.name == "memref.load")
    assert load.operands[0].op.name == "memref.alloc"
    assert folded.run().output == "42\n"


def test_a_descriptor_may_hold_symbolic_terms():
    program = memlab.load("""
func.func @f(%a: memref<?x?xf32>, %i: index) {
  %v = memref.subview %a[%i, 2] [1, 4] [1, 3] : memref<?x?xf32> to memref<4xf32, strided<[3], offset: ?>>
  return
}""")
    (op,) = (op for op in program.module.walk() if op.name == "memref.subview")
    i, rows, columns = z3.Ints("i rows columns")
    source = Descriptor(0, [rows, columns], [columns, 1])
    view = dialects.definition_of(op).view.descriptor(op, source, Numbers(lambda value: i, None, None))
    assert (view.sizes, view.strides) == ([4], [3])
    assert z3.Solver().check(view.offset != i * columns + 2) == z3.unsat


@pytest.mark.parametrize("predicate", Predicate)
def test_negating_and_swapping_a_predicate(predicate):
    name, type_ = ("arith.cmpf", "f32") if predicate.is_float else ("arith.cmpi", "i8")

    def holds(predicate, a, b):
        op = Op(name, [], predicate.properties)
        assert dialects.predicate_of(op) is predicate
        return bool(function_of(op)(numbers(Type(type_)), a, b))

    for a, b in product([-1, 0, 1, float("nan") if predicate.is_float else -128], repeat=2):
        assert holds(predicate, a, b) == holds(predicate.swapped, b, a) != holds(predicate.negated, a, b)
