"""Modules and operations of MLIR's bindings and of xDSL."""

import pytest
from iree.compiler import ir
from xdsl.context import Context
from xdsl.dialects import builtin, func, memref
from xdsl.parser import Parser

import memlab

TEXT = """
func.func private @release(memref<4xf32>)
func.func @twice() {
  %buffer = memref.alloc() : memref<4xf32> loc("model.py":3:1)
  func.call @release(%buffer) : (memref<4xf32>) -> ()
  "own.op"() : () -> ()
  memref.dealloc %buffer : memref<4xf32>
  memref.dealloc %buffer : memref<4xf32> loc("model.py":7:1)
  func.return
}
"""


def of_bindings():
    context = ir.Context()
    context.allow_unregistered_dialects = True
    module = ir.Module.parse(TEXT, context)
    return module, module.operation, module.body.operations[1]


def of_xdsl():
    context = Context(allow_unregistered=True)
    for dialect in (builtin.Builtin, func.Func, memref.MemRef):
        context.load_dialect(dialect)
    module = Parser(context, TEXT).parse_module()
    return module, module.body.block.last_op


@pytest.mark.parametrize("make", [of_bindings, of_xdsl])
def test_a_live_object_loads_with_its_locations(make):
    for live in make():
        (fault,) = memlab.load(live).check().faults
        assert (fault.kind, str(fault.op.source)) == ("double-free", "model.py:7")


def test_xdsl_keeps_its_names():
    assert memlab.load(of_xdsl()[0]).value("buffer").op.name == "memref.alloc"


def test_the_workbench_opens_a_live_module():
    assert "model.py" in memlab.Workbench(of_bindings()[0]).to_html()


def test_anything_else_is_refused():
    with pytest.raises(memlab.InputError, match=r"xDSL, not int"):
        memlab.load(3)
