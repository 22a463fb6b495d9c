"""Checks and runs of the LLVM dialect, as MLIR's lowerings print it and as compilers write it."""

import itertools
import pickle
import re

import pytest
from support import CASES, require

import memlab
from benchmarks.checker import lowered, mutations
from harness import native
from memlab import Contracts
from memlab.frontend.tool import OptTool
from memlab.ir import Type

LIBRARY = """
llvm.func @malloc(i64) -> !llvm.ptr
llvm.func @calloc(i64, i64) -> !llvm.ptr
llvm.func @realloc(!llvm.ptr, i64) -> !llvm.ptr
llvm.func @free(!llvm.ptr)
llvm.func @printf(!llvm.ptr, ...) -> i32
llvm.func @peek(!llvm.ptr)
llvm.func @give() -> !llvm.ptr
llvm.func @release(!llvm.ptr)
llvm.mlir.global internal @kept() : !llvm.ptr {
  %0 = llvm.mlir.zero : !llvm.ptr
  llvm.return %0 : !llvm.ptr
}
llvm.mlir.global internal constant @string("%s\\00")
llvm.mlir.global internal constant @count("%ln\\00")
llvm.mlir.global internal constant @format("%s %5.2f %ld %x%%\\0A\\00")
llvm.mlir.global internal constant @address_and_text("%% %p %s\\00")
llvm.mlir.global internal constant @word("sum\\00")
"""
START = """%c0 = llvm.mlir.constant(0 : i64) : i64
%c1 = llvm.mlir.constant(1 : i64) : i64
%c16 = llvm.mlir.constant(16 : i64) : i64
%null = llvm.mlir.zero : P
%a = llvm.call @malloc(%c16) : (i64) -> P
"""
PRINT = "%r = llvm.call @printf(%g, %a) vararg(!llvm.func<i32 (ptr, ...)>) : (P, P) -> i32\n"
SLOT = "%s = llvm.alloca %c1 x P : (i64) -> P\n"
NEW = "%b = llvm.call @malloc(%c16) : (i64) -> P\n"


def free(name):
    return f"llvm.call @free({name}) : (P) -> ()\n"


def when(condition, body):
    return f"llvm.cond_br {condition}, ^yes, ^after\n^yes:\n{body}llvm.br ^after\n^after:\n"


def aligned(alignment):
    return f"""%k = llvm.mlir.constant({alignment} : i64) : i64
    %m = llvm.sub %k, %c1 : i64
    %i = llvm.ptrtoint %a : P to i64
    %j = llvm.add %i, %m : i64
    %r = llvm.urem %j, %k : i64
    %d = llvm.sub %j, %r : i64
    %p = llvm.inttoptr %d : i64 to P
    """


def function(body, result="", **options):
    end = f"llvm.return {result} : P" if result else "llvm.return"
    text = f"llvm.func @f(%flag: i1, %n: i64, %in: P) {result and '-> P'} {{\n{START}{body}{end}\n}}"
    return memlab.load(LIBRARY + text.replace("P", "!llvm.ptr"), **options)


def outcome(program):
    result = program.check(lifetimes_only=True)
    return result.faults[0].kind if result.faults else result.verdict


# fmt: off
HAND_WRITTEN = {
    "freed once": ("safe", free("%a")),
    "never freed": ("leak", ""),
    "null is freed": ("safe", free("%null") + free("%a")),
    "a null check": ("safe", '%t = llvm.icmp "ne" %a, %null : P\n' + when("%t", free("%a"))),
    "an argument may be null": ("undecided", '%t = llvm.icmp "eq" %in, %null : P\n' + when("%t", free("%a")) + free("%a")),
    "a select with null": ("double-free", "%p = llvm.select %flag, %a, %null : i1, P\n" + free("%p") + free("%a")),
    "a select and a comparison": ("safe", NEW + '%p = llvm.select %flag, %a, %b : i1, P\n%t = llvm.icmp "eq" %p, %a : P\n%q = llvm.select %t, %b, %a : i1, P\n' + free("%p") + free("%q")),
    "a switch": ("double-free", f"llvm.switch %n : i64, ^end [7: ^seven(%a : P)]\n^seven(%p: P):\n{free('%p')}llvm.br ^end\n^end:\n" + free("%a")),
    "an inner pointer is freed": ("invalid-free", "%p = llvm.getelementptr %a[1] : (P) -> P, i64\n" + free("%p")),
    "there and back": ("safe", "%p = llvm.getelementptr %a[1] : (P) -> P, i64\n%q = llvm.getelementptr %p[-8] : (P) -> P, i8\n" + free("%q")),
    "the aligned pointer is freed": ("invalid-free", aligned(64) + free("%p")),
    "malloc's own alignment": ("safe", aligned(16) + free("%p")),
    "the stack is freed": ("invalid-free", SLOT + free("%s") + free("%a")),
    "a global is freed": ("invalid-free", "%g = llvm.mlir.addressof @kept : P\n" + free("%g") + free("%a")),
    "a bare argument is freed": ("undecided", free("%in") + free("%a")),
    "through a slot": ("safe", SLOT + "llvm.store %a, %s : P, P\n%p = llvm.load %s : P -> P\n" + free("%p")),
    "twice through a slot": ("double-free", SLOT + "llvm.store %a, %s : P, P\n%p = llvm.load %s : P -> P\n" + free("%p") + free("%a")),
    "a slot is copied": ("double-free", SLOT + '%e = llvm.mlir.constant(8 : i64) : i64\n' + NEW + 'llvm.store %a, %s : P, P\n"llvm.intr.memcpy"(%b, %s, %e) <{isVolatile = false}> : (P, P, i64) -> ()\n%p = llvm.load %b : P -> P\n' + free("%p") + free("%a") + free("%b")),
    "a slot under two names": ("double-free", SLOT + "llvm.store %null, %s : P, P\n%t = llvm.select %flag, %s, %s : i1, P\nllvm.store %a, %t : P, P\n%p = llvm.load %s : P -> P\n" + free("%p") + free("%a")),
    "a slot read as an integer": ("double-free", SLOT + "llvm.store %a, %s : P, P\n%i = llvm.load %s : P -> i64\n%p = llvm.inttoptr %i : i64 to P\n" + free("%p") + free("%a")),
    "kept in a global": ("safe", "%g = llvm.mlir.addressof @kept : P\nllvm.store %a, %g : P, P\n"),
    "kept in an argument": ("safe", "llvm.store %a, %in : P, P\n"),
    "realloc": ("safe", "%p = llvm.call @realloc(%a, %n) : (P, i64) -> P\n" + free("%p")),
    "the old pointer after realloc": ("double-free", "%p = llvm.call @realloc(%a, %c16) : (P, i64) -> P\n" + free("%a") + free("%p")),
    "an external is given freed memory": ("use-after-free", free("%a") + "llvm.call @peek(%a) : (P) -> ()\n"),
    "a copy of no bytes": ("safe", free("%a") + '"llvm.intr.memcpy"(%in, %a, %c0) <{isVolatile = false}> : (P, P, i64) -> ()\n'),
    "after stackrestore": ("use-after-free", "%top = llvm.intr.stacksave : P\n" + SLOT + "llvm.intr.stackrestore %top : P\nllvm.store %c1, %s : i64, P\n" + free("%a")),
    "a saved stack is compared": ("undecided", '%top = llvm.intr.stacksave : P\n%t = llvm.icmp "eq" %top, %null : P\n%p = llvm.select %t, %a, %null : i1, P\n' + free("%p")),
    "a thread exits between two frees": ("safe", free("%a") + '"nvvm.exit"() : () -> ()\n' + free("%a")),
    "printf reads a string": ("safe", "%g = llvm.mlir.addressof @string : P\nllvm.store %c0, %a : i64, P\n" + PRINT + free("%a")),
    "printf stores a count": ("undecided", "%g = llvm.mlir.addressof @count : P\n" + PRINT + free("%a")),
    "an external returns a pointer": ("undecided", "%p = llvm.call @give() : () -> P\n" + free("%a")),
    "an external fills a slot": ("undecided", SLOT + "llvm.call @peek(%s) : (P) -> ()\n%p = llvm.load %s : P -> P\n" + free("%a")),
    "a call through a pointer": ("undecided", "llvm.call %in(%a) : P, (P) -> ()\n" + free("%a")),
    "free by its address": ("double-free", "%g = llvm.mlir.addressof @free : P\nllvm.call %g(%a) : P, (P) -> ()\n" + free("%a")),
    "the test for a global": ("safe", '%k = llvm.mlir.constant(3735928559 : i64) : i64\n%g = llvm.inttoptr %k : i64 to P\n%p = llvm.select %flag, %a, %g : i1, P\n%i = llvm.ptrtoint %p : P to i64\n%t = llvm.icmp "eq" %i, %k : i64\n%q = llvm.select %t, %a, %p : i1, P\n' + free("%q")),
    "an address is kept in a global": ("safe", "%g = llvm.mlir.addressof @kept : P\nllvm.store %null, %g : P, P\n%i = llvm.ptrtoint %a : P to i64\nllvm.store %i, %g : i64, P\n"),
    "an op with no contract": ("undecided", '"my.use"(%a) : (P) -> ()\n' + free("%a")),
}
# fmt: on


@pytest.mark.parametrize("name", HAND_WRITTEN)
def test_hand_written(name):
    expected, body = HAND_WRITTEN[name]
    assert outcome(function(body)) == expected


@pytest.mark.parametrize(
    ("body", "result", "expected"),
    [
        ("", "%a", "safe"),
        (free("%a"), "%null", "safe"),
        (free("%a"), "%a", "use-after-free"),
        (free("%a"), "%in", "undecided"),
        (free("%a") + "%g = llvm.mlir.addressof @word : P\n", "%g", "undecided"),
    ],
)
def test_a_bare_pointer_is_returned(body, result, expected):
    assert outcome(function(body, result)) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [("frees_aligned_pointer", "invalid-free"), ("llvm_double_free", "double-free"), ("ptr_to_blas", "safe")],
)
def test_known_cases(name, expected):
    assert outcome(memlab.load(CASES / "llvm" / f"{name}.mlir")) == expected


@pytest.mark.parametrize(
    ("end", "expected"),
    [
        ("llvm.call @release(%p) : (P) -> ()\n", "safe"),
        ("", "leak"),
        (free("%p"), "invalid-free"),
        ('llvm.call @release(%p) : (P) -> ()\n"my.use"(%p) : (P) -> ()\n', "use-after-free"),
    ],
)
def test_contracts_speak_of_pointers(end, expected):
    contracts = Contracts.from_toml("""version = 1
    [ops]
    "my.use" = {}
    [functions]
    give = { fresh = 0, allocator = "pool" }
    release = { frees = 0, allocator = "pool" }""")
    body = "%p = llvm.call @give() : () -> P\nllvm.store %c1, %p : i64, P\n" + end + free("%a")
    assert outcome(function(body, contracts=contracts)) == expected


def test_printf_prints_strings_and_numbers():
    body = """%f = llvm.mlir.addressof @format : P
    %w = llvm.mlir.addressof @word : P
    %x = llvm.mlir.constant(2.5 : f64) : f64
    %m = llvm.mlir.constant(-1 : i32) : i32
    %z = llvm.call @calloc(%c1, %c16) : (i64, i64) -> P
    %v = llvm.load %z : P -> i64
    %r = llvm.call @printf(%f, %w, %x, %v, %m) vararg(!llvm.func<i32 (ptr, ...)>) : (P, P, f64, i64, i32) -> i32
    """
    run = function(body + free("%a") + free("%z")).run("f", False, 0, None)
    assert (run.verdict, run.output) == ("safe", "sum  2.50 0 ffffffff%\n")
    unset = function(body.replace("load %z", "load %a") + free("%a") + free("%z")).run("f", False, 0, None)
    assert [fault.kind for fault in unset.faults] == ["uninitialized-read"]


@pytest.mark.parametrize(("arguments", "expected"), [("%a, %w", "undecided"), ("%w, %a", "use-after-free")])
def test_printing_the_address_of_freed_memory_is_no_fault(arguments, expected):
    body = f"""%f = llvm.mlir.addressof @address_and_text : P
    %w = llvm.mlir.addressof @word : P
    %r = llvm.call @printf(%f, {arguments}) vararg(!llvm.func<i32 (ptr, ...)>) : (P, P, P) -> i32
    """
    assert outcome(function(free("%a") + body)) == expected


def table(name, *contents):
    steps = [f"{name} = llvm.call @calloc(%c1, %c16) : (i64, i64) -> P\n"]
    for i, pointer in enumerate(contents):
        steps.append(f"{name}{i} = llvm.getelementptr {name}[{i}] : (P) -> P, P\n")
        steps.append(f"llvm.store {pointer}, {name}{i} : P, P\n")
    return "".join(steps)


def tables_meet(before, first, second, names=("%s", "%t"), at_the_join=""):
    """Each branch passes on a table, whose two pointers are then freed."""
    return f"""{NEW}{before}llvm.cond_br %flag, ^first, ^second
    ^first:\n{first}llvm.br ^join({names[0]} : P)
    ^second:\n{second}llvm.br ^join({names[1]} : P)
    ^join(%table: P):\n{at_the_join}%next = llvm.getelementptr %table[1] : (P) -> P, P
    %p = llvm.load %table : P -> P
    %q = llvm.load %next : P -> P
    {free("%p")}{free("%q")}{free("%table")}"""


GOOD, SWAPPED = table("%s", "%a", "%b"), table("%t", "%b", "%a")
OVERWRITE = "llvm.store %b, %s : P, P\n"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (tables_meet("", GOOD, SWAPPED), "safe"),
        (tables_meet(GOOD, "", "", ("%s", "%s")), "safe"),
        (tables_meet("", GOOD, table("%t", "%b", "%b")), "double-free"),
        (tables_meet("", table("%s", "%a", "%a"), SWAPPED), "double-free"),
        (tables_meet("", GOOD, table("%t", "%b")), "leak"),
        (tables_meet("", table("%s", "%a"), SWAPPED), "leak"),
        (tables_meet(GOOD, "", OVERWRITE, ("%s", "%s")), "double-free"),
        (tables_meet(GOOD, "", "", ("%s", "%s"), OVERWRITE), "double-free"),
        (tables_meet(GOOD, "", SWAPPED + free("%s"), at_the_join=when("%flag", OVERWRITE)), "double-free"),
    ],
    ids=range(9),
)
def test_a_table_is_passed_to_a_block(body, expected):
    result = function(body).check(lifetimes_only=True)
    assert expected in {result.verdict, *(fault.kind for fault in result.faults)}


def test_a_python_function_is_not_given_a_pointer():
    program = function("llvm.call @peek(%a) : (P) -> ()\n" + free("%a"))
    assert "cannot take" in program.run("f", False, 0, None, externals={"peek": print}).reason


def test_atomics_run_as_loads_and_stores():
    body = """llvm.store %c1, %a : i64, P
    %old = llvm.atomicrmw add %a, %c16 monotonic : P, i64
    %pair = llvm.cmpxchg %a, %old, %c0 acq_rel monotonic : P, i64
    %seen = llvm.extractvalue %pair[0] : !llvm.struct<(i64, i1)>
    vector.print %seen : i64
    """
    assert function(body + free("%a")).run("f", False, 0, None).output == "17\n"


def test_a_value_is_found_by_any_of_its_names():
    program = memlab.load(CASES / "llvm" / "llvm_double_free.mlir")
    assert program.value("14") is program.value("12") is program.value("5")
    last_free = program.check().faults[0].op
    assert str(program.check().ownership.of(program.value("14"), last_free)) == "freed"
    assert "llvm.insertvalue" in str(program.followed)


def test_a_resource_type_survives_pickling():
    pointer = Type("!llvm.ptr")
    assert pickle.loads(pickle.dumps(pointer.as_resource)) is pointer.as_resource is not pointer


def test_ir_without_llvm_ops_is_not_copied():
    program = memlab.sample("refine_in_loop")
    assert program.followed is program


def lower(text, flags=lowered.LOWERINGS["malloc"]):
    require("mlir-opt-22")
    done = OptTool("mlir-opt-22").run(flags, text)
    assert done.ok, done.errors
    return memlab.load(done.output, opt_tool="mlir-opt-22")


EVERY_CASE = sorted([*CASES.glob("faulty/*.mlir"), *CASES.glob("safe/*.mlir")])


@pytest.mark.parametrize(
    ("path", "lowering"),
    list(zip(EVERY_CASE, itertools.cycle(lowered.LOWERINGS))),
    ids=lambda x: str(x)[-40:],
)
def test_a_case_keeps_its_verdict(path, lowering):
    after = lower(path.read_text(), lowered.LOWERINGS[lowering])
    assert lowered.on_lifetimes(after) == lowered.on_lifetimes(memlab.load(path))


@pytest.mark.parametrize("lowering", ["memrefs-only", "functions-only"])
def test_the_dealloc_helper_is_followed_when_half_lowered(lowering):
    text = (CASES / "safe" / "dealloc_retain_missing.mlir").read_text()
    assert outcome(lower(text, lowered.LOWERINGS[lowering])) == "safe"


def test_mutants_keep_their_verdicts_and_run_as_compiled():
    require("mlir-opt-22", "mlir-translate-22", "clang-22", "llvm-config-22")
    swept = mutations.sweep(itertools.islice(mutations.mutants(2, wide=False), 3))
    for (mutant, _, outcomes), lowering in zip(swept, lowered.LOWERINGS):
        program = lowered.lowered(mutant.text, lowering)
        assert lowered.judge_verdict(mutant, program, outcomes) == lowered.KEPT
        assert {lowered.judge_run(program, *pair) for pair in outcomes.items()} == {"run agrees"}


def test_vectors_run_as_before_lowering():
    path = CASES / "ops" / "vectors.mlir"
    before, after = memlab.load(path).run(), lower(path.read_text()).run()
    assert after.verdict == before.verdict == "safe"
    assert re.sub(r"0x\w+", "", after.output) == re.sub(r"0x\w+", "", before.output)


T = "memref<4xf32>"
MAKES = f"""
func.func private @make({T}) -> {T} attributes {{ATTRIBUTES}}
func.func @f(%in: {T}) -> {T} attributes {{ATTRIBUTES}} {{
  %a = func.call @make(%in) : ({T}) -> {T}
  %b = memref.alloc() {{alignment = 64}} : {T}
  memref.copy %a, %b : {T} to {T}
  END
  return %b : {T}
}}"""


@pytest.mark.parametrize("attributes", ["", "llvm.emit_c_interface"])
@pytest.mark.parametrize(("freed", "expected"), [("%a", "safe"), ("%in", "undecided"), ("", "leak")])
def test_the_abi_holds_for_descriptors(attributes, freed, expected):
    text = MAKES.replace("ATTRIBUTES", attributes).replace("END", freed and f"memref.dealloc {freed} : {T}")
    assert outcome(lower(text)) == expected


@pytest.mark.parametrize(("folder", "expected"), [("safe", "safe"), ("faulty", "use-after-free")])
def test_the_bare_pointer_convention(folder, expected):
    text = f"""func.func private @use(%m: {T}) {{
      %c0 = arith.constant 0 : index
      %x = memref.load %m[%c0] : {T}
      return
    }}
    func.func @main() {{
      %a = memref.alloc() : {T}
      {"memref.dealloc %a : " + T if folder == "faulty" else ""}
      func.call @use(%a) : ({T}) -> ()
      {"memref.dealloc %a : " + T if folder == "safe" else ""}
      return
    }}"""
    flags = ["--convert-func-to-llvm=use-bare-ptr-memref-call-conv", *native.LOWERING[-3:]]
    assert outcome(lower(text, flags)) == expected


LONG_LOOPS = """func.func @main() {
  %x = arith.constant 1.0 : f32
  %a = memref.alloc() : memref<3000x3000xf32>
  linalg.fill ins(%x : f32) outs(%a : memref<3000x3000xf32>)
  memref.dealloc %a : memref<3000x3000xf32>
  memref.dealloc %a : memref<3000x3000xf32>
  return
}"""


def test_a_fault_behind_long_loops_is_replayed():
    program = lower(LONG_LOOPS)
    assert outcome(program) == "double-free"
    assert program.run(lifetimes_only=True).steps < 30_000


def test_buffers_keep_their_names_in_a_trace():
    require("mlir-opt-22")
    trace = memlab.load(LONG_LOOPS, opt_tool="mlir-opt-22").apply(*native.LOWERING[3:], upstream=True)
    fault = trace.result.check().faults[0]
    assert (fault.message, fault.line, fault.allocation_op.line) == ("%a is freed a second time", 6, 3)
    assert fault.value.id == trace[0].program.value("a").id


def test_reduce_takes_a_lowered_file():
    program = memlab.load(CASES / "llvm" / "llvm_double_free.mlir")
    smaller = memlab.reduce(program).program
    assert outcome(smaller) == outcome(program) == "double-free"
    assert len(smaller.module.walk()) < len(program.module.walk()) / 2


def test_ownership_is_known_without_a_check(monkeypatch):
    monkeypatch.delattr(memlab.Program, "check")
    program = function(free("%a"))
    *_, the_free, end = program.function("f").blocks[0].ops
    assert [str(program.ownership.of(program.value("a"), op)) for op in (the_free, end)] == ["owned", "freed"]
