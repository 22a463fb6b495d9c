"""A run whose hot loops become Python must be, in all that it records, the run that closures alone make."""

import math
import re
from contextlib import ExitStack
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import require, run_natively

import memlab
from harness import random_loops, scalar_loops
from memlab.interpreter.core import heap, machine, nontermination
from memlab.interpreter.generated import hot_loops, source
from memlab.interpreter.numeric.arithmetic import FUNCTIONS
from memlab.interpreter.ops import loops, vector_access

# With these, a few thousand steps meet all that a long run does.
SMALL = [
    *((module, "PATIENCE", 150) for module in (machine, loops)),
    *((module, "WATCH_EVERY", 101) for module in (machine, loops, nontermination)),
    (machine, "_LAST_STEPS", 500),
    (heap, "_DETAILED_EVENTS", 120),
    (loops, "_GENERATED_TRIPS", 16),
    (hot_loops, "_STEPS_TO_JUDGE", math.inf),
]


def history(program, hot_trips, *arguments, **options):
    with ExitStack() as stack:
        for setting in [*SMALL, (machine, "HOT_TRIPS", hot_trips)]:
            stack.enter_context(patch.object(*setting))
        run = program.run(*arguments, **options)
    return {
        "end": (run.verdict, run.reason, run.op, run.steps, run.output, repr(run.results), run.assumptions),
        "faults": [(str(f), f.step, f.count, f.path, f.chain, f.witness.to_json()) for f in run.faults],
        "events": [event._replace(allocation=event.allocation.number) for event in run.events],
        "buffers": [(b.op, b.born, b.last_use, b.ended, b.free_op, b.last_name) for b in run.buffers],
        "peaks": (run.peak_bytes, run.peak_step, run.peak_stack_bytes),
    }


def compare(program, *arguments, **options):
    """Gives the run's history, and the texts of the functions that were generated for it."""
    with patch.object(source, "_compiled", wraps=source._compiled) as compiled:
        generated = history(program, 2, *arguments, **options)
    assert generated == history(program, math.inf, *arguments, **options)
    return generated, [call.args[0] for call in compiled.call_args_list]


def lowered(text, level):
    require(*["mlir-opt-22"] * (level != "scf"))
    return memlab.load(scalar_loops.lowered(text, level))


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from(list(scalar_loops.LEVELS)), st.integers(300, 4000))
def test_random_nests_with_hazards(seed, level, steps):
    program = lowered(random_loops.program(seed, hazards=True), level)
    compare(program, max_steps=4000, keep_going=seed % 2 == 0)
    compare(program, max_steps=steps, lifetimes_only=seed % 3 == 0, check_bounds=seed % 5 != 0)


@pytest.mark.parametrize("seed", range(2))
def test_random_nests_print_what_compiled_code_does(seed):
    text = random_loops.program(seed)
    run, texts = compare(memlab.load(text))
    assert texts and run["end"][0] == "safe"
    assert run["end"][4] == run_natively(text).stdout


@pytest.mark.parametrize("level", ["scf", "llvm"])
def test_kernels(level):
    for kernel in scalar_loops.KERNELS:
        text = scalar_loops.program(kernel, 1000).replace(
            "%rounds = arith.constant 1", "%rounds = arith.constant 2"
        )
        run, texts = compare(lowered(text, level), max_steps=12_000)
        assert texts and not run["faults"]


LATE = """
func.func private @unknown() -> i32
func.func @main() -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %late = arith.constant 90 : index
  %end = arith.constant 100 : index
  %one = arith.constant 1 : i32
  %a = memref.alloc() : memref<1xi32>
  %unset = memref.alloca() : memref<1xi32>
  memref.store %one, %a[%c0] : memref<1xi32>
  %total = scf.for %i = %c0 to %end step %c1 iter_args(%sum = %one) -> i32 {
    %is_late = arith.cmpi eq, %i, %late : index
    %flag = arith.extui %is_late : i1 to i32
    %index = arith.index_cast %flag : i32 to index
    HAZARD
    %is_odd = arith.trunci %x : i32 to i1
    %next = scf.if %is_odd -> i32 {
      %square = arith.muli %sum, %sum : i32
      %more = arith.addi %square, %x : i32
      scf.yield %more : i32
    } else {
      scf.yield %sum : i32
    }
    scf.yield %next : i32
  }
  memref.dealloc %a : memref<1xi32>
  return %total : i32
}
"""
LOAD = "%x = memref.load %a[%c0] : memref<1xi32>"
HAZARDS = {
    "out-of-bounds": "%x = memref.load %a[%index] : memref<1xi32>",
    "out-of-bounds: ": """%view = memref.subview %a[%index][1][1] : memref<1xi32> to VIEW
        %x = memref.load %view[%c0] : VIEW""".replace("VIEW", "memref<1xi32, strided<[1], offset: ?>>"),
    "use-after-free": f"scf.if %is_late {{ memref.dealloc %a : memref<1xi32> }}\n{LOAD}",
    "uninitialized-read": """%b = arith.select %is_late, %unset, %a : memref<1xi32>
        %x = memref.load %b[%c0] : memref<1xi32>""",
    "divides by zero": "%by = arith.xori %flag, %one : i32\n%x = arith.divsi %one, %by : i32",
    "has no body": """%x = scf.if %is_late -> i32 { %y = func.call @unknown() : () -> i32
        scf.yield %y : i32 } else { scf.yield %one : i32 }""",
    "budget of 900 steps": LOAD,
}


@pytest.mark.parametrize("level", ["scf", "llvm"])
@pytest.mark.parametrize("outcome", HAZARDS)
def test_what_goes_wrong_in_a_late_trip(outcome, level):
    program = lowered(LATE.replace("HAZARD", HAZARDS[outcome]), level)
    run, texts = compare(program, max_steps=900 if "budget" in outcome else 5000)
    assert texts and run["end"][3] > 800
    assert outcome in (run["faults"][0][0] if run["faults"] else run["end"][1])


def test_a_hot_loop_in_a_task_leaves_its_uses_pending():
    loop = LATE[LATE.index("  %total = scf.for") : LATE.index("  memref.dealloc %a")]
    text = LATE.replace(
        loop, f"{loop}%token = async.execute {{ {loop.replace('%total', '%again')} async.yield }}"
    )
    text = text.replace("  return %total", "async.await %token : !async.token\nreturn %total")
    require("mlir-opt-22")
    run, texts = compare(memlab.load(text.replace("HAZARD", LOAD), opt_tool="mlir-opt-22"))
    assert len(texts) == 2 and "use-after-free" in run["faults"][0][0]


WAITS_IN_A_LATE_TRIP = """
func.func private @wait() {
  omp.taskwait
  return
}
func.func private @wait_if(%is_due: i1) {
  scf.if %is_due { func.call @wait() : () -> () }
  return
}
func.func @main() {
  %late = arith.constant 90 : index
  %a = memref.alloc() : memref<index>
  omp.task {
    memref.store %late, %a[] : memref<index>
    omp.terminator
  }
  affine.for %i = 0 to 100 {
    %is_late = arith.cmpi eq, %i, %late : index
    func.call @wait_if(%is_late) : (i1) -> ()
  }
  memref.dealloc %a : memref<index>
  return
}
"""


def test_a_call_within_a_hot_loop_waits_for_the_tasks_of_its_caller():
    require("mlir-opt-22")
    run, _ = compare(memlab.load(WAITS_IN_A_LATE_TRIP, opt_tool="mlir-opt-22"))
    assert run["end"][0] == "safe"


LEAVES_FOR_THE_OUTER_HEADER = """
func.func @main() -> i32 {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %end = arith.constant 200 : i32
  cf.br ^outer(%one : i32)
^outer(%total: i32):
  %is_first = arith.cmpi eq, %total, %one : i32
  cf.cond_br %is_first, ^inner(%zero : i32), ^done
^inner(%i: i32):
  %next = arith.addi %i, %total : i32
  %goes_on = arith.cmpi slt, %next, %end : i32
  cf.cond_br %goes_on, ^inner(%next : i32), ^outer(%next : i32)
^done:
  return %total : i32
}
"""


def test_an_inner_loop_reads_the_argument_that_its_way_out_assigns():
    run, texts = compare(memlab.load(LEAVES_FOR_THE_OUTER_HEADER))
    assert texts and run["end"][5] == "[200]"


def every_op(type_, values, forms):
    """Prints each form for every pair of values. A form gives its type after `=>` if that is another."""
    table = f"memref<{len(values)}x{type_}>"
    lines = []
    for number, form in enumerate(forms):
        op, _, result = form.partition(" => ")
        typed = op if " to " in op else f"{op} : {type_}"
        lines += [f"%r{number} = {typed}", f"vector.print %r{number} : {result or type_}"]
    return f"""memref.global @values : {table} = dense<[{", ".join(values)}]>
    func.func @main() {{
      %values = memref.get_global @values : {table}
      affine.for %i = 0 to {len(values)} {{ affine.for %j = 0 to {len(values)} {{
        %a = affine.load %values[%i] : {table}
        %b = affine.load %values[%j] : {table}
        {chr(10).join(lines)}
      }} }}
      return
    }}"""


@pytest.mark.parametrize("bits", [8, 64])
def test_arithmetic_on_integers(bits):
    top, type_ = 1 << bits - 1, f"i{bits}"
    names = [
        name for name in FUNCTIONS if re.fullmatch(r"arith\.(?!ext|trunc|fp|index)\w+i|math.ipowi", name)
    ]
    forms = [f"{name} %a, %b" for name in names]
    forms += [f"math.{name} %a" for name in ("absi", "ctpop", "ctlz", "cttz")]
    forms += [f"arith.{name} %a : {type_} to f32 => f32" for name in ("sitofp", "uitofp")]
    values = map(str, (1, 2, -1, 3, -7, top - 1, -top, 1 - top))
    run, texts = compare(memlab.load(every_op(type_, list(values), forms)))
    assert len(names) >= 20 and texts and run["end"][0] == "safe"


@pytest.mark.parametrize(
    ("type_", "nan"), [("f16", "0x7E00"), ("f32", "0x7FC00000"), ("f64", "0x7FF8" + "0" * 12)]
)
def test_arithmetic_on_floats(type_, nan):
    binary = "addf mulf divf remf maximumf minimumf maxnumf minnumf"
    forms = [f"arith.{name} %a, %b" for name in binary.split()] + ["math.powf %a, %b", "math.fma %a, %b, %a"]
    forms += [f"math.{name} %a" for name in ("absf", "sqrt", "rsqrt", "exp", "log", "round", "roundeven")]
    forms += [f"arith.fptosi %a : {type_} to i8 => i8", "math.isnan %a => i1"]
    forms += [f"arith.bitcast %a : {type_} to i{type_[1:]} => i{type_[1:]}"]
    values = ["1.0", "0.1", "0.0", "-0.0", "-2.5", "60000.0", nan]
    run, texts = compare(memlab.load(every_op(type_, values, forms)))
    assert texts and run["end"][0] == "safe"


MOVES_LANES = """
func.func @main(%from: index, %to: index, %stride: index, %frees: i1) {
  %c0 = arith.constant 0 : index
  %pad = arith.constant -1 : i16
  %lanes = arith.constant dense<[1, 2, 3, 4]> : vector<4xi16>
  %whole = memref.alloc() : memref<12xi16>
  vector.store %lanes, %whole[%c0] : memref<12xi16>, vector<4xi16>
  vector.store %lanes, %whole[%to] : memref<12xi16>, vector<4xi16>
  %view = memref.subview %whole[1][6][%stride] : memref<12xi16> to VIEW
  scf.if %frees { memref.dealloc %whole : memref<12xi16> }
  %read = vector.transfer_read %view[%from], %pad : VIEW, vector<4xi16>
  vector.transfer_write %read, %view[%to] : vector<4xi16>, VIEW
  %loaded = vector.load %whole[%from] : memref<12xi16>, vector<4xi16>
  vector.print %read : vector<4xi16>
  vector.print %loaded : vector<4xi16>
  return
}
""".replace("VIEW", "memref<6xi16, strided<[?], offset: 1>>")


@settings(max_examples=60)
@given(st.integers(-1, 9), st.integers(-1, 9), st.integers(1, 2), st.booleans(), st.booleans())
def test_lanes_that_move_as_a_slice_do_as_those_that_move_singly(source, target, stride, frees, keep_going):
    program, arguments = memlab.load(MOVES_LANES), ("main", source, target, stride, frees)
    sliced = history(program, math.inf, *arguments, keep_going=keep_going)
    with patch.object(vector_access, "_with_shortcut", lambda machine, op, stored, general, *_: general):
        assert sliced == history(program, math.inf, *arguments, keep_going=keep_going)


def test_no_text_of_the_program_reaches_the_code():
    hazard = f'{LOAD}\n%fine = arith.cmpi ne, %i, %end : index\ncf.assert %fine, "telltale"'
    text = LATE.replace("HAZARD", hazard).replace("%sum", "%telltale").replace("@main", "@telltale")
    _, texts = compare(memlab.load(text), "telltale")
    assert texts and not any("telltale" in code or '"' in code or "'" in code for code in texts)


def test_hot_loops_count_less_unless_the_steps_are_given():
    program = memlab.load(scalar_loops.program("odd count", 30_000))
    assert program.run(max_work=100_000).steps > 200_000
    assert program.run(max_steps=100_000).reason == "it used up the budget of 100,000 steps"
    assert program.run(max_work=100_000, record=True).reason == "it used up the budget of 100,000 steps"
    assert re.fullmatch(r"it used up the budget of 1\d\d,\d+ steps", program.run(max_work=35_000).reason)
