"""The abstract heap must raise an alarm on exactly those paths on which a concrete heap has a fault."""

from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st

from memlab.checker.domain.abstract_heap import AbstractHeap
from memlab.checker.domain.alarms import Alarm
from memlab.checker.symbolic.decision_diagrams import TRUE, Diagrams
from memlab.checker.symbolic.integers import Integers
from memlab.ir import Op
from memlab.semantics import HEAP

FLAGS = 3
flags, buffers = st.integers(0, FLAGS - 1), st.integers(0, 30)
# (what happens, the flag that guards or selects, two buffers)
steps = st.tuples(st.sampled_from(["select", "select", "use", "free", "free"]), flags, buffers, buffers)


def concrete_faults(allocations, script, inputs):
    names, freed, faults = list(range(allocations)), set(), set()
    for number, (action, flag, a, b) in enumerate(script):
        first, second = names[a % len(names)], names[b % len(names)]
        if action == "select":
            names.append(first if inputs[flag] else second)
        elif inputs[flag] and first in freed:
            faults.add(("use-after-free" if action == "use" else "double-free", str(number)))
        elif inputs[flag] and action == "free":
            freed.add(first)
    return faults | ({("leak", "")} if len(freed) < allocations else set())


def abstract_alarms(allocations, script):
    d = Diagrams()
    d.fuel = 1_000_000
    heap = AbstractHeap(Integers(d))
    conditions = [heap.integers.condition() for _ in range(FLAGS)]
    names = [heap.allocate(d.leaf(HEAP), d.leaf(Alarm("leak", Op("", [])))) for _ in range(allocations)]
    for number, (action, flag, a, b) in enumerate(script):
        first, second, op = names[a % len(names)], names[b % len(names)], Op(str(number), [])
        if action == "select":
            names.append(d.pick(conditions[flag], first, second))
        elif action == "use":
            heap.use(first, conditions[flag], op)
        else:
            heap.free([(first, conditions[flag])], (HEAP,), op)
    heap.report_leaks(TRUE, {})
    # The variables after the flags pick which allocation of a merged pool is followed.
    choices = range(FLAGS, heap.integers.next_variable)
    return d, [(d.exists(where, choices), alarm) for where, alarm in heap.alarms]


@settings(max_examples=200)
@given(st.integers(1, 8), st.lists(steps, max_size=24))
def test_alarms_are_the_faults_of_each_path(allocations, script):
    d, alarms = abstract_alarms(allocations, script)
    for inputs in product((False, True), repeat=FLAGS):
        raised = {(a.kind, a.op.name) for where, a in alarms if d.evaluate(where, inputs.__getitem__)}
        assert raised == concrete_faults(allocations, script, inputs)


def test_a_fault_is_still_seen_after_pools_merge():
    chain = [("select", i % FLAGS, i + 1, 7 + i if i else 0) for i in range(7)]
    script = [*chain, ("free", 0, 14, 0), ("free", 0, 7, 0)]
    d, alarms = abstract_alarms(8, script)
    assert ("double-free", "8") in concrete_faults(8, script, (True,) * FLAGS)
    assert any(a.kind == "double-free" and d.evaluate(where, lambda _: True) for where, a in alarms)
