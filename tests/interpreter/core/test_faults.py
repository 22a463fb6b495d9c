"""Faults, the function boundary, budgets and the heap's history."""

import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_functions import ALLOC, FREE, GLOBAL, function, kinds
from support import CASES

import memlab
from harness import generator
from memlab import Contract, Witness

BOUNDARY = {
    "free an argument": ("(%a: $T)", FREE, ["invalid-free"]),
    "free by agreement": ("(%a: $T)", "memref.dealloc %a {bufferization.manual_deallocation} : $T", []),
    "return an argument": ("(%a: $T) -> $T", "return %a : $T", ["abi-violation"]),
    "return a global": ("() -> $T", "%a = memref.get_global @g : $T\nreturn %a : $T", ["abi-violation"]),
    "return the stack": ("() -> $T", "%a = memref.alloca() : $T\nreturn %a : $T", ["abi-violation"]),
    "return freed": ("() -> $T", ALLOC + FREE + "return %a : $T", ["use-after-free"]),
    "return twice": ("() -> ($T, $T)", ALLOC + "return %a, %a : $T, $T", []),
    "store in an argument": ("(%out: memref<$T>)", ALLOC + "memref.store %a, %out[] : memref<$T>", []),
    "store in a freed holder": (
        "()",
        ALLOC
        + "%h = memref.alloc() : memref<$T>\nmemref.store %a, %h[] : memref<$T>\nmemref.dealloc %h : memref<$T>",
        ["leak"],
    ),
    "metadata of freed": (
        "()",
        ALLOC
        + FREE
        + "%d = memref.dim %a, %c0 : $T\n%p = memref.extract_aligned_pointer_as_index %a : $T -> index",
        [],
    ),
    "wrong allocator": ("()", "%a = gpu.alloc() : $T\n" + FREE, ["invalid-free"]),
    "gpu round trip": (
        "(%h: $T)",
        "%a = gpu.alloc() : $T\ngpu.memset %a, %k : $T, i32\ngpu.memcpy %h, %a : $T, $T\ngpu.dealloc %a : $T",
        [],
    ),
    "dead stack": (
        "()",
        "%r = memref.alloca_scope -> $T {\n%a = memref.alloca() : $T\nmemref.alloca_scope.return %a : $T\n}\nmemref.store %k, %r[%c0] : $T",
        ["use-after-free"],
    ),
    "the first entry decides": (
        "()",
        ALLOC + "bufferization.dealloc (%a, %a : $T, $T) if (%false, %true)",
        ["leak"],
    ),
    "shifted view is retained": (
        "() -> $T",
        "%a = memref.alloc() : memref<32xi8>\n%v = memref.view %a[%c4][] : memref<32xi8> to $T\n"
        '%own = bufferization.dealloc (%a : memref<32xi8>) if (%true) retain (%v : $T)\ncf.assert %own, "owned"\nreturn %v : $T',
        [],
    ),
    "an unranked argument as a pointer": (
        "(%p: memref<*xi32>)",
        "%a = memref.reinterpret_cast %p to offset: [0], sizes: [4], strides: [1] : memref<*xi32> to $T\n"
        "memref.store %k, %a[%c0] : $T\nlinalg.fill ins(%k : i32) outs(%a : $T)",
        [],
    ),
    "a shape that comes from memory": (
        "(%a: $T)",
        "%s = memref.alloca() : memref<1xindex>\nmemref.store %c1, %s[%c0] : memref<1xindex>\n"
        "%r = memref.reshape %a(%s) : ($T, memref<1xindex>) -> memref<?xi32>",
        ["bad-layout"],
    ),
    "assertion": ("()", 'cf.assert %false, "never"', ["assertion"]),
    "past a view's end": (
        "(%a: $T)",
        "%v = memref.subview %a[0] [1] [1] : $T to memref<1xi32, strided<[1]>>\nmemref.store %k, %v[%c1] : memref<1xi32, strided<[1]>>",
        ["out-of-bounds"],
    ),
    "copy of another size": (
        "(%a: $T)",
        "%b = memref.alloca(%c1) : memref<?xi32>\nmemref.copy %a, %b : $T to memref<?xi32>",
        ["out-of-bounds"],
    ),
    "false cast": (
        "()",
        "%a = memref.alloca(%c1) : memref<?xi32>\n%b = memref.cast %a : memref<?xi32> to $T",
        ["bad-layout"],
    ),
}


@pytest.mark.parametrize("lifetimes_only", [False, True])
@pytest.mark.parametrize(("signature", "body", "expected"), BOUNDARY.values(), ids=BOUNDARY)
def test_verdicts(signature, body, expected, lifetimes_only):
    assert (
        kinds(function(body, signature, GLOBAL).run(Witness("f"), lifetimes_only=lifetimes_only)) == expected
    )


def test_a_fault_tells_its_story():
    program = memlab.load(CASES / "faulty/returns_its_argument.mlir")
    (fault,) = program.run().faults
    assert (fault.function, fault.line, fault.free_op.line, fault.allocation_op.line) == ("main", 20, 19, 16)
    assert [link.how for link in fault.free_chain] == ["allocate", "call", "yield", "return"]
    assert fault.program is program
    for words in ("error: double-free: %in", "freed here as %out", "scf.if was true", "%r (yield, line 5)"):
        assert words in str(fault)
    assert kinds(program.run(Witness.from_json(json.loads(json.dumps(fault.to_json()))))) == ["double-free"]


def test_a_fault_names_its_iteration_and_callers():
    before = "func.func @drop(%a: $T) {\nmemref.dealloc %a : $T\nreturn\n}"
    body = ALLOC + "scf.for %i = %c0 to %c4 step %c1 {\nfunc.call @drop(%a) : ($T) -> ()\n}"
    program = function(body, before=before)
    (fault,) = program.run("f").faults
    assert [call.name for call in fault.call_stack] == ["func.call"]
    assert [str(decision) for decision in fault.path] == ["scf.for is in iteration 2"]
    assert [fault.count for fault in program.run("f", keep_going=True).faults] == [3]


def test_heap_history():
    body = ALLOC + "%b = bufferization.clone %a : $T to $T\n" + FREE + "memref.store %k, %b[%c0] : $T"
    result = function(body).run("f", record=True)
    frame = result.to_frame()
    assert list(frame.event) == ["allocate", "read", "allocate", "free", "write"]
    assert list(frame.live_bytes) == [16, 16, 32, 16, 16]
    assert [a.name for a in result.at_peak] == ["%a", "%b"]
    assert list(result.buffers_frame().at_peak) == [True, True]
    store = next(moment for moment in result.moments if moment.op.name == "memref.store")
    assert [a.name for a in result.heap_at(store.step)] == ["%b"]
    assert [event.kind for event in result.events_at(store.step)] == ["write"]


def test_generated_memory_is_counted_apart():
    result = function("return %a : $T", "(%a: $T) -> $T").deallocate().result.run(Witness("f"))
    assert (result.allocations, result.generated_allocations) == (1, 1)
    assert result.to_frame().generated_bytes.max() == 16


def test_budgets_stop_the_run():
    endless = function("cf.br ^again\n^again:\ncf.cond_br %true, ^again, ^out\n^out:").run("f", max_steps=500)
    assert endless.verdict == "undecided" and "500 steps" in endless.reason
    huge = function(
        "%a = memref.alloca() : memref<1000000000000xi32>\nmemref.store %k, %a[%c0] : memref<1000000000000xi32>"
    )
    assert "memory budget" in huge.run("f").reason
    assert huge.run("f", lifetimes_only=True).verdict == "safe"


def test_an_interrupt_leaves_the_program_usable():
    def interrupt():
        raise KeyboardInterrupt

    program = function("func.call @wait() : () -> ()", before="func.func private @wait()")
    limit = sys.getrecursionlimit()
    with pytest.raises(KeyboardInterrupt):
        program.run("f", externals={"wait": interrupt})
    assert sys.getrecursionlimit() == limit
    assert program.run("f").verdict == "safe"


def test_deep_recursion():
    body = "%more = arith.cmpi ne, %n, %c0 : index\nscf.if %more {\n%m = arith.subi %n, %c1 : index\nfunc.call @f(%m) : (index) -> ()\n}"
    assert function(body, "(%n: index)").run("f", 20_000).verdict == "safe"


def test_what_cannot_be_run_is_named():
    unknown = function(ALLOC + '"my.use"(%a) : ($T) -> ()')
    assert "my.use has no contract" in unknown.run("f").reason
    declared = unknown.with_contracts({"my.use": Contract(frees=0)})
    assert kinds(declared.run("f")) == []
    printing = function(
        "%x = func.call @sensor() : () -> i32\nvector.print %x : i32",
        before="func.func private @sensor() -> i32",
    ).run("f")
    assert printing.output == "" and "@sensor has no body" in printing.reason
    assert "divides by zero" in function("%x = arith.divui %c1, %c0 : index").run("f").reason


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_lifetimes_only_has_the_heap_history_of_a_full_run(seed):
    program = memlab.load(generator.program(seed, size=10)).deallocate().result
    full, quick = (program.run(lifetimes_only=flag) for flag in (False, True))
    assert full.verdict == quick.verdict == "safe"
    assert [(e.kind, e.op, e.live_bytes) for e in full.events if e.kind in ("allocate", "free")] == [
        (e.kind, e.op, e.live_bytes) for e in quick.events if e.kind in ("allocate", "free")
    ]


def test_data_that_steers_a_free_is_computed():
    before = "func.func @bump(%x: $T) {\nlinalg.add ins(%x, %x : $T, $T) outs(%x : $T)\nreturn\n}"
    body = (
        ALLOC + "linalg.fill ins(%k : i32) outs(%a : $T)\n%b = bufferization.clone %a : $T to $T\n"
        "func.call @bump(%b) : ($T) -> ()\n%x = memref.load %b[%c1] : $T\nmemref.dealloc %b : $T\n"
        "%n = arith.constant 14 : i32\n%is = arith.cmpi eq, %x, %n : i32\nscf.if %is {\n" + FREE + "}"
    )
    assert kinds(function(body, before=before).run("f", lifetimes_only=True)) == []


LONG_LOOP = """%a = memref.alloc() : memref<9000000xi32>
%b = memref.alloca() : $T
%dead = memref.alloc() : $T
memref.dealloc %dead : $T
memref.store %k, %b[%c0] : $T
affine.for %i = 0 to TRIPS {
  memref.store %k, %a[%i] : memref<9000000xi32>
  INSIDE
}
memref.dealloc %a : memref<9000000xi32>"""


@pytest.mark.parametrize(("trips", "expected"), [(9_000_000, []), (9_000_001, ["out-of-bounds"])])
def test_long_loops_are_cut_short_but_checked_at_their_ends(trips, expected):
    program = function(LONG_LOOP.replace("TRIPS", str(trips)).replace("INSIDE", ""))
    assert kinds(program.run("f", lifetimes_only=True, max_steps=50_000)) == expected


@pytest.mark.parametrize(("test", "expected"), [("ne", []), ("eq", ["use-after-free"])])
def test_a_use_under_a_condition_on_data_is_decided(test, expected):
    inside = f"%x = memref.load %b[%c0] : $T\n%is = arith.cmpi {test}, %x, %k : i32\nscf.if %is {{\nmemref.store %k, %dead[%c0] : $T\n}}"
    program = function(LONG_LOOP.replace("TRIPS", "3").replace("INSIDE", inside))
    assert kinds(program.run("f", lifetimes_only=True)) == expected


def test_a_launch_runs_on_its_contract():
    body = (
        ALLOC + FREE + "gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) "
        "threads(%tx, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {\n"
        "scf.for %i = %tx to %c4 step %sx {\nmemref.store %k, %a[%i] : $T\n}\ngpu.terminator\n}"
    )
    assert kinds(function(body).run("f", lifetimes_only=True)) == ["use-after-free"]
    assert "gpu.launch is not supported" in function(body).run("f").reason


def test_an_op_without_a_contract_is_listed_as_an_assumption():
    program = function('"my.peek"(%c0) : (index) -> ()')
    assert program.run("f", lifetimes_only=True).assumptions == [
        "my.peek, which has no contract, reaches no buffer"
    ]


RAW_POINTER = (
    "%e = memref.extract_aligned_pointer_as_index %a : $T -> index\n"
    "%i = arith.index_cast %e : index to i64\n%p = llvm.inttoptr %i : i64 to !llvm.ptr\n"
)
RAW_FREE = "llvm.call @free(%p) : (!llvm.ptr) -> ()\n"


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        (RAW_POINTER + RAW_FREE + FREE, "fault"),
        (RAW_POINTER + RAW_FREE, "safe"),
        (RAW_POINTER + RAW_FREE + FREE + FREE, "fault"),
        ("%p = llvm.mlir.zero : !llvm.ptr\n" + RAW_FREE + FREE, "safe"),
    ],
)
def test_a_free_through_a_raw_pointer_frees_the_memref(body, verdict):
    program = function(ALLOC + body, before="llvm.func @free(!llvm.ptr)")
    assert program.run("f", lifetimes_only=True).verdict == verdict
