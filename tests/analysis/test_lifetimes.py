import pytest
from support import CASES
from widget_programs import DOUBLE_FREE, chain

import memlab
from harness import workloads
from memlab.analysis.lifetimes import lifetimes


def of(program, function=None):
    return lifetimes(program.analysis, program.function(function) if function else program.functions[0])


def lanes(found):
    """Each lane as the source lines of its start and last use, and its fate."""
    line = [op.line for op in found.ops]
    return {repr(lane.value): (line[lane.start], line[lane.needed], lane.fate) for lane in found.lanes}


def test_a_late_free_is_a_gap_and_an_early_one_closes_it():
    trace = memlab.load(chain(10)).deallocate()
    late, early = of(trace["ownership-based-buffer-deallocation"].program), of(trace.result)
    assert (late.peak_bytes, max(late.needed_bytes)) == (640, 128)
    assert (early.peak_bytes, max(early.needed_bytes)) == (128, 128)
    assert [repr(lane.value) for lane in early.at_peak] == ["%b1", "%b2"]


def test_a_use_under_another_name_or_in_a_loop_keeps_a_buffer_needed():
    found = of(
        memlab.load("""func.func @f(%n: index, %size: index) -> memref<?xf32> {
          %c0 = arith.constant 0 : index
          %a = memref.alloc() : memref<4xf32>
          %stack = memref.alloca() : memref<4xf32>
          %view = memref.cast %a : memref<4xf32> to memref<?xf32>
          scf.for %i = %c0 to %n step %n {
            memref.copy %view, %stack : memref<?xf32> to memref<4xf32>
            %inner = memref.alloc() : memref<4xf32>
          }
          %out = memref.alloc(%size) : memref<?xf32>
          return %out : memref<?xf32>
        }""")
    )
    assert lanes(found) == {
        "%a": (3, 6, "never freed"),
        "%stack": (4, 6, "ends with its scope"),
        "%inner": (8, 8, "never freed"),
        "%out": (10, 11, "returned"),
    }
    assert found.lanes[0].needed > found.lanes[2].start
    assert (found.peak_bytes, found.peak.kind) == (32, "estimate")
    assert found.to_frame()["bytes"].isna().tolist() == [False, False, False, True]


def test_a_free_of_a_buffer_that_is_retained_is_no_free():
    program = memlab.load("""func.func @f() -> memref<4xf32> {
      %true = arith.constant true
      %a = memref.alloc() : memref<4xf32>
      %owned = bufferization.dealloc (%a : memref<4xf32>) if (%true) retain (%a : memref<4xf32>)
      return %a : memref<4xf32>
    }""")
    assert [(lane.fate, lane.frees) for lane in of(program).lanes] == [("returned", [])]


def test_only_one_side_of_a_branch_counts_towards_the_peak():
    program = memlab.load("""func.func @f(%c: i1) {
      %r = scf.if %c -> memref<4xf32> {
        %a = memref.alloc() : memref<4xf32>
        scf.yield %a : memref<4xf32>
      } else {
        %b = memref.alloc() : memref<4xf32>
        scf.yield %b : memref<4xf32>
      }
      memref.dealloc %r : memref<4xf32>
      return
    }""")
    found = of(program)
    assert [lane.fate for lane in found.lanes] == ["handed over", "handed over", "freed"]
    assert (found.allocations, found.peak_bytes) == (2, 16)


def test_a_free_that_only_may_concern_a_buffer_ends_it_but_not_one_that_is_freed_already():
    found = of(memlab.load(DOUBLE_FREE))
    assert [found.ops[lane.end].line for lane in found.lanes] == [6, 7]


def test_a_buffer_that_the_next_iteration_reads_is_needed_until_it_is_handed_over():
    found = of(memlab.load(CASES / "safe" / "zero_trip_result_is_init.mlir"))
    (fresh,) = (lane for lane in found.lanes if lane.value.name == "fresh")
    assert (fresh.fate, fresh.needed) == ("handed over", fresh.end)


def test_the_peak_of_a_loop_is_that_of_a_run():
    result = memlab.sample("refine_in_loop").deallocate().result
    assert of(result, "refine").peak_bytes == result.run("refine", 5, lifetimes_only=True).peak_bytes


@pytest.mark.parametrize("options", [{}, {"reuse": True}, {"arena": True}], ids=str)
def test_the_peak_of_straight_code_is_that_of_a_run(options):
    result = memlab.load(workloads.program("chain", 12)).deallocate(**options).result
    assert max(of(result, f.symbol).peak_bytes for f in result.functions) == result.run().peak_bytes > 0


@pytest.mark.parametrize("shape", ["ifs", "diamonds", "loops"])
def test_buffers_that_replace_each_other_do_not_add_up(shape):
    few, many = (of(memlab.load(workloads.program(shape, n)).deallocate().result, shape) for n in (4, 20))
    assert few.peak_bytes == many.peak_bytes


def test_slots_of_an_arena_never_overlap_in_both_time_and_place():
    slots = of(memlab.load(chain(9)).deallocate(arena=True).result).slots
    assert len(slots) == 9
    for a in slots:
        alive = [b for b in slots if b is not a and a.start <= b.end and b.start <= a.end]
        assert alive
        assert all(a.offset + a.size <= b.offset or b.offset + b.size <= a.offset for b in alive)
