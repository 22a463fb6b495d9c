import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import cases

import memlab
from benchmarks.checker import scaling as checker_scaling
from harness import workloads
from harness.mutations import drop_free, flip_flag, repeat_free
from memlab.checker.proof import state_compaction
from memlab.checker.refinement import Refinement
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.checker.symbolic import decision_diagrams as diagrams
from memlab.checker.symbolic.decision_diagrams import Diagrams
from memlab.checker.symbolic.joint_values import combinations
from memlab.ir.copying import copy_module
from memlab.ir.memory import room_to_work


def alarms(module, contracts, eagerly):
    """What the first proof leaves open, with condensing and tidying at every chance or at none."""
    with pytest.MonkeyPatch.context() as patch, room_to_work():
        patch.setattr(state_compaction, "FIRST_PAUSE", 0 if eagerly else 10**9)
        if eagerly:
            patch.setattr(state_compaction, "PAUSE", 0)
            patch.setattr(state_compaction, "SURPLUS", -2)
            patch.setattr(diagrams, "_CACHE_ENTRIES", 0)
            patch.setattr(diagrams, "_ENTRIES_PER_LIVE_NODE", 0)
        refinement = Refinement(ModuleFacts(module, contracts), False, 10**7, 0)
        assert not refinement._prove_all(refinement.facts.entries, 10**7)
        return set(refinement.remaining())


@pytest.mark.parametrize("path", cases("faulty"))
def test_condensing_loses_no_alarm_of_a_case(path):
    program = memlab.load(path)
    assert alarms(program.module, program.contracts, False) <= alarms(program.module, program.contracts, True)


@pytest.fixture(scope="module")
def varied():
    return memlab.load(checker_scaling.varied(24)).deallocate().result


@settings(max_examples=25)
@given(st.sampled_from([drop_free, repeat_free, flip_flag]), st.randoms())
def test_condensing_loses_no_alarm_of_a_mutant(varied, mutation, rng):
    module = copy_module(varied.module)
    mutation(module.walk(), rng)
    assert alarms(module, varied.contracts, False) <= alarms(module, varied.contracts, True)


@settings(max_examples=50)
@given(
    st.lists(st.lists(st.integers(0, 3), min_size=16, max_size=16), min_size=1, max_size=3),
    st.sets(st.integers(0, 3)),
)
def test_rows_have_just_the_combinations_of_their_roots(tables, hidden):
    d = Diagrams()
    d.fuel = 10**5
    roots = [d.tree([d.node(v) for v in range(4)], [d.leaf(x) for x in table]) for table in tables]
    rows = combinations(d, roots, hidden)
    wanted, found = set(), set()
    for bits in itertools.product((False, True), repeat=4):
        seen = tuple(bit for v, bit in enumerate(bits) if v not in hidden)
        wanted.add((seen, *(d.evaluate(root, bits.__getitem__) for root in roots)))
        found.update((seen, *(d.evaluate(node, bits.__getitem__) for node in row)) for row in rows)
    assert found == wanted
    assert not d.support(*itertools.chain(*rows)) & hidden


def long_program(shape, size):
    return str(memlab.load(checker_scaling.SHAPES[shape](size)).deallocate().result)


@pytest.mark.parametrize(("shape", "size"), [("loops", 200), ("ifs", 400), ("varied", 200)])
@pytest.mark.parametrize(("copies", "kind"), [(0, "leak"), (2, "double-free")])
def test_a_fault_after_a_long_history_is_shown(shape, size, copies, kind):
    lines = long_program(shape, size).splitlines()
    frees = [i for i, line in enumerate(lines) if "memref.dealloc" in line]
    position = frees[len(frees) * 3 // 4]
    lines[position : position + 1] = [lines[position]] * copies
    assert kind in [fault.kind for fault in memlab.load("\n".join(lines)).check().faults]


T = "memref<4xf32>"
USE, FREE = f"memref.copy %a, %a : {T} to {T}\n", f"memref.dealloc %a : {T}\n"
CALL = f"func.call @long(%a) : ({T}) -> ()\n"
KEEP = f"%g = memref.get_global @kept : memref<{T}>\nmemref.store %a, %g[] : memref<{T}>\n"
USE_KEPT = f"%g = memref.get_global @kept : memref<{T}>\n%b = memref.load %g[] : memref<{T}>\n"
USE_KEPT += f"memref.copy %b, %b : {T} to {T}\n"


@pytest.mark.parametrize(
    ("callee", "caller", "kinds"),
    [
        ("", CALL + FREE, set()),
        ("", CALL, {"leak"}),
        ("", FREE + CALL, {"use-after-free"}),
        (FREE, CALL + FREE, {"invalid-free", "double-free"}),
        (KEEP, CALL + FREE + USE_KEPT, {"use-after-free"}),
    ],
)
def test_callers_of_a_long_entry_point_are_checked(callee, caller, kinds):
    result = memlab.load(
        f'memref.global "private" @kept : memref<{T}>\n'
        f"func.func @long(%a: {T}) {{\n{USE * 600}{callee}return\n}}\n"
        f"func.func @main() {{\n%a = memref.alloc() : {T}\n{caller}return\n}}"
    ).check()
    assert {fault.kind for fault in result.faults} == kinds
    assert not result.questions


def test_a_long_function_without_frees_is_proved_at_the_first_attempt():
    program = memlab.load(workloads.program("ifs", 1600))
    with room_to_work():
        refinement = Refinement(ModuleFacts(program.module, program.contracts), True, 10**6, 0)
        assert not refinement._prove_all(refinement.facts.entries, 0)
    assert refinement.summaries.borrowers == {program.function("ifs")}
    assert sum(alarm.kind == "leak" for alarm in refinement.remaining()) == 1600
