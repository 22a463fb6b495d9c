import pytest

import memlab

PROGRAM = memlab.load("""
memref.global @g : memref<4xf32>
memref.global @h : memref<4xf32>
func.func private @external(memref<4xf32>) -> memref<4xf32>
func.func private @identity(%x: memref<4xf32>) -> memref<4xf32> {
  return %x : memref<4xf32>
}
func.func @f(%in: memref<4xf32>, %other: memref<4xf32>, %c: i1, %n: index) {
  %a = memref.alloc() : memref<4xf32>
  %b = memref.alloc() : memref<4xf32>
  %view = memref.transpose %a (i) -> (i) : memref<4xf32> to memref<4xf32, strided<[1]>>
  %either = arith.select %c, %a, %b : memref<4xf32>
  %g1 = memref.get_global @g : memref<4xf32>
  %g2 = memref.get_global @g : memref<4xf32>
  %h = memref.get_global @h : memref<4xf32>
  %kept, %last = scf.for %i = %n to %n step %n iter_args(%same = %b, %previous = %in) -> (memref<4xf32>, memref<4xf32>) {
    %next = memref.alloc() : memref<4xf32>
    memref.copy %previous, %next : memref<4xf32> to memref<4xf32>
    memref.copy %other, %same : memref<4xf32> to memref<4xf32>
    scf.yield %same, %next : memref<4xf32>, memref<4xf32>
  }
  %back = call @identity(%a) : (memref<4xf32>) -> memref<4xf32>
  %new = call @external(%a) : (memref<4xf32>) -> memref<4xf32>
  %slot = memref.alloca() : memref<memref<4xf32>>
  memref.store %b, %slot[] : memref<memref<4xf32>>
  %loaded = memref.load %slot[] : memref<memref<4xf32>>
  return
}
""")


@pytest.mark.parametrize(
    ("a", "b", "verdict", "rule"),
    [
        ("a", "view", "yes", "same"),
        ("kept", "b", "yes", "same"),
        ("back", "view", "yes", "same"),
        ("g1", "g2", "yes", "same-global"),
        ("next", "previous", "no", "fresh"),
        ("new", "a", "no", "fresh"),
        ("either", "in", "no", "disjoint"),
        ("g1", "h", "no", "disjoint"),
        ("loaded", "a", "no", "disjoint"),
        ("either", "view", "unknown", "shared"),
        ("loaded", "b", "unknown", "shared"),
        ("in", "other", "unknown", "outside"),
        ("last", "g1", "unknown", "outside"),
    ],
)
def test_same_allocation(a, b, verdict, rule):
    for answer in (PROGRAM.same_allocation(a, b), PROGRAM.same_allocation(b, a)):
        assert (answer.verdict, answer.rule) == (verdict, rule)
        assert "%" in answer.reason


def names(values):
    return {value.name for value in values}


def test_view_flow():
    analysis = PROGRAM.analysis
    assert names(analysis.resolve(PROGRAM.value("a"))) == {"a", "view", "either", "back"}
    assert names(analysis.resolve_reverse(PROGRAM.value("last"))) == {"last", "in", "next"}
    assert {(o.value.name, o.kind) for o in analysis.origins_of(PROGRAM.value("previous"))} == {
        ("in", "argument"),
        ("next", "heap"),
    }


def test_liveness_in_a_loop():
    liveness = PROGRAM.analysis.liveness(PROGRAM.function("f"))
    _, first_copy, second_copy, _ = PROGRAM.value("next").block.ops
    assert not liveness.is_live_after(PROGRAM.value("previous"), first_copy)
    assert liveness.is_live_after(PROGRAM.value("other"), second_copy)  # the next iteration reads it
    assert not liveness.is_live_after(PROGRAM.value("other"), PROGRAM.value("back").op)
    assert names(liveness.live_in(second_copy.block)) == {"other"}


def test_liveness_round_a_cycle_of_blocks():
    program = memlab.load("""
    func.func @f(%m: memref<f32>, %c: i1) {
      cf.br ^head
    ^head:
      %v = memref.load %m[] : memref<f32>
      cf.br ^latch
    ^latch:
      cf.cond_br %c, ^head, ^exit
    ^exit:
      return
    }""")
    liveness = program.analysis.liveness(program.functions[0])
    blocks = program.functions[0].regions[0].blocks
    assert [names(liveness.live_in(block)) for block in blocks[1:]] == [{"m", "c"}, {"m", "c"}, set()]


def test_a_long_chain_of_merges_stays_sound():
    selects = "".join(
        f"%a{i} = memref.alloc() : memref<f32>\n%s{i + 1} = arith.select %c, %a{i}, %s{i} : memref<f32>\n"
        for i in range(80)
    )
    program = memlab.load(
        f"func.func @f(%c: i1, %s0: memref<f32>) {{\n%z = memref.alloc() : memref<f32>\n{selects}return\n}}"
    )
    assert [program.same_allocation("s80", other).verdict for other in ("a0", "s0", "z")] == [
        "unknown",
        "unknown",
        "no",
    ]
