"""Every key of every quiz on every sample agrees with what runs of the interpreter show."""

import re
from collections import defaultdict
from itertools import combinations, product

import pytest

import memlab
from memlab import Exercise
from memlab.course import catalogue
from memlab.course.buffers import buffers_of
from memlab.course.handout import make_sheet
from memlab.course.owners import Examiner, candidates
from memlab.course.quiz import Item
from memlab.interpreter import BufferInput, dispatch
from memlab.interpreter.records.result import UNMANAGED
from memlab.interpreter.records.values import Buffer

NUMBERS = (0, 1, 2, 3, 4, 7, -1)
SAMPLES = sorted(name for name, sample in catalogue().items() if sample.topic not in ("refusals", "tensors"))


def inputs_of(function):
    """Each mix of small numbers, and of buffers that are zero, filled, or one with an earlier argument."""
    parameters = function.regions[0].blocks[0].args
    options = []
    for position, parameter in enumerate(parameters):
        if parameter.type.is_buffer:
            twins = [i for i in range(position) if parameters[i].type is parameter.type]
            filled = BufferInput(contents={0: 1})
            options.append([None, filled, *(BufferInput(same_as=i) for i in twins)])
        elif parameter.type.is_integer:
            options.append((False, True) if str(parameter.type) == "i1" else NUMBERS)
        else:
            options.append([None])
    return product(*options)


def watch(program, function):
    """For each op of the function, the allocation and the state of each buffer, each time that it is reached."""
    seen, buffers, ops = defaultdict(list), buffers_of(function), set(function.walk())

    def build(machine, op):
        step = dispatch.build(machine, op)

        def watched(env):
            held = {value: env[value].allocation for value in buffers if type(env.get(value)) is Buffer}
            seen[op].append({value: (each, state_of(each)) for value, each in held.items()})
            return step(env)

        return watched if op in ops else step

    for arguments in inputs_of(function):
        program.run(function, *arguments, build=build, keep_going=True, max_steps=5000)
    return seen


def state_of(allocation):
    if allocation.allocator in UNMANAGED:
        return "borrowed"
    return "owned" if allocation.ended is None else "freed"


def key_of(states):
    """The choice that the form's definitions give for these states."""
    if "owned" in states:
        return "owned" if len(states) == 1 else "it depends"
    return "freed" if "freed" in states else "borrowed"


def sheets(name):
    """The sample as it is, and with the frees that memlab places."""
    program = memlab.sample(name)
    is_faulty = catalogue()[name].topic == "faults"
    return [make_sheet(each) for each in ([program] if is_faulty else [program, program.deallocate().result])]


def point_of(function, question):
    """The op that runs next at the place that a question names. Only its words count, as for a learner."""
    relation, line = re.search(r"(before|after|arrives).* line (\d+)", question).groups()
    ops = function.walk()
    if relation == "arrives":
        name = question.partition(",")[0]
        return next(v.block.ops[0] for v in buffers_of(function) if (repr(v), v.line) == (name, int(line)))
    op = next(op for op in ops if op.line == int(line))
    return op if relation == "before" else op.block.ops[op.block.ops.index(op) + 1]


@pytest.mark.parametrize("name", SAMPLES)
def test_every_ownership_key_agrees_with_runs(name):
    checked = 0
    for program in sheets(name):
        examiner = Examiner(program)
        for function in program.functions:
            seen = watch(program, function)
            first_of_line = {op.line: op for op in reversed(function.walk()[1:])}
            everywhere = product(buffers_of(function), first_of_line.values())
            for value, point in (*candidates(program, function.symbol), *everywhere):
                item = examiner.item(value, point)
                if isinstance(item, Item) and (visits := seen[point_of(function, item.question)]):
                    assert item.finding == key_of({visit[value][1] for visit in visits}), item
                    checked += 1
    assert checked


@pytest.mark.parametrize("name", SAMPLES)
def test_every_yes_and_no_of_origin_analysis_agrees_with_runs(name):
    for program in sheets(name):
        ownership = program.check(leaks_pending=True).ownership
        for function in program.functions:
            for op, visits in watch(program, function).items():
                for a, b in combinations(ownership.before(op), 2):
                    answer = program.same_allocation(a, b)
                    assert answer.same is None or all(answer.same == (v[a][0] is v[b][0]) for v in visits), (
                        answer
                    )
                    assert "may both come from %" not in answer.reason


def faults_in_runs(program):
    runs = [
        program.run(function, *inputs) for function in program.functions for inputs in inputs_of(function)
    ]
    return {fault.kind for run in runs for fault in run.faults}


@pytest.mark.parametrize("name", ["packet_payload", "read_through_transpose"])
def test_the_first_faulty_stage_is_the_first_in_which_a_run_fails(name):
    passes = ["buffer-deallocation-pipeline", "optimize-allocation-liveness"]
    trace = memlab.sample(name).apply(*passes, upstream=True)
    found = ((f"{number} {stage.name}", faults_in_runs(stage.program)) for number, stage in enumerate(trace))
    first, kinds = next((stage, kinds) for stage, kinds in found if kinds - {"leak"})
    key_stage, key_kind = Exercise.first_fault(trace).solution()
    assert key_stage == first and key_kind in kinds


def test_a_guarded_free_is_not_done_before_its_guard():
    program = memlab.sample("double_free_with_no_trips")
    quiz = Exercise.ownership(program, "iterate", ask=["%old at 9", "%old at 12"])
    assert quiz.solution() == ["owned", "it depends"]
    asked = {item.question: item.finding for item in Exercise.ownership(program).items}
    assert asked["%old, just before line 12"] == "it depends" and "%old, just before line 9" not in asked


def test_a_merge_of_owned_buffers_is_owned_whichever_name_frees_it():
    quiz = Exercise.ownership(memlab.sample("refine_in_loop").deallocate().result, "refine", ask=["%last"])
    assert quiz.solution() == ["owned"] and "under which name" in quiz.items[0].reason


def test_a_line_that_retains_a_buffer_is_not_said_to_free_it():
    quiz = Exercise.ownership(memlab.sample("dealloc_with_retain"), "keep_one", ask=["%chosen at 8"])
    assert "Line 7 may have freed it." in quiz.items[0].reason


def branching(test):
    return f"""func.func private @ask() -> i1
    func.func @f(%n: index, %in: memref<f32>) {{
      %c100 = arith.constant 100 : index
      %new = memref.alloc() : memref<f32>
      {test}
      %either = arith.select %c, %new, %in : memref<f32>
      return
    }}"""


@pytest.mark.parametrize("test", ["%c = arith.cmpi ugt, %n, %c100 : index", "%c = call @ask() : () -> i1"])
def test_it_depends_on_large_numbers_and_external_results_too(test):
    assert Exercise.ownership(branching(test), ask=["%either"]).solution() == ["it depends"]


def test_it_depends_is_no_key_unless_runs_differ():
    never = """%above = arith.cmpi ugt, %n, %c100 : index
      %below = arith.cmpi ult, %n, %c100 : index
      %c = arith.andi %above, %below : i1"""
    with pytest.raises(memlab.InputError, match="no runs on small inputs that differ"):
        Exercise.ownership(branching(never), ask=["%either"])


@pytest.mark.parametrize(
    ("name", "pair", "cause"),
    [
        ("double_free_with_no_trips", "%last %seed", "if the loop on line 5 never runs"),
        ("double_free_with_no_trips", "%old %seed", "if the loop on line 5 is in its first iteration"),
        ("growing_list", "%short %long", "if the memref.realloc on line 8 leaves %short where it is"),
        ("return_one_of_two", "%chosen %ones", "if the arith.select on line 8 picks %ones"),
        ("may_return_its_argument", "%result %twice", "takes the arm that yields %twice"),
        ("copy_on_one_path", "%data %shared", "passes %shared to ^join"),
        ("ping_pong", "%result %spare", "origins do not tell whether both happen at once"),
    ],
)
def test_an_unknown_alias_is_explained_by_its_cause(name, pair, cause):
    (item,) = Exercise.aliases(memlab.sample(name), ask=[pair]).items
    assert item.finding == "unknown" and cause in item.reason
