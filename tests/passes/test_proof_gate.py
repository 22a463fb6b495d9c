import pytest
from support import CASES

import memlab
from memlab.pipeline import transform

OPT = CASES / "trust" / "opt"
TAKES_AN_ADDRESS = """
func.func @f(%i: index, %x: f32) {
  %a = memref.alloc() : memref<4x4xf32>
  %p = memref.extract_aligned_pointer_as_index %a : memref<4x4xf32> -> index
  memref.store %x, %a[%i, %i] : memref<4x4xf32>
  USE
  return
}"""


@pytest.mark.parametrize("name", ["address_in_a_table", "raw_free", "free_declared_on_memref"])
def test_a_result_that_is_not_proved_is_refused(name):
    with pytest.raises(memlab.Refusal, match="the passes' result") as refusal:
        memlab.load(OPT / f"{name}.mlir").deallocate()
    assert refusal.value.diagnostics[0].line
    with pytest.raises(memlab.Refusal, match="the passes' result"):
        transform(memlab.load(OPT / f"{name}.mlir"), [], None, False)


def test_a_buffer_on_a_stream_is_freed_after_the_stream_is_synchronised():
    result = memlab.load(OPT / "launch_on_stream.mlir").deallocate().result
    last = [op.name for op in result.function("f").regions[0].blocks[0].ops[-3:]]
    assert last == ["func.call", "memref.dealloc", "func.return"] and result.check().verdict == "safe"


@pytest.mark.parametrize("later", [(), ("canonicalize",), (lambda context: None,)])
def test_the_gate_holds_for_any_pass_whatever_follows(later):
    text = (OPT / "raw_free.mlir").read_text().replace("4xi32", "2x2xi32")
    load = "%c0 = arith.constant 0 : index\n%v = memref.load %a[%c0, %c0] : memref<2x2xi32>\n"
    with pytest.raises(memlab.Refusal, match="takes the address"):
        memlab.load(text.replace("%i =", f"{load}%i =")).apply("flatten-buffers", *later)


def test_input_that_no_pass_changes_needs_no_proof():
    program = memlab.load(OPT / "raw_free.mlir")
    assert str(program.apply("fold-views-into-accesses").result) == str(program)


@pytest.mark.parametrize(
    ("use", "is_checked"),
    [("%same = arith.cmpi eq, %p, %i : index", False), ("%next = arith.addi %p, %i : index", True)],
)
def test_only_input_that_exposes_a_buffer_is_checked(monkeypatch, use, is_checked):
    checks, check = [], memlab.Program.check_as_written
    monkeypatch.setattr(memlab.Program, "check_as_written", lambda *args: checks.append(args) or check(*args))
    result = memlab.load(TAKES_AN_ADDRESS.replace("USE", use)).deallocate().result
    assert bool(checks) == is_checked
    assert "memref.dealloc" in str(result)


OPEN_QUESTION = """
func.func @other(%n: i64) {
  %p = llvm.alloca %n x i32 : (i64) -> !llvm.ptr
  return
}"""


def test_an_open_question_counts_only_in_functions_linked_to_those_that_changed():
    use = "%next = arith.index_cast %p : index to i64"
    result = memlab.load(TAKES_AN_ADDRESS.replace("USE", use) + OPEN_QUESTION).deallocate().result
    assert "memref.dealloc" in str(result) and "llvm.alloca" in str(result)
    use += "\nfunc.call @other(%next) : (i64) -> ()"
    with pytest.raises(memlab.Refusal, match="cannot be proved safe"):
        memlab.load(TAKES_AN_ADDRESS.replace("USE", use) + OPEN_QUESTION).deallocate()


def test_no_free_is_added_where_a_jump_may_come_back():
    text = TAKES_AN_ADDRESS.replace("USE", "%r = func.call @_setjmp(%i) : (index) -> i32")
    with pytest.raises(memlab.Refusal, match="may return again"):
        memlab.load(text + "\nfunc.func private @_setjmp(index) -> i32").deallocate()
