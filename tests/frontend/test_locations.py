"""Users' locations are decoded, survive every pass and show in diagnostics."""

import pytest
from support import CASES

import memlab
from memlab.ir.locations import Frame, decode_location

BUFFERIZE = "one-shot-bufferize=bufferize-function-boundaries"
UPDATE = """
func.func @f(%t: tensor<4xf32>, %x: f32, %i: index) -> (tensor<4xf32>, f32) {
  %new = tensor.insert %x into %t[%i] : tensor<4xf32> loc("attn"("model.py":6:8))
  %old = tensor.extract %t[%i] : tensor<4xf32> loc(fused["a.py":1:2, "b.py":3:4])
  return %new, %old : tensor<4xf32>, f32
}"""


@pytest.mark.parametrize(
    ("location", "text"),
    [
        ("unknown", ""),
        ('"x"', "x"),
        ('"model.py":6:8', "model.py:6"),
        ('"attn"("model.py":6:8 to :20)', "attn (model.py:6)"),
        ('"jit(f)/attn/mul"(callsite("g"("m.py":2:1) at "f"("m.py":9:1)))', "attn/mul (m.py:2)"),
        ('callsite("g"("m.py":2:1) at "f"("m.py":9:1))', "g (m.py:2)"),
        ('fused<{a = "b":1}>[unknown, "m.py":2:1, "n.py":3:1, "relu"]', "relu (m.py:2)"),
        (r'"a,[\22(<"("caf\C3\A9.py":1:1)', 'a,["(< (café.py:1)'),
    ],
)
def test_a_location_reads_as_scope_and_place(location, text):
    assert str(decode_location(location)) == text


def test_the_stack_goes_from_the_place_to_the_outermost_caller():
    found = decode_location('callsite(fused["g"("m.py":2:1), "n.py":5:5] at "f"("m.py":9:3))')
    assert found.stack == (Frame("m.py", 2, 1, "g"), Frame("m.py", 9, 3, "f"))
    deep = 'callsite("m.py":1:1 at ' * 5000 + "unknown" + ")" * 5000
    assert len(decode_location(deep).stack) == 5000


def test_locations_come_back_out_and_read_in_again():
    text = memlab.load(UPDATE).apply(BUFFERIZE, "deallocate").result.text(locations=True)
    lines = {word: line for line in text.splitlines() for word in line.split() if word.startswith("memref.")}
    assert all('"attn"("model.py":6:8)' in lines[f"memref.{name}"] for name in ("alloc()", "copy", "store"))
    assert 'fused["a.py":1:2, "b.py":3:4]' in lines["memref.load"]
    again = memlab.load(text)
    alloc = again.value("new").op
    assert (str(alloc.source), alloc.generated.pass_name) == ("attn (model.py:6)", "one-shot-bufferize")
    assert again.text(locations=True) == text


def test_every_allocation_of_a_model_keeps_its_place():
    trace = memlab.load(CASES / "memory/attention.mlir").apply(BUFFERIZE, "cse", "reuse-buffers")
    for stage in trace.stages[1:]:
        ops = [op for op in stage.program.module.walk() if op.name == "memref.alloc"]
        assert ops and {op.source.place.file for op in ops} == {"attention.py"}
    assert trace[1].program.value("inserted_slice").op.name == "memref.alloc"


def test_the_inliner_builds_its_call_sites_from_the_users_locations():
    program = memlab.load("""
    func.func private @g(%x: f32) -> f32 {
      %y = math.exp %x : f32 loc("g"("m.py":2:1))
      return %y : f32
    }
    func.func @f(%x: f32) -> f32 {
      %y = call @g(%x) : (f32) -> f32 loc("f"("m.py":9:1))
      return %y : f32
    }""")
    exp = next(op for op in program.apply("inline").result.module.walk() if op.name == "math.exp")
    assert [(frame.function, frame.line) for frame in exp.source.stack] == [("g", 2), ("f", 9)]


def test_a_fault_shows_the_place_beside_its_line():
    program = memlab.load("""func.func @main() {
      %a = memref.alloc() : memref<f32> loc("init"("m.py":1:1))
      memref.dealloc %a : memref<f32>
      memref.dealloc %a : memref<f32> loc("step"("m.py":7:1))
      return
    }""")
    fault = program.run().faults[0]
    assert [d.source for d in fault.diagnostics()] == ["step (m.py:7)", "", "init (m.py:1)"]
    found = fault.to_json()
    assert (found["source"], found["allocation"]["source"]) == ("step (m.py:7)", "init (m.py:1)")
    assert list(program.run().buffers_frame()["source"]) == ["init (m.py:1)"]
    assert list(program.check().to_frame()["source"]) == ["step (m.py:7)"]
    assert str(fault).startswith("<text>:4:7: error") and "[step (m.py:7)]\n" in str(fault)
