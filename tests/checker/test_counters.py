"""Ownership that rests on counters, flags, float tests and tables. Each safe program has faulty twins."""

import re
from itertools import cycle

import pytest
from short_programs import T, load, outcome
from support import CASES, cases

import memlab
from harness import generator
from memlab.course import Exercise

CONSTANTS = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (3, 4, 98, 99, 100))
GLOBALS = """
memref.global "private" @flag : memref<i32> = dense<0>
memref.global "private" @never_set : memref<2xi8> = dense<[0, 7]>
memref.global @public : memref<i32> = dense<0>
func.func private @elsewhere()
"""
LOOPS = {
    "scf": "%r = scf.for %i = {lo} to {hi} step %c{step} iter_args(%old = {first}) -> T {{ {body}\nscf.yield {next} : T }}",
    "affine": "%r = affine.for %i = {lo} to {hi} step {step} iter_args(%old = {first}) -> T {{ {body}\naffine.yield {next} : T }}",
    "while": "%r, %end = scf.while (%u = {first}, %j = {lo}) : (T, index) -> (T, index) {{ %go = slt(%j, {hi})\nscf.condition(%go) %u, %j : T, index }} do {{\n"
    "^bb0(%old: T, %i: index):\n{body}\n%on = addi(%i, %c{step})\nscf.yield {next}, %on : T, index }}",
    "cf": "cf.br ^head({first}, {lo} : T, index)\n^head(%old: T, %i: index):\n%go = slt(%i, {hi})\ncf.cond_br %go, ^body, ^end(%old : T)\n"
    "^body:\n{body}\n%on = addi(%i, %c{step})\ncf.br ^head({next}, %on : T, index)\n^end(%r: T):",
}  # fmt: skip


def program(body):
    """`slt(%a, %b)` and `addi(%a, %b)` stand for the ops on indices, and `if %k: OP` for an scf.if."""
    body = re.sub(r"= (eq|ne|[su][lg][te])\((.*?)\)", r"= arith.cmpi \1, \2 : index", body)
    body = re.sub(r"= (addi|subi|remui|muli)\((.*?)\)", r"= arith.\1 \2 : index", body)
    body = re.sub(r"\bif (%\w+): (.*)", r"scf.if \1 { \2 }", body)
    return load(CONSTANTS + body + "\nreturn", GLOBALS + (HELPER if "@refill" in body else ""))


def lifetimes(body):
    return outcome(program(body), lifetimes_only=True)


def loop(form, body, lo="%c0", hi="%n", step=1, first="%in", next="%old"):
    return LOOPS[form].format(body=body, lo=lo, hi=hi, step=step, first=first, next=next) + "\n"


def first_trip(form, test="ne(%i, %c0)", ran="sgt(%n, %c0)", **bounds):
    body = f"%b = new\nuse %old\n%k = {test}\nif %k: free %old"
    return "free %a\n" + loop(form, body, next="%b", **bounds) + f"use %r\n%ran = {ran}\nif %ran: free %r"


def last_trip(form, test="eq(%i, %m)", idle="sle(%n, %c0)", **bounds):
    body = f"use %a\n%ahead = addi(%i, %c{bounds.get('step', 1)})\n%k = {test}\nif %k: free %a"
    return "%m = subi(%n, %c1)\n" + loop(form, body, **bounds) + f"%idle = {idle}\nif %idle: free %a"


NEVER = "ne(%c0, %c0)"
TRIPS = {
    "not the first": ("safe", first_trip, {}),
    "past the first": ("safe", first_trip, {"test": "sgt(%i, %c0)"}),
    "past the first, unsigned": ("safe", first_trip, {"test": "uge(%i, %c1)"}),
    "from two in steps of four": ("safe", first_trip, {"test": "ne(%i, %c2)", "ran": "sgt(%n, %c2)", "lo": "%c2", "step": 4}),
    "from any start": ("safe", first_trip, {"test": "sgt(%i, %n)", "ran": "slt(%n, %c100)", "lo": "%n", "hi": "%c100"}),
    "not the second": ("invalid-free leak", first_trip, {"test": "ne(%i, %c1)"}),
    "past the second": ("leak", first_trip, {"test": "sgt(%i, %c1)"}),
    "one trip counts as none": ("leak", first_trip, {"ran": "sgt(%n, %c1)"}),
    "a negative count is no zero": ("invalid-free", first_trip, {"ran": "ugt(%n, %c0)"}),
    "a negative start is above zero": ("invalid-free leak", first_trip, {"test": "ugt(%i, %n)", "ran": "slt(%n, %c3)", "lo": "%n", "hi": "%c3"}),
    "the last": ("safe", last_trip, {}),
    "the last, looking ahead": ("safe", last_trip, {"test": "sge(%ahead, %n)", "step": 3}),
    "the last of fifty": ("safe", last_trip, {"test": "eq(%i, %c98)", "idle": NEVER, "hi": "%c100", "step": 2}),
    "the last in steps of three": ("safe", last_trip, {"test": "eq(%i, %c99)", "idle": NEVER, "hi": "%c100", "step": 3}),
    "the last but one": ("use-after-free", last_trip, {"test": "eq(%i, %c98)", "idle": NEVER, "hi": "%c100"}),
    "one past the last": ("leak", last_trip, {"test": "eq(%i, %n)"}),
    "steps that skip the last": ("leak", last_trip, {"step": 2}),
    "steps that skip 99": ("leak", last_trip, {"test": "eq(%i, %c99)", "idle": NEVER, "hi": "%c100", "step": 2}),
    "no trip for a negative count": ("leak", last_trip, {"idle": "eq(%n, %c0)"}),
}  # fmt: skip


def is_as_expected(found, expected):
    return set(found.split()) <= set(expected.split())


@pytest.mark.parametrize(("name", "form"), [*zip(TRIPS, cycle(LOOPS)), *zip(TRIPS, cycle(reversed(LOOPS)))])
def test_first_and_last_trips(name, form):
    expected, write, changes = TRIPS[name]
    assert is_as_expected(lifetimes(write(form, **changes)), expected)


def flag_in_loop(type_, after="%one", test="ne"):
    return f"""free %a
    %zero = arith.constant 0 : {type_}
    %one = arith.constant 1 : {type_}
    %r, %own = scf.for %i = %c0 to %n step %c1 iter_args(%old = %in, %f = %zero) -> (T, {type_}) {{
      %b = new
      %k = arith.cmpi {test}, %f, %zero : {type_}
      if %k: free %old
      %count = arith.addi %f, %one : {type_}
      scf.yield %b, {after} : T, {type_} }}
    %k = arith.cmpi {test}, %own, %zero : {type_}
    if %k: free %r"""


def flag_in_memory(make, start="%zero", then="%one", meanwhile=""):
    return f"""free %a
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %t = {make} : memref<i32>
    {f"memref.store {start}, %t[] : memref<i32>" if start else ""}
    %r = scf.for %i = %c0 to %n step %c1 iter_args(%old = %in) -> T {{
      %b = new
      {meanwhile}
      %f = memref.load %t[] : memref<i32>
      %k = arith.cmpi ne, %f, %zero : i32
      if %k: free %old
      memref.store {then}, %t[] : memref<i32>
      scf.yield %b : T }}
    %f = memref.load %t[] : memref<i32>
    %k = arith.cmpi eq, %f, %one : i32
    if %k: free %r"""


def behind_a_pointer(body):
    body = body.replace("memref.alloca() : memref<i32>", "llvm.alloca %one x i32 : (i32) -> !llvm.ptr")
    body = body.replace("memref.load %t[] : memref<i32>", "llvm.load %t : !llvm.ptr -> i32")
    return body.replace("memref.store", "llvm.store").replace("%t[] : memref<i32>", "%t : i32, !llvm.ptr")


def float_tests(first, second, bound="%h"):
    return f"""%h = arith.constant 0.5 : f32
    %k = arith.cmpf {first}, %y, %h : f32
    cf.cond_br %k, ^early, ^late
    ^early:
    free %a
    cf.br ^late
    ^late:
    %same = arith.constant 0.5 : f32
    %l = arith.cmpf {second}, {bound}, %y : f32
    if %l: free %a"""


def sizes_in_loop(first, second):
    return f"""free %a
    %d = memref.alloc(%n) : memref<?xf32>
    scf.for %i = %c0 to %n step %c1 {{
      %b = new
      %s = memref.dim %d, %c0 : memref<?xf32>
      %k = {first}
      if %k: free %b
      %z = memref.dim %d, %c0 : memref<?xf32>
      %l = {second}
      if %l: free %b
    }}
    memref.dealloc %d : memref<?xf32>"""


PAIR, ROWS = f"memref<2x{T}>", f"memref<?x{T}>"
TWO = f"%t = memref.alloca() : {PAIR}\nmemref.store %a, %t[%c0] : {PAIR}\n"


def ping_pong(last="%n", into="%ahead"):
    return f"""{TWO}%trips = arith.maxsi %n, %c0 : index
    scf.for %i = %c0 to %n step %c1 {{
      %ahead = addi(%i, %c1)
      %from = remui(%i, %c2)
      %to = remui({into}, %c2)
      %u = memref.load %t[%from] : {PAIR}
      %b = new
      free %u
      memref.store %b, %t[%to] : {PAIR} }}
    %more = addi(%trips, %c1)
    %end = remui({last}, %c2)
    %u = memref.load %t[%end] : {PAIR}
    free %u"""


def refilled(late=""):
    return f"""{TWO}%b = new
    memref.store %b, %t[%c1] : {PAIR}
    %last = scf.for %i = %c0 to %n step %c1 iter_args(%side = %c0) -> index {{
      %u = memref.load %t[%side] : {PAIR}
      free %u
      %v = new
      %other = subi(%c1, %side)
      %k = eq(%i, %c5)
      %to = arith.select {late or "%false"}, %other, %side : index
      memref.store %v, %t[%to] : {PAIR}
      scf.yield %other : index }}
    scf.for %i = %c0 to %c2 step %c1 {{ %u = memref.load %t[%i] : {PAIR}\nfree %u }}"""


def rows(lo="%c0", hi="%n", at="%i", stored="%b"):
    return f"""%t = memref.alloc(%n) : {ROWS}
    %m = subi(%n, %c1)
    scf.for %i = %c0 to %n step %c1 {{ %b = new\nmemref.store {stored}, %t[%i] : {ROWS} }}
    scf.for %i = %c0 to %n step %c1 {{ %u = memref.load %t[%i] : {ROWS}\nuse %u }}
    scf.for %i = {lo} to {hi} step %c1 {{ %back = subi(%m, %i)\n%half = arith.divui %i, %c2 : index
      %u = memref.load %t[{at}] : {ROWS}\nfree %u }}
    memref.dealloc %t : {ROWS}
    free %a"""


def read_only(index):
    return f"""%t = memref.get_global @never_set : memref<2xi8>
    %f = memref.load %t[{index}] : memref<2xi8>
    %k = arith.trunci %f : i8 to i1
    if %k: free %a"""


NESTED = """free %a
    %r = scf.for %i = %c0 to %n step %c1 iter_args(%outer = %in) -> T {{
      %s = scf.for %j = %c0 to %c100 step %c1 iter_args(%old = %outer) -> T {{
        %b = new
        %k = ne(%i, %c0)
        %l = ne(%j, %c0)
        %later = arith.{} %k, %l : i1
        if %later: free %old
        scf.yield %b : T }}
      scf.yield %s : T }}
    %ran = sgt(%n, %c0)
    if %ran: free %r"""
RAN = """%ran = scf.for %i = %c0 to %n step %c1 iter_args(%f = %c0) -> index {{ scf.yield {} : index }}
    %k = sgt(%n, %c0)
    if %k: free %a
    %l = eq(%ran, %c0)
    if %l: free %a"""
LAST_BY_SIZE = """%d = memref.alloca(%n) : memref<?xf32>
    scf.for %i = %c0 to %n step %c1 {{
      use %a
      %s = memref.dim %d, %c0 : memref<?xf32>
      %ahead = addi(%i, {})
      %k = eq(%ahead, %s)
      if %k: free %a
    }}
    %idle = sle(%n, %c0)
    if %idle: free %a"""
COUNT_DOWN = """%r = scf.for %i = %c0 to %n step %c1 iter_args(%left = %n) -> index {{
      use %a
      %k = eq(%left, {})
      if %k: free %a
      %less = subi(%left, %c1)
      scf.yield %less : index }}
    %idle = eq(%r, %n)
    if %idle: free %a"""
REFILL = f"""{TWO}scf.for %i = %c0 to %n step %c1 {{{{ func.call @refill(%t, {{}}) : ({PAIR}, index) -> () }}}}
    %u = memref.load %t[%c0] : {PAIR}
    free %u"""
HELPER = f"""func.func private @refill(%t: {PAIR}, %to: index) {{
    %c0 = arith.constant 0 : index
    %u = memref.load %t[%c0] : {PAIR}
    free %u
    %b = new
    memref.store %b, %t[%to] : {PAIR}
    return }}"""
SLOT, GLOBAL = "memref.alloca()", "memref.get_global @flag"
RESET = "%v = memref.reinterpret_cast %t to offset: [0], sizes: [], strides: [] : memref<i32> to memref<i32>\nmemref.store %zero, %v[] : memref<i32>"
PROGRAMS = {
    "a flag of eight bits": ("safe", flag_in_loop("i8")),
    "a flag of type index": ("safe", flag_in_loop("index", test="sgt")),
    "a flag that is never set": ("leak", flag_in_loop("i64", after="%f")),
    "a count as a flag": ("safe", flag_in_loop("index", after="%count")),
    "a count that wraps to zero": ("leak", flag_in_loop("i8", after="%count")),
    "a count that turns negative": ("leak", flag_in_loop("i8", after="%count", test="sgt")),
    "a flag on the stack": ("safe", flag_in_memory(SLOT)),
    "a flag on the stack that starts set": ("invalid-free", flag_in_memory(SLOT, start="%one")),
    "a flag that a view resets": ("leak", flag_in_memory(SLOT, meanwhile=RESET)),
    "a flag in a global": ("safe", flag_in_memory(GLOBAL, meanwhile="func.call @elsewhere() : () -> ()")),
    "a flag in a global that stays clear": ("leak", flag_in_memory(GLOBAL, then="%zero")),
    "a flag in a global that a view resets": ("leak", flag_in_memory(GLOBAL, meanwhile=RESET)),
    "a flag that an earlier call may have set": ("undecided", flag_in_memory(GLOBAL, start="")),
    "a flag in a public global": ("undecided", flag_in_memory("memref.get_global @public")),
    "a global that nothing writes": ("safe", read_only("%c1")),
    "its other element": ("leak", read_only("%c0")),
    "a float test and its opposite": ("safe", float_tests("ogt", "uge")),
    "a float test on an equal constant": ("safe", float_tests("ult", "ole", "%same")),
    "float tests that miss a NaN": ("leak", float_tests("ogt", "oge")),
    "float tests that overlap": ("double-free", float_tests("oge", "uge")),
    "float tests on two constants": ("double-free", float_tests("ogt", "uge", "%x")),
    "a size compared twice": ("safe", sizes_in_loop("slt(%s, %c4)", "ugt(%z, %c3)")),
    "a size compared with the counter": ("safe", sizes_in_loop("slt(%s, %i)", "sle(%i, %z)")),
    "a size that both tests miss": ("leak", sizes_in_loop("slt(%s, %c4)", "sgt(%z, %c4)")),
    "two buffers in turn": ("safe", ping_pong("%trips")),
    "the wrong one at the end": ("double-free invalid-free leak", ping_pong("%more")),
    "two buffers replaced in turn": ("safe", refilled()),
    "the wrong one replaced once": ("double-free leak", refilled("%k")),
    "rows": ("safe", rows()),
    "every second row": ("safe", rows().replace("step %c1", "step %c2")),
    "rows in a loop": ("safe", "scf.for %trip = %c0 to %n step %c1 { " + rows().replace("free %a", "}\nfree %a")),
    "rows but the last in a loop": ("leak", "scf.for %trip = %c0 to %n step %c1 { " + rows(hi="%m").replace("free %a", "}\nfree %a")),
    "a flag that each call resets": ("safe", flag_in_memory(GLOBAL, start="") + "\nmemref.store %zero, %t[] : memref<i32>"),
    "a size taken again on each trip": ("safe", LAST_BY_SIZE.format("%c1")),
    "the last but one by size": ("leak use-after-free", LAST_BY_SIZE.format("%c2")),
    "a count down": ("safe", COUNT_DOWN.format("%c1")),
    "a count down that stops short": ("leak", COUNT_DOWN.format("%c0")),
    "any step": ("safe", first_trip("scf", hi="%c100", ran="eq(%c0, %c0)").replace("step %c1", "step %n")),
    "a slot that a callee refills": ("safe", REFILL.format("%c0")),
    "a slot that a callee leaves": ("double-free leak", REFILL.format("%c1")),
    "a flag behind a pointer": ("safe", behind_a_pointer(flag_in_memory(SLOT))),
    "a flag behind a pointer that stays clear": ("leak", behind_a_pointer(flag_in_memory(SLOT, then="%zero"))),
    "rows freed backwards": ("safe", rows(at="%back")),
    "rows but the first": ("leak", rows(lo="%c1")),
    "rows but the last": ("leak", rows(hi="%m")),
    "a row that was never stored": ("invalid-free", rows().replace("%c0 to %n", "%c1 to %n", 2)),
    "rows freed twice": ("double-free leak", rows(at="%half")),
    "rows that are one buffer": ("double-free leak", rows(stored="%a")),
    "the first trip of a nest": ("safe", NESTED.format("ori")),
    "the first trips of a nest": ("leak", NESTED.format("andi")),
    "whether a loop ran": ("safe", RAN.format("%c1")),
    "whether a loop ran twice": ("double-free", RAN.format("%i")),
}  # fmt: skip


@pytest.mark.parametrize("name", PROGRAMS)
def test_flags_sizes_floats_and_tables(name):
    expected, body = PROGRAMS[name]
    assert is_as_expected(lifetimes(body), expected)


@pytest.mark.parametrize("path", cases("counters"))
def test_cases_are_safe_with_no_assumption_about_counters(path):
    result = memlab.load(path).check()
    assert result.verdict == "safe"
    assert not any("loop" in text for text in result.assumptions)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (PROGRAMS["any step"][1], "does not overflow"),
        (first_trip("cf", step=2), "2**40 trips"),
        (PROGRAMS["a flag in a global"][1], "calls back"),
    ],
)
def test_what_a_proof_assumes_is_listed(body, words):
    assert any(words in text for text in program(body).check(lifetimes_only=True).assumptions)


COPIED = "%s = memref.alloca() : memref<i32>\nmemref.copy %t, %s : memref<i32> to memref<i32>"
SQUARED = "%z = arith.mulf %y, %y : f32\n%k = arith.cmpf olt, %z, %x : f32\n%w = arith.mulf %y, %y : f32\n%l = arith.cmpf uge, %w, %x : f32\nif %k: free %a\nif %l: free %a"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (PROGRAMS["a flag in a public global"][1], "make @public private"),
        (PROGRAMS["a flag that an earlier call may have set"][1], "set @flag before it is read"),
        (flag_in_memory(SLOT, meanwhile=COPIED), "use %t only in loads and stores"),
        (SQUARED, "make the test once"),
    ],
)
def test_the_remedy_fits_the_cause(body, words):
    questions = program(body).check(lifetimes_only=True).questions
    assert questions and all(words in question.remedy for question in questions)


def test_too_little_work_is_named():
    result = program(rows()).check(lifetimes_only=True, max_work=20_000)
    assert result.questions and all("max_work" in question.remedy for question in result.questions)


def test_a_generated_program_is_safe():
    text = generator.program(1, size=3, main=None, own_frees=True, counters=True)
    assert memlab.load(text).check(lifetimes_only=True).verdict == "safe"


def test_the_exercise_on_loops_accepts_a_test_of_the_counter():
    answer = (CASES / "counters" / "free_unless_first_trip.mlir").read_text()
    question = re.sub(r" *%\w+ = arith.cmpi.*\n.*\n.*\n.*}\n", "", answer)
    assert "dealloc" not in question
    assert Exercise.frees(memlab.load(question), "double").mark(answer).verdict == "correct"


def test_an_index_that_switches_between_two_buffers_stays_in_bounds():
    assert program(refilled()).check().verdict == "safe"
    assert program(refilled().replace("subi(%c1, %side)", "addi(%c1, %side)")).check().bounds != "proved"
