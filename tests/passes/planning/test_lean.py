import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import run_natively

import memlab
from harness import workloads
from memlab.passes.planning.packing import ArenaSlot, lower_bound, pack

BUFFER = 64 * 64 * 4


def peak(program):
    run = program.run("main")
    assert run.verdict == "safe", run
    return run.peak_bytes


@pytest.mark.parametrize("shape", ["chain", "ifs", "diamonds", "loops"])
def test_two_buffers_suffice_and_no_pointers_are_compared(shape):
    trace = memlab.load(workloads.program(shape, 12)).deallocate()
    assert peak(trace.result) == 2 * BUFFER
    assert trace[-1].counts["alias_checks"] == 0


def test_guarded_frees_of_the_input_move_only_on_request():
    program = memlab.load(workloads.program("chain", 4)).apply("buffer-deallocation-pipeline").result
    guarded = str(program).replace("%r0 =", "%t = arith.constant true\n%r0 =")
    for i in range(1, 5):
        free = f"memref.dealloc %r{i} : {workloads.T}"
        guarded = guarded.replace(free, f"scf.if %t {{ {free} }}")
    program = memlab.load(guarded)
    assert peak(program.deallocate().result) == 4 * BUFFER
    assert peak(program.apply("early-frees").result) == 2 * BUFFER
    assert peak(program.deallocate(reuse=True).result) == BUFFER


def layers(*lines):
    """Each line is `out: op ins`; the last buffer's corner is printed."""
    t = "memref<2x2xf32>"
    body = ""
    for line in lines:
        out, op, *ins = line.replace(":", "").split()
        extra = "permutation = [1, 0]" if op == "transpose" else ""
        body += f"%{out} = memref.alloc() : {t}\n"
        body += f"linalg.fill ins(%one : f32) outs(%{out} : {t})\n" if op == "matmul" else ""
        body += f"linalg.{op} ins({', '.join('%' + i for i in ins)} : {', '.join([t] * len(ins))}) outs(%{out} : {t}) {extra}\n"
    return memlab.load(f"""
    memref.global constant @g : {t} = dense<[[1.0, 2.0], [3.0, 4.0]]>
    func.func @main() {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %one = arith.constant 1.0 : f32
      %g = memref.get_global @g : {t}
      {body}
      %v = memref.load %{out}[%c1, %c0] : {t}
      vector.print %v : f32
      return
    }}""")


@pytest.mark.parametrize(
    ("lines", "rules"),
    [
        (["a: add g g", "b: mul a a", "c: sub b g"], ["in-place", "in-place"]),
        (
            ["a: add g g", "b: mul a g", "c: matmul a b"],
            [],
        ),  # %a is still needed; matmul cannot work in place
        (["a: add g g", "b: transpose a", "c: transpose b"], ["reuse-dead-buffer"]),
    ],
)
def test_reuse_follows_the_contracts(lines, rules):
    program = layers(*lines)
    trace = program.deallocate(reuse=True)
    assert [step.rule for step in trace["reuse-buffers"].steps] == rules
    assert trace.result.run().output == program.run().output
    assert trace.result.check().verdict == "safe"


def test_no_reuse_while_an_alias_of_the_input_is_read():
    text = str(layers("a: add g g", "b: add a a")).replace(
        "linalg.add ins(%a, %a : memref<2x2xf32>, memref<2x2xf32>)",
        "%t = memref.transpose %a (i, j) -> (j, i) : memref<2x2xf32> to memref<2x2xf32, strided<[1, 2]>>\n"
        "linalg.add ins(%a, %t : memref<2x2xf32>, memref<2x2xf32, strided<[1, 2]>>)",
    )
    assert "memref.transpose" in text
    assert not memlab.load(text).deallocate(reuse=True)["reuse-buffers"].steps


def test_an_arena_reports_its_size_beside_the_lower_bound():
    program = memlab.load(workloads.program("chain", 6))
    trace = program.apply("plan-arena")
    (step,) = (step for step in trace.steps if step.rule == "arena")
    assert (step.facts["size"], step.facts["bound"]) == (2 * BUFFER, 2 * BUFFER)
    outcome = run_natively(trace.result)
    assert (outcome.verdict, outcome.stdout, outcome.allocations) == ("safe", "7\n", 1)


@given(
    st.lists(
        st.tuples(st.integers(1, 400), st.integers(1, 999), st.sampled_from([16, 64])),
        min_size=1,
        max_size=300,
    )
)
def test_packed_buffers_that_live_together_never_overlap(buffers):
    slots = [
        ArenaSlot(2 * i, 2 * (i + life) - 1, size, alignment)
        for i, (life, size, alignment) in enumerate(buffers)
    ]
    placed = list(zip(pack(slots), slots))
    assert max(offset + slot.size for offset, slot in placed) >= lower_bound(slots)
    for i, (offset, slot) in enumerate(placed):
        assert offset % slot.alignment == 0
        for other_offset, other in placed[:i]:
            assert (
                other.end < slot.start
                or offset + slot.size <= other_offset
                or other_offset + other.size <= offset
            )
