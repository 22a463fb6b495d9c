from memlab.errors import Source
from memlab.ir import INDEX, Module, Op, attributes
from memlab.passes.framework.rewriter import Rewriter
from memlab.semantics import Contracts


def test_a_pass_moves_an_op_and_what_it_inserted_next_to_it_stays():
    root, (moved, last, new) = Op("builtin.module", []), (Op(f"my.{name}", []) for name in "abc")
    block = root.add_region().add_block()
    block.set_ops([moved, last])
    rewriter = Rewriter(Module(root, Source("test")), Contracts())
    rewriter.before(moved).append(new)
    rewriter.erase(moved)
    rewriter.after(last).append(moved)
    rewriter.commit()
    assert block.ops == [new, last, moved]


def test_setting_operands_resizes_their_segment_and_drops_the_cached_effects():
    a, b, c = (Op("my.source", []).add_result(INDEX) for _ in range(3))
    op = Op("my.op", [])
    op.set_segments([[a], [], [c]])
    op.effects_cache = "stale"
    op.set_operands([a, b, b, c], segment=1)
    assert (op.segments(), op.effects_cache) == ([[a], [b, b], [c]], None)


def test_weights_are_parsed_once_to_find_a_name_and_again_after_a_change(monkeypatch):
    weights = f'dense<"0x{"00" * 5000}">'
    op = Op("memref.global", [], f'initial_value = {weights}, sym_name = "old"')
    assert (op.symbol, op.attr("initial_value")) == ("old", weights)
    with monkeypatch.context() as patch:
        patch.delattr(attributes, "entries")
        assert op.symbol == "old"
    op.set_attr("sym_name", '"new"')
    assert op.symbol == "new"
