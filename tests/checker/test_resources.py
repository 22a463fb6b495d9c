"""A type that a contract allocates, frees or views is followed like a memref, by every engine."""

import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CASES, require

import memlab
from harness import generator, mutations
from harness.generator.resource_dialect import with_resources
from memlab import Contract, Contracts

RUNTIME = Contracts.load(CASES / "resources" / "runtime.toml")
TYPES = {
    "H": "!rt.handle",
    "B": "!ttg.memdesc<2x8xf16, #ttg.shared>",
    "V": "!ttg.memdesc<8xf16, #ttg.shared>",
    "T": "!ttg.async.token",
    "P": "!llvm.ptr",
}


def load(body, arguments="", result="", before="", contracts=RUNTIME, opt_tool=None):
    """`open`, `close` and their like stand for the runtime's ops, capitals for TYPES, and `;` ends a line."""
    text = f"""{before}
        func.func @f(%c: i1, %n: index{arguments}) {result} {{
        %c0 = arith.constant 0 : index; %c1 = arith.constant 1 : index; {body} }}"""
    text = re.sub(r"= open", '= "rt.open"(%n) : (index) -> H', text)
    text = re.sub(r"\b(close|use|keep|mystery) (%\w+)", r'"rt.\1"(\2) : (H) -> ()', text)
    text = re.sub(r"\b[HBVTP]\b", lambda letter: TYPES[letter[0]], text)
    return memlab.load(text.replace(";", "\n"), contracts=contracts, opt_tool=opt_tool)


COPY = """%a = "ttg.local_alloc"() : () -> B; %v = "ttg.memdesc_index"(%a, %c0) : (B, index) -> V
    %t = "ttg.async_copy_global_to_local"(%n, %v) : (index, V) -> T
    %g = "ttg.async_commit_group"(%t) : (T) -> T;"""
WAIT, DEALLOC = '"ttg.async_wait"(%g) : (T) -> ();', '"ttg.local_dealloc"(%a) : (B) -> ();'
LAUNCH = '%s = "rt.stream"() : () -> !rt.stream; %a = open; "rt.launch"(%s, %a) : (!rt.stream, H) -> ();'
SYNC, DESTROY = '"rt.sync"(%s) : (!rt.stream) -> ();', '"rt.destroy"(%s) : (!rt.stream) -> ();'
DATA = '%a = open; %m = "rt.data"(%a) : (H) -> memref<4xf32>;'
READ = "%x = memref.load %m[%c1] : memref<4xf32>;"
PLANS = "func.func private @plan_new() -> P; func.func private @plan_free(P)"
PLAN, PLAN_FREE = "%p = func.call @plan_new() : () -> P;", "func.call @plan_free(%p) : (P) -> ();"
EITHER = "%r = scf.if %c -> H {; %a = open; scf.yield %a : H; } else { scf.yield %h : H };"
HANDLE = ", %h: H"

# The arguments of `load`, the verdict or the kinds of fault, and the frees that are added or the refusal.
PROGRAMS = {
    "select": (
        ["%a = open; %b = open; %s = arith.select %c, %a, %b : H; close %s; close %b; return"],
        {"double-free", "leak"},
        "has this fault",
    ),
    "branch": ([EITHER + "use %r; return", HANDLE], {"leak"}, ["rt.close"]),
    "loop": (
        [
            """%r = scf.for %i = %c0 to %n step %c1 iter_args(%x = %h) -> H {
            use %x; %a = open; scf.yield %a : H }; use %r; return""",
            HANDLE,
        ],
        {"leak"},
        ["rt.close", "rt.close"],
    ),
    "call": (
        [
            "%r = func.call @g(%c, %n, %h) : (i1, index, H) -> H; use %r; return",
            *(HANDLE, ""),
            f"func.func private @g(%c: i1, %n: index, %h: H) -> H {{; {EITHER} return %r : H }}",
        ],
        {"leak"},
        ["rt.close"],
    ),
    "copy awaited": ([COPY + WAIT + DEALLOC + "return"], "safe", []),
    "copy awaited late": ([COPY + DEALLOC + WAIT + "return"], {"use-after-free"}, "has this fault"),
    "copy not freed": ([COPY + WAIT + "return"], {"leak"}, ["ttg.local_dealloc"]),
    "copy not awaited": ([COPY + "return"], {"leak"}, "result has the fault"),
    "stream": ([LAUNCH + SYNC + "return"], {"leak"}, ["rt.close", "rt.destroy"]),
    "stream awaited late": ([LAUNCH + "close %a;" + SYNC + DESTROY + "return"], {"use-after-free"}, "fault"),
    "memref view": ([DATA + READ + "return"], {"leak"}, ["rt.close"]),
    "stale memref view": ([DATA + "close %a;" + READ + "return"], {"use-after-free"}, "has this fault"),
    "view that outlives": (
        [f"%r = scf.execute_region -> V {{; {COPY} {WAIT} scf.yield %v : V }}; return"],
        {"leak"},
        ["ttg.local_dealloc"],
    ),
    "view returned": ([COPY + WAIT + "return %v : V", "", "-> V"], "safe", "the caller cannot free it"),
    "view of either type": (
        [
            """%r = scf.if %c -> memref<4xf32> {; %a = "ttg.local_alloc"() : () -> B
              %m = "ttg.memdesc_index"(%a, %c0) : (B, index) -> memref<4xf32>; scf.yield %m : memref<4xf32>
            } else {; %a = "ttg.local_alloc"() : () -> V
              %m = "ttg.memdesc_index"(%a, %c0) : (V, index) -> memref<4xf32>; scf.yield %m : memref<4xf32>
            }; %x = memref.load %r[%c0] : memref<4xf32>; return"""
        ],
        {"leak"},
        ["ttg.local_dealloc", "ttg.local_dealloc"],
    ),
    "first or last returned": (
        [
            """%a = open; %r = scf.for %i = %c0 to %n step %c1 iter_args(%x = %a) -> H {
            use %x; %b = open; scf.yield %b : H }; use %a; return %r : H""",
            *("", "-> H"),
        ],
        {"leak"},
        ["rt.close", "rt.close"],
    ),
    "kept or replaced by a callee": (
        [
            """%a = open; %r = scf.for %i = %c0 to %n step %c1 iter_args(%x = %a) -> H {
            %y = func.call @g(%c, %n, %x) : (i1, index, H) -> H; scf.yield %y : H }; use %r; return""",
            *("", ""),
            f"func.func private @g(%c: i1, %n: index, %h: H) -> H {{; {EITHER} return %r : H }}",
        ],
        {"leak"},
        ["rt.close", "rt.close"],
    ),
    "no contract": (["%a = open; mystery %a; close %a; return"], "undecided", "'rt.mystery' are unknown"),
    "captured": (["%a = open; keep %a; return"], "safe", "escapes"),
    "captured and freed": (["%a = open; keep %a; close %a; return"], "undecided", []),
    "in a tensor": (
        ["%a = open; %t = tensor.from_elements %a : tensor<1x!rt.handle>; close %a; return"],
        "undecided",
        "cannot be proved",
    ),
    "argument freed": (["close %h; return", HANDLE], {"invalid-free"}, "has this fault"),
    "argument returned": (["use %h; return %h : H", HANDLE, "-> H"], {"abi-violation"}, "no op copies"),
    "argument returned to the module too": (
        [
            """%r = func.call @g(%h) : (H) -> H; "rt.launch"(%r, %h) : (H, H) -> ()
            "rt.sync"(%r) : (H) -> (); return""",
            *(HANDLE, ""),
            "func.func @g(%h: H) -> H { return %h : H }",
        ],
        {"abi-violation"},
        "no op copies",
    ),
    "returned": (["%a = open; return %a : H", "", "-> H"], "safe", []),
    "from outside": (
        ["%r = func.call @g() : () -> H; use %r; return", "", "", "func.func private @g() -> H"],
        "undecided",
        "cannot be proved",
    ),
    "pointer": ([PLAN + "return", "", "", PLANS], {"leak"}, ["@plan_free"]),
    "pointer freed twice": ([PLAN + 2 * PLAN_FREE + "return", "", "", PLANS], {"double-free"}, "fault"),
    "free not declared": ([PLAN + "return", "", "", PLANS.partition(";")[0]], {"leak"}, ["@plan_free"]),
    "pointer among LLVM ops": (
        [PLAN + "%x = llvm.load %p : P -> i32; return", "", "", PLANS],
        {"leak"},
        "free no pointer",
    ),
    "handle among LLVM ops": (["%z = llvm.mlir.zero : P; %a = open; return"], {"leak"}, ["rt.close"]),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_resource_is_checked_replayed_and_freed(name):
    arguments, verdict, freeing = PROGRAMS[name]
    program = load(*arguments)
    result = program.check()
    assert ({fault.kind for fault in result.faults} or result.verdict) == verdict
    for fault in result.faults:
        assert fault.kind in {again.kind for again in program.run(fault.witness).faults}
    if isinstance(freeing, str):
        with pytest.raises(memlab.Refusal, match=freeing):
            program.deallocate()
        return
    freed = program.deallocate().result
    added = [op.attr("callee") or op.name for op in freed.module.walk() if op.generated]
    assert [name for name in added if name.startswith(("rt.", "ttg.", "@"))] == freeing
    assert not any(value.type.is_resource for op in freed.module.walk() for value in op.defined_values)
    if freeing:
        assert memlab.load(str(freed), contracts=RUNTIME).check().verdict == "safe"


def test_tritons_shared_memory_is_followed_by_a_contract_of_version_1():
    path = CASES / "trust" / "custom_type_contract.mlir"
    result = memlab.load(path, contracts=path.with_suffix(".toml")).check()
    assert [fault.kind for fault in result.faults] == ["use-after-free", "double-free"]


@pytest.mark.parametrize(
    ("frees", "problem"),
    [
        ({}, "no contract has frees"),
        ({"rt.put": Contract(frees=1, allocator="pool")}, "cannot be given a !rt.handle and nothing else"),
        (dict.fromkeys(("rt.a", "rt.b"), Contract(frees=0, allocator="pool")), "any of rt.a, rt.b might"),
    ],
)
def test_no_free_is_guessed(frees, problem):
    program = load("%a = open; return", contracts={"rt.open": Contract(fresh=0, allocator="pool"), **frees})
    with pytest.raises(memlab.Refusal, match=problem):
        program.deallocate()


def test_the_line_of_a_dialect_does_not_cover_an_op_that_may_free():
    contracts = RUNTIME | {"rt.*": Contract(reads="all")}
    program = load('%a = open; "rt.release"(%a) : (H) -> (); close %a; return', contracts=contracts)
    assert "may free" in program.check().questions[0].reason


def test_a_memref_and_a_resource_of_one_allocator_each_get_their_own_free():
    made, freed = Contract(fresh=0, allocator="pool"), Contract(frees=0, allocator="pool")
    contracts = {"rt.open": made, "rt.close": freed, "npu.alloc": made, "npu.free": freed}
    program = load('%a = open; %m = "npu.alloc"() : () -> memref<f32>; return', contracts=contracts)
    frees = {op.operands[0].name: op.name for op in program.deallocate().result.module.walk() if op.generated}
    assert frees == {"a": "rt.close", "m": "npu.free"}


@pytest.mark.parametrize("other", ["", "%z = llvm.mlir.zero : P;"])
@pytest.mark.parametrize(
    ("ending", "verdict"),
    [("USE(%b) CLOSE(%a)", "safe"), ("CLOSE(%b)", "safe"), ("CLOSE(%a) USE(%b)", "fault")],
)
def test_a_resource_is_followed_through_memory(other, ending, verdict):
    require("mlir-opt-22")
    pointer = "!ptr.ptr<#ptr.generic_space>"
    ending = re.sub(
        r"(\w+)(\(%.\))", lambda call: f'"rt.{call[1].lower()}"{call[2]} : ({pointer}) -> ();', ending
    )
    body = f"""{other} %m = memref.alloca() : memref<{pointer}>; %a = "rt.open"(%n) : (index) -> {pointer}
        memref.store %a, %m[] : memref<{pointer}>; %b = memref.load %m[] : memref<{pointer}>; {ending} return"""
    assert load(body, opt_tool="mlir-opt-22").check().verdict == verdict


def test_a_resource_is_no_token():
    with pytest.raises(memlab.InputError, match="a resource and so cannot be a token"):
        load("%a = open; return", contracts={"rt.open": Contract(fresh=0, signals=0)})


SIZED = '%k = arith.constant 5 : index; %a = "rt.new"(%k) {size = 7} : (index) -> B; return %a : B'


def sized(size):
    return load(SIZED, "", "-> B", contracts={"rt.new": Contract(fresh=0, bytes=size)})


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        *(
            (100, 100),
            ("shape", 32),
            ("operand 0", 5),
            ("attribute size", 7),
            (["operand -1", "shape", 2], 320),
        ),
        (lambda op: 3 * len(op.operands), 3),
    ],
)
def test_a_contract_gives_the_size(size, expected):
    program = sized(size)
    assert (program.peak().peak_bytes, program.peak().exact) == (expected, True)
    assert program.run("f", True, 0).peak_bytes == expected


def test_a_peak_leaves_tensors_beside_resources_alone():
    contracts = {"rt.new": Contract(fresh=0, bytes="shape"), "rt.load": Contract(reads=0)}
    body = '%a = "rt.new"() : () -> B; %t = "rt.load"(%a) : (B) -> tensor<4xf16>; return %a : B'
    assert load(body, "", "-> B", contracts=contracts).peak().peak_bytes == 32


def test_a_peak_without_sizes_is_a_lower_bound():
    for report in (sized(None).peak(), sized(None).peak("f", True, 0)):
        assert not report.exact and "`bytes`" in report.text(advice=False)


@pytest.mark.parametrize("size", [-1, "large", [], "operand 1", "attribute width", lambda op: 1.5])
def test_a_bad_size_is_an_error(size):
    with pytest.raises(memlab.InputError, match="bytes"):
        sized(size)


def test_a_size_is_a_fact_of_version_2():
    with pytest.raises(memlab.InputError, match="'bytes' is a fact of version 2"):
        Contracts.from_toml('[ops]\n"rt.open" = { fresh = 0, bytes = 8 }')


def test_an_integer_is_no_resource():
    with pytest.raises(memlab.InputError, match="an integer cannot be followed"):
        load('%a = "rt.new"() : () -> i32; return', contracts={"rt.new": Contract(fresh=0)})


def kinds(result):
    return result.lifetimes, {fault.kind for fault in result.faults}


@settings(max_examples=6)
@given(st.integers(0, 10_000), st.sampled_from(["heap", "pool"]), st.booleans())
def test_generated_programs_fare_as_they_do_on_memrefs(seed, allocator, views):
    program = memlab.load(generator.program(seed, main=None, subviews=views, shifted_views=views))
    try:
        assert with_resources(program, allocator).deallocate().result.check().verdict == "safe"
    except memlab.Refusal as refusal:
        assert re.search("no op copies|the caller cannot free|must return a copy", str(refusal))
    freed = program.deallocate().result
    for each in (freed, memlab.load(next(mutations.mutated(freed, random.Random(seed)))[1])):
        if twin := with_resources(each, allocator):
            assert kinds(twin.check()) == kinds(each.check(lifetimes_only=True))
