"""Each sample does what its opening comment says."""

import re
import subprocess

import pytest
from support import require, run_natively

import memlab
from memlab.course import catalogue

SAMPLES = catalogue()
NOT_RUN_NATIVELY = ("faults", "refusals", "tensors", "resources")
SOUND = [name for name, each in SAMPLES.items() if each.topic not in NOT_RUN_NATIVELY]
PIPELINE = "--buffer-deallocation-pipeline"
OWNERSHIP = "ownership-based-buffer-deallocation"
CLAIMS = {}


def claim(function):
    CLAIMS[function.__name__] = function
    return function


def ops(program, name, function=None):
    return [
        op for op in (program.function(function) if function else program.module).walk() if op.name == name
    ]


def frees(program, function=None):
    return ops(program, "memref.dealloc", function)


def freed(program, function=None):
    return [op.operands[0].name for op in frees(program, function)]


def guard_of(free):
    assert free.parent.name == "scf.if"
    return free.parent.operands[0]


def peak(program, *call):
    run = program.run(*call)
    assert run.verdict == "safe"
    return run.peak_bytes


def only_fault(result):
    [fault] = result.faults
    return fault


def comes_after(program, later, earlier):
    order = program.module.walk()
    return order.index(later) > order.index(earlier)


def mlir_22_refuses(name, message):
    require("mlir-opt-22")
    with pytest.raises(memlab.ToolError, match=message):
        memlab.load(SAMPLES[name].path, opt_tool="mlir-opt-22").apply(f"upstream:{OWNERSHIP}")


@claim
def one_buffer_many_names(program):
    assert all(program.same_allocation("%flat", name).same for name in ("%grid", "%row", "%any"))
    result = program.deallocate().result
    [free] = frees(result)
    assert comes_after(result, free, ops(result, "memref.load")[0])
    assert result.run().output == "5\n"


@claim
def disjoint_halves(program):
    assert program.same_allocation("%left", "%right").same
    assert program.run().output == "1\n2\n"


@claim
def four_origins(program):
    values = [program.value(name, "combine") for name in ("heap", "stack", "table", "given")]
    kinds = [origin.kind for value in values for origin in program.analysis.origins_of(value)]
    assert kinds == ["heap", "stack", "global", "argument"]
    assert freed(program.deallocate().result) == ["heap"]


@claim
def select_has_two_origins(program):
    assert {o.value.name for o in program.analysis.origins_of(program.value("picked"))} == {"front", "back"}
    assert program.same_allocation("%picked", "%front", "blend").verdict == "unknown"
    assert program.same_allocation("%picked", "%spare").verdict == "no"


@claim
def access_through_views(program):
    result = program.apply("fold-views-into-accesses").result
    accesses = filter(None, (memlab.BufferAccess.of(op, result.contracts) for op in result.module.walk()))
    assert {a.op.name: a.buffer.name for a in accesses} == dict.fromkeys(
        ("affine.store", "memref.load", "vector.load"), "image"
    )
    assert result.run().output == program.run().output


@claim
def copy_on_one_path(program):
    [free] = frees(program.deallocate().result, "peek")
    assert free.operands[0].name == "data" and guard_of(free).owner.label == "join"


@claim
def scratch_in_one_arm(program):
    [free] = frees(program.deallocate().result, "first")
    assert free.operands[0].op.results == [free.operands[0], guard_of(free)]


@claim
def return_one_of_two(program):
    stage = program.deallocate()[-1]
    assert (stage.counts["clones"], stage.counts["alias_checks"]) == (0, 0)
    assert sorted(freed(stage.program, "choose")) == ["nines", "ones"]
    assert [stage.program.run("choose", high).results[0][0] for high in (False, True)] == [1, 9]


@claim
def early_return(program):
    result = program.deallocate().result
    assert freed(result) == ["work", "work"]
    assert [result.run("checked", valid, 6).verdict for valid in (False, True)] == ["safe", "safe"]


@claim
def three_way_switch(program):
    [free] = frees(program.deallocate().result, "source")
    assert guard_of(free).owner.args == [free.operands[0], guard_of(free)]
    mlir_22_refuses("three_way_switch", "successor")


@claim
def dealloc_with_retain(program):
    assert program.check().verdict == "safe"
    for left, loser in ((True, "%b"), (False, "%a")):
        run = program.run("keep_one", left)
        assert run.results[0] and run.buffers_frame().sort_values("ended").name.iloc[0] == loser


@claim
def refine_in_loop(program):
    stage = program.deallocate()[-1]
    assert stage.counts["alias_checks"] == 0
    assert [str(result.type) for result in ops(stage.program, "scf.for")[0].results] == [
        "memref<256xf32>",
        "i1",
    ]
    [seed] = [free for free in frees(stage.program) if free.operands[0].name == "seed"]
    assert seed.parent.symbol == "refine"


@claim
def scratch_per_iteration(program):
    result = program.deallocate().result
    assert [free.parent.name for free in frees(result)] == ["scf.for"]
    assert peak(result, "sum_of_squares", 1) == peak(result, "sum_of_squares", 50)


@claim
def replace_each_time(program):
    _, theirs, simplified = program.apply(f"upstream:{OWNERSHIP}", "buffer-deallocation-simplification")
    assert theirs.counts["alias_checks"] > 0 == simplified.counts["alias_checks"]
    assert simplified.verdict == "safe"


@claim
def ping_pong(program):
    result = program.deallocate().result
    assert [free.parent.name for free in frees(result)] == ["func.func"] * 2
    assert all(comes_after(result, free, ops(result, "scf.for")[0]) for free in frees(result))


@claim
def keep_the_best(program):
    assert peak(program.deallocate().result, "best", 100) == 2 * 4


@claim
def while_halving(program):
    run = program.deallocate().result.run()
    assert (run.allocations, run.peak_bytes) == (6, 2 * 4)


@claim
def loop_of_branches(program):
    run = program.deallocate().result.run()
    assert run.allocations == 6 and run.peak_bytes <= 2 * 4
    mlir_22_refuses("loop_of_branches", "structured control-flow loops")


@claim
def growing_list(program):
    trace = program.deallocate()
    expanded = trace["expand-realloc"].program
    assert not ops(expanded, "memref.realloc") and ops(expanded, "scf.if")
    assert trace.result.run().allocations == 4  # the first realloc does not grow


@claim
def caller_frees_the_result(program):
    result = program.deallocate().result
    assert (len(frees(result, "squared")), len(frees(result, "main"))) == (0, 3)


@claim
def may_return_its_argument(program):
    [clone] = ops(program.deallocate().result, "bufferization.clone")
    assert clone.parent.name == "scf.if"
    asserting = program.deallocate(return_policy="assert").result
    assert only_fault(asserting.run("scaled", False, [1, 2, 3, 4])).kind == "assertion"
    assert asserting.run("scaled", True, [1, 2, 3, 4]).verdict == "safe"


@claim
def dynamic_ownership(program):
    stage = program.deallocate()[-1]
    assert stage.counts["clones"] == 0
    assert stage.program.function("scaled").attr("function_type").endswith("(memref<4xi32>, i1)")


@claim
def manual_deallocation(program):
    assert [f.operands[0].name for f in frees(program.deallocate().result) if f.generated] == ["managed"]


@claim
def ownership_passed_to_callee(program):
    from memlab.diagnose import replay_unsound_ownership

    assert len(frees(program.deallocate().result, "main")) == 2
    fault = only_fault(replay_unsound_ownership(program).result.run())
    assert (fault.kind, fault.allocation_op.results[0].name) == ("double-free", "input")


@claim
def small_network(program):
    late, early, reused = program.apply(upstream=True), program.deallocate(), program.deallocate(reuse=True)
    assert [peak(trace.result) for trace in (late, early, reused)] == [5 * 256, 3 * 256, 2 * 256]
    assert program.deallocate(arena=True).result.run().allocations == 1


@claim
def elementwise_chain(program):
    run = program.deallocate(reuse=True).result.run()
    assert (run.allocations, run.output) == (1, "-8\n")


@claim
def clone_hides_a_write(program):
    versions = program, program.apply(upstream=True).result, program.deallocate().result
    assert [version.run().output for version in versions] == ["2\n", "1\n", "2\n"]


@claim
def packet_payload(program):
    assert memlab.blame(program, PIPELINE).pass_name == "bufferization-lower-deallocations"
    explanation = memlab.explain(program, SAMPLES["packet_payload"].path.with_suffix(".asan.txt"), PIPELINE)
    assert (explanation.evidence, explanation.fault.kind) == ("lines", "use-after-free")


@claim
def read_through_transpose(program):
    blame = memlab.blame(program, f"{PIPELINE} --optimize-allocation-liveness")
    assert (blame.pass_name, blame.kind) == ("optimize-allocation-liveness", "use-after-free")
    assert program.apply(f"upstream:{PIPELINE[2:]}", "early-frees")[-1].verdict == "safe"


@claim
def double_free_with_no_trips(program):
    fault = only_fault(program.check())
    assert fault.kind == "double-free" and fault.witness.arguments[0] <= 0
    assert program.run().verdict == "safe"


@claim
def view_outlives_its_buffer(program):
    fault = only_fault(program.check())
    assert (fault.kind, fault.value.name) == ("use-after-free", "tail")


@claim
def leak_on_the_error_path(program):
    assert only_fault(program.check()).kind == "leak"
    assert [program.run("checked", valid).verdict for valid in (False, True)] == ["fault", "safe"]


@claim
def frees_the_stack(program):
    assert only_fault(program.check()).kind == "invalid-free"
    assert [program.run("scratch", small).verdict for small in (False, True)] == ["safe", "fault"]


@claim
def cast_to_the_wrong_stride(program):
    fault = only_fault(program.run())
    assert (fault.kind, fault.op.name) == ("bad-layout", "memref.cast")


@claim
def accelerator_ops(program):
    with pytest.raises(memlab.Refusal, match="unknown"):
        memlab.load(SAMPLES["accelerator_ops"].path).deallocate()
    stage = program.deallocate()[-1]
    assert stage.verdict == "safe" and [op.operands[0].name for op in ops(stage.program, "npu.free")] == [
        "scratch"
    ]


@claim
def shared_memory_tiles(program):
    assert {fault.kind for fault in program.check().faults} == {"leak"}
    result = program.deallocate().result
    in_loop, after_loop = ops(result, "ttg.local_dealloc")
    assert comes_after(result, in_loop, ops(result, "ttg.async_wait")[0])
    assert (guard_of(in_loop).name, guard_of(after_loop).name) == ("tile_owned", "last_owned")
    assert result.check().verdict == "safe" and program.peak().peak_bytes == 2 * 4096


@claim
def stored_for_the_caller(program):
    with pytest.raises(memlab.Refusal, match="%fresh escapes"):
        program.deallocate()


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_does_what_its_comment_says(name):
    assert SAMPLES[name].shows.endswith(".")
    CLAIMS[name](memlab.sample(name))


@claim
def key_cache(program):
    copy = program.peak().copies[0]
    assert (copy.bytes, copy.step.rule, copy.read.name) == (4096, "conflict", "linalg.reduce")
    lines = SAMPLES["key_cache"].path.with_suffix(".py").read_text().split("\n")
    assert ".set(key)" in lines[copy.write.source.place.line - 1]
    assert ".sum()" in lines[copy.read.source.place.line - 1]


def test_every_claim_has_its_sample():
    assert CLAIMS.keys() == SAMPLES.keys()


def test_real_mlir_reads_every_sample():
    require("mlir-opt-22")
    text = "// -----\n".join(each.path.read_text() for each in SAMPLES.values())
    command = ["mlir-opt-22", "--split-input-file", "--allow-unregistered-dialect"]
    assert subprocess.run(command, input=text, capture_output=True, text=True).stderr == ""


def linked(programs):
    """One program whose @main calls each of theirs, so that one native build serves all."""
    bodies, calls = [], []
    for name, program in programs.items():
        text = re.sub(r"@(?=\w)", f"@{name}_", str(program))
        bodies.append(text.strip().removeprefix("module {").removesuffix("}"))
        calls.append(f"func.call @{name}_main() : () -> ()")
    return "\n".join([*bodies, "func.func @main() {", *calls, "return", "}"])


def test_deallocated_samples_run_clean_natively_and_print_what_their_inputs_print():
    inputs = {name: memlab.sample(name) for name in SOUND}
    stages = {name: program.deallocate()[-1] for name, program in inputs.items()}
    assert {name: stage.verdict for name, stage in stages.items()} == dict.fromkeys(SOUND, "safe")
    before = run_natively(linked(inputs))
    after = run_natively(linked({name: stage.program for name, stage in stages.items()}))
    assert (before.verdict, after.verdict) == ("leak", "safe"), before.detail + after.detail
    printed = [stage.program.run().output for stage in stages.values()]
    assert all(printed) and after.stdout == before.stdout == "".join(printed)
