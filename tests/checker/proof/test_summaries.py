"""A summary must raise just the alarms that inlining or unrolling raises."""

from collections import Counter

from hypothesis import example, given, settings
from hypothesis import strategies as st

import memlab
from memlab.checker.domain.alarms import unpack
from memlab.checker.proof.entries import run_entry
from memlab.checker.proof.summaries import Summaries
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.checker.symbolic.decision_diagrams import Diagrams

T = "memref<4xf32>"
STATE = f"{T}, {T}, i1"
# More iterations than it takes two buffers and a flag to come back to an earlier state.
MOST_TRIPS = 8

picks = st.integers(0, 11)
actions = st.sampled_from(["new", "select", "negate", "use", "free", "replace"])
# The statements, each with a flag and two buffers, and then the two buffers and the flag to return.
steps = st.tuples(st.lists(st.tuples(actions, picks, picks, picks), max_size=4), picks, picks, picks)


def step_function(statements, first, second, last_flag):
    buffers, flags, lines = ["%a", "%b"], ["%f", "%p"], ["%true = arith.constant true"]
    for number, (action, flag, x, y) in enumerate(statements):
        name, f = f"%v{number}", flags[flag % len(flags)]
        x, y = buffers[x % len(buffers)], buffers[y % len(buffers)]
        lines.append({
            "new": f"{name} = memref.alloc() : {T}",
            "select": f"{name} = arith.select {f}, {x}, {y} : {T}",
            "negate": f"{name} = arith.xori {f}, %true : i1",
            "use": f"scf.if {f} {{ memref.copy {x}, {x} : {T} to {T} }}",
            "free": f"scf.if {f} {{ memref.dealloc {x} : {T} }}",
            "replace": f"memref.dealloc {x} : {T}\n{name} = memref.alloc() : {T}",
        }[action])  # fmt: skip
        if action == "negate":
            flags.append(name)
        elif action in ("new", "select", "replace"):
            buffers.append(name)
    results = (
        f"{buffers[first % len(buffers)]}, {buffers[second % len(buffers)]}, {flags[last_flag % len(flags)]}"
    )
    body = "\n".join(lines)
    return f"func.func private @step(%a: {T}, %b: {T}, %f: i1, %p: i1) -> ({STATE}) {{\n{body}\nreturn {results} : {STATE}\n}}"


def call(result, state):
    return (
        f"%{result}:3 = func.call @step(%{state}#0, %{state}#1, %{state}#2, %p) : ({STATE}, i1) -> ({STATE})"
    )


def entry(name, body, last):
    return f"""func.func @{name}(%p: i1, %q: i1, %n: index) {{
      %s0:3 = func.call @start(%q) : (i1) -> ({STATE})
      {body}
      func.call @finish(%{last}#0, %{last}#1) : ({T}, {T}) -> ()
      return
    }}"""


def facts_of(step):
    """The entries are @loop, and then one for each number of calls in a row. Their buffer ops are shared."""
    loop = f"""%c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %r:3 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %s0#0, %b = %s0#1, %f = %s0#2) -> ({STATE}) {{
        %t:3 = func.call @step(%a, %b, %f, %p) : ({STATE}, i1) -> ({STATE})
        scf.yield %t#0, %t#1, %t#2 : {STATE}
      }}"""
    functions = [
        f"func.func private @start(%q: i1) -> ({STATE}) {{\n%a = memref.alloc() : {T}\n%b = memref.alloc() : {T}\nreturn %a, %b, %q : {STATE}\n}}",
        f"func.func private @finish(%a: {T}, %b: {T}) {{\nmemref.dealloc %a : {T}\nmemref.dealloc %b : {T}\nreturn\n}}",
        step_function(*step),
        entry("loop", loop, "r"),
    ]
    for trips in range(MOST_TRIPS + 1):
        calls = "\n".join(call(f"s{i + 1}", f"s{i}") for i in range(trips))
        functions.append(entry(f"unrolled{trips}", calls, f"s{trips}"))
    program = memlab.load("\n".join(functions))
    return ModuleFacts(program.module, program.contracts)


def alarms(facts, function, inlines):
    d = Diagrams()
    d.fuel = 10**6
    state = run_entry(function, Summaries(facts, d, inlines, exact=True))
    return {alarm for _, item in state.heap.alarms for alarm in unpack(item, Counter())}


@settings(max_examples=30)
@given(steps)
@example(([], 1, 0, 0))
@example(([("replace", 0, 0, 0)], 1, 2, 0))
@example(([("negate", 0, 0, 0), ("free", 0, 0, 0)], 1, 0, 2))
def test_summaries_raise_the_alarms_of_inlined_calls_and_unrolled_loops(step):
    facts = facts_of(step)
    loop, *unrolled = facts.entries
    inlined = [alarms(facts, function, inlines=True) for function in unrolled]
    assert [alarms(facts, function, inlines=False) for function in unrolled[:4]] == inlined[:4]
    assert alarms(facts, loop, inlines=False) == set().union(*inlined)
