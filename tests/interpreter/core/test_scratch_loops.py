"""A replay skips the trips of a long loop that keeps its buffers to itself."""

import pytest

import memlab

T = "memref<4xf32>"
FREE = f"memref.dealloc %scratch : {T}"


def program(body, after=""):
    return memlab.load(f"""
func.func @main() {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %late = arith.constant 30000 : index
  %trips = arith.constant 1000000000 : index
  %outer = memref.alloc() : {T}
  scf.for %i = %c0 to %trips step %c1 {{
    %scratch = memref.alloc() : {T}
    %is_late = arith.cmpi eq, %i, %late : index
    memref.copy %outer, %scratch : {T} to {T}
    {body}
  }}
  {after}
  return
}}""")


def test_a_fault_after_a_billion_trips_is_replayed():
    subject = program(FREE, f"memref.dealloc %outer : {T} memref.dealloc %outer : {T}")
    (fault,) = subject.check().faults
    assert fault.kind == "double-free"
    assert subject.run(fault.witness, max_steps=50_000).faults[0].identity == fault.identity


def test_a_leak_in_each_trip_is_counted_as_a_lower_bound():
    (fault,) = program("", f"memref.dealloc %outer : {T}").check().faults
    assert "%scratch is never freed (at least" in fault.message


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (f"scf.if %is_late {{ {FREE} }} {FREE}", "double-free"),
        (f"{FREE} scf.if %is_late {{ %x = memref.load %scratch[%c0] : {T} }}", "use-after-free"),
        (f"{FREE} scf.if %is_late {{ memref.dealloc %outer : {T} }}", "use-after-free"),
    ],
)
def test_no_trip_is_skipped_that_may_differ(body, kind):
    result = program(body).run(memlab.Witness("main", check_bounds=False), lifetimes_only=True)
    assert result.faults[0].kind == kind and result.allocations > 30_000


def test_a_run_that_is_no_replay_counts_every_allocation():
    result = program(FREE).run(lifetimes_only=True, check_bounds=False, max_steps=100_000)
    assert result.verdict == "undecided"
