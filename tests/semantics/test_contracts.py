import pickle

import pytest

import memlab
from memlab import Contract, Contracts

USES_MY_OPS = """
func.func @f(%c: i1) {
  %a = "my.new"() : () -> memref<4xf32>
  %v = "my.window"(%a) : (memref<4xf32>) -> memref<2xf32>
  "my.blur"(%v) : (memref<2xf32>) -> ()
  "my.log"(%c) : (i1) -> ()
  return
}
"""
TOML = """
[dialects]
my = { reads = "all", writes = "all" }

[ops]
"my.new" = { fresh = 0, allocator = "pool" }
my.release = { frees = 0, allocator = "pool" }
"my.window" = { views = { 0 = 0 } }
"""


def names(program):
    return [op.name for op in program.functions[0].walk()[1:]]


def test_each_unknown_op_is_named_with_how_to_declare_it():
    with pytest.raises(memlab.Refusal) as refusal:
        memlab.load(USES_MY_OPS).deallocate()
    assert [d.line for d in refusal.value.diagnostics] == [3, 4, 5]  # my.log touches no buffer
    assert 'declare what "my.blur" does under [ops]' in str(refusal.value)


def test_a_dialect_line_does_not_explain_buffer_results():
    with pytest.raises(memlab.Refusal, match=r"my\.new"):
        memlab.load(USES_MY_OPS, contracts={"my.*": Contract(reads="all")}).deallocate()


def test_own_allocator_is_freed_by_its_own_op_after_the_last_use_of_a_view(tmp_path):
    path = tmp_path / "my.toml"
    path.write_bytes(b"\xef\xbb\xbf" + TOML.replace("\n", "\r\n").encode())
    result = memlab.load(USES_MY_OPS, contracts=path).deallocate().result
    assert names(result) == ["my.new", "my.window", "my.blur", "my.release", "my.log", "func.return"]
    assert result.check().verdict == "safe"


def test_contracts_of_external_functions():
    text = """
    func.func private @lookup() -> memref<f32>
    func.func private @consume(memref<f32>)
    func.func @f() {
      %borrowed = call @lookup() : () -> memref<f32>
      %a = memref.alloc() : memref<f32>
      call @consume(%a) : (memref<f32>) -> ()
      return
    }"""
    contracts = Contracts.from_toml(
        '[functions]\nlookup = { fresh = 0, allocator = "global" }\nconsume = { frees = 0 }'
    )
    assert names(memlab.load(text).deallocate().result).count("memref.dealloc") == 2
    assert "memref.dealloc" not in names(memlab.load(text, contracts=contracts).deallocate().result)


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("[ops\n", "<contracts>:1:5: error: not valid TOML"),
        (
            '[ops]\n\n"a.b" = { read = 0 }',
            "<contracts>:3:1: error: the contract of 'a.b': there is no fact 'read'",
        ),
        ('[ops]\n"a.b" = { reads = "first" }', "reads must be a position"),
        ('[ops]\n"a.b" = { views = 0 }', "views must map positions"),
        ('[ops]\n"a.b" = { regions = "twice" }', "one of the kinds"),
        ('[ops]\n"a.b" = { regions = { edges = [1] } }', "the contract of 'a.b'"),
        ('[ops]\n"a.b" = 3', "expected a table"),
        ("[op]\n", "not one of the sections"),
        ("version = 3", "versions 1 and 2, not 3"),
        ('[ops]\n"a.b" = { awaits = 0 }', "put version = 2"),
    ],
)
def test_bad_contract_files(toml, message):
    with pytest.raises(memlab.InputError) as error:
        Contracts.from_toml(toml)
    assert message in str(error.value)


def test_contracts_travel_to_other_processes():
    assert (
        pickle.loads(pickle.dumps(Contracts.from_toml(TOML))).declared == Contracts.from_toml(TOML).declared
    )


PICKS = """
func.func @f(%c: i1) -> memref<f32> {
  %a = memref.alloc() : memref<f32>
  %b = memref.alloc() : memref<f32>
  %s = "my.pick"(%c, %a, %b) : (i1, memref<f32>, memref<f32>) -> memref<f32>
  return %s : memref<f32>
}
"""


def test_an_indicator_hook_spares_the_pointer_comparisons():
    def indicator(op, holds):
        return holds.select(op.operands[0], holds.of(op.operands[1]), holds.of(op.operands[2]))

    def checks(**hook):
        program = memlab.load(PICKS, contracts={"my.pick": Contract(aliases={0: [1, 2]}, **hook)})
        return program.deallocate()[-1].counts["alias_checks"]

    assert (checks(), checks(indicator=indicator)) == (2, 0)


def test_a_deallocate_hook_replaces_the_default_handling():
    def own_if_new(op, state):
        state.own(op.results[0], when=state.flag(op.results[1]))

    text = 'func.func @f() {\n  %b, %is_new = "my.fetch"() : () -> (memref<f32>, i1)\n  return\n}'
    program = memlab.load(text, contracts={"my.fetch": Contract(fresh=0, deallocate=own_if_new)})
    assert "scf.if %is_new {\n      memref.dealloc %b" in str(program.deallocate().result)


def test_values_follow_a_declared_region_graph():
    text = """
    func.func @f() {
      %a = memref.alloc() : memref<f32>
      %r = "my.stages"(%a) ({
      ^bb0(%x: memref<f32>):
        %b = memref.alloc() : memref<f32>
        memref.copy %x, %b : memref<f32> to memref<f32>
        "my.next"(%b) : (memref<f32>) -> ()
      }, {
      ^bb0(%y: memref<f32>):
        "my.next"(%y) : (memref<f32>) -> ()
      }) : (memref<f32>) -> memref<f32>
      %v = memref.load %r[] : memref<f32>
      return
    }"""
    toml = """[ops]
    "my.stages" = { regions = { operands = "all", edges = [["parent", 0], [0, 1], [1, "parent"]] } }
    "my.next" = { role = "yield" }"""
    result = memlab.load(text, contracts=Contracts.from_toml(toml)).deallocate().result
    assert [op.operands[0].name for op in result.module.walk() if op.name == "memref.dealloc"] == ["a", "r"]
