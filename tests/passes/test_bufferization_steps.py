"""Each allocation and copy of `one-shot-bufferize` has a step that says why."""

import pytest
from support import CASES, memlab_command

import memlab
from memlab.frontend.tool import OptTool
from memlab.pipeline import BUFFERIZE

T = "tensor<8xf32>"


def steps_of(body, flag=BUFFERIZE, results=T):
    text = f"func.func @f(%t: {T}, %u: {T}, %x: f32, %i: index) -> ({results}) {{\n{body}\n}}"
    stage = memlab.load(text).apply(flag)[-1]
    added = {op for op in stage.program.module.walk() if op.name in ("memref.alloc", "memref.copy")}
    assert added <= {op for step in stage.steps for op in step.created}
    assert all(step.reason for step in stage.steps) and stage.steps[-1].rule == "in-place"
    return stage.steps[:-1]


def test_the_cache_copy_has_its_definition_write_and_read():
    stage = memlab.load(CASES / "memory/attention.mlir").apply(BUFFERIZE)[-1]
    (step,) = [step for step in stage.steps if step.rule == "conflict"]
    facts = step.facts
    assert (facts["definition"].name, facts["buffer"].name) == ("1", "inserted_slice")
    assert (facts["write"].source.place.line, facts["read"].source.place.line) == (6, 8)
    assert "attention.py:6" in step.reason and "attention.py:8" in step.reason


def test_a_slice_from_outside_a_parallel_loop_is_named():
    stage = memlab.load(CASES / "memory/forall_needless_copy.mlir").apply(BUFFERIZE)[-1]
    assert [step.rule for step in stage.steps] == ["parallel-write", "insert", "in-place"]
    assert all("%dst is a slice of %out" in step.reason for step in stage.steps[:2])


def test_a_conflict_is_found_from_the_slice_that_was_copied_for_it():
    (step,) = steps_of(
        f"""%s = tensor.extract_slice %t[0] [4] [1] : {T} to tensor<4xf32>
        %w = tensor.insert %x into %s[%i] : tensor<4xf32>
        %old = tensor.extract %t[%i] : {T}
        return %w, %old : tensor<4xf32>, f32""",
        results="tensor<4xf32>, f32",
    )
    assert (step.rule, step.op.line, step.facts["write"].line, step.facts["read"].line) == (
        "conflict",
        2,
        3,
        4,
    )


INSERT = f"%w = tensor.insert %x into %t[%i] : {T}\nreturn %w : {T}"
CASES_BY_RULE = [
    (
        "not-writable",
        "%c is a constant",
        f"%c = arith.constant dense<1.0> : {T}\n" + INSERT.replace("%t", "%c"),
        BUFFERIZE,
    ),
    ("not-writable", "%t is an argument", INSERT, "one-shot-bufferize"),
    ("copy-before-write", "skip its analysis", INSERT, f"{BUFFERIZE} copy-before-write"),
    ("no-destination", "tensor.splat", f"%s = tensor.splat %x : {T}\nreturn %s : {T}", BUFFERIZE),
    (
        "loop-result",
        "scf.for on line 2",
        f"""%r = scf.for %k = %i to %i step %i iter_args(%a = %t) -> {T} {{ scf.yield %u : {T} }}
        return %r : {T}""",
        f"{BUFFERIZE} allow-return-allocs-from-loops",
    ),
    (
        "layout",
        "The layout of %m",
        f"""%e = tensor.expand_shape %t [[0, 1]] output_shape [2, 4] : {T} into tensor<2x4xf32>
        %m = tensor.extract_slice %e[0, 0] [2, 2] [1, 1] : tensor<2x4xf32> to tensor<2x2xf32>
        %c = tensor.collapse_shape %m [[0, 1]] : tensor<2x2xf32> into tensor<4xf32>
        %r = tensor.insert_slice %c into %u[0] [4] [1] : tensor<4xf32> into {T}
        return %r : {T}""",
        f"{BUFFERIZE} function-boundary-type-conversion=identity-layout-map",
    ),
    (
        "function-result",
        "func.return on line 4 needs a memref<8xf32>",
        f"""%e = tensor.empty() : tensor<16xf32>
        %s = tensor.extract_slice %e[0] [8] [2] : tensor<16xf32> to {T}
        return %s : {T}""",
        f"{BUFFERIZE} function-boundary-type-conversion=identity-layout-map",
    ),
    (
        "self-copy",
        "onto itself",
        f"""%s = tensor.extract_slice %t[%i] [4] [1] : {T} to tensor<4xf32>
        %w = tensor.insert %x into %s[%i] : tensor<4xf32>
        %r = tensor.insert_slice %w into %t[%i] [4] [1] : tensor<4xf32> into {T}
        return %r : {T}""",
        BUFFERIZE,
    ),
]


@pytest.mark.parametrize(("rule", "words", "body", "flag"), CASES_BY_RULE, ids=[c[0] for c in CASES_BY_RULE])
def test_reasons(rule, words, body, flag):
    assert any(step.rule == rule and words in step.reason for step in steps_of(body, flag))


def test_the_analysis_runs_only_when_the_steps_are_read(monkeypatch):
    program, runs, run = memlab.load(CASES / "memory/forall_needless_copy.mlir"), [], OptTool.run
    monkeypatch.setattr(OptTool, "run", lambda *args: runs.append(args) or run(*args))
    stage = program.apply(BUFFERIZE, "deallocate")[1]
    assert len(runs) == 1
    assert len(stage.steps) == len(list(stage.steps)) == 3 and len(runs) == 2


def test_opt_prints_the_steps():
    done = memlab_command("opt", CASES / "memory/forall_needless_copy.mlir", f"--{BUFFERIZE}", "--steps")
    assert "%dst is a slice of %out" in done.stderr


def test_the_peak_of_a_loop_that_swaps_its_tensors():
    program = memlab.load(
        """
    func.func @f(%a: tensor<4xf32>, %b: tensor<4xf32>, %n: index, %v: f32) -> (f32, f32) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %r:3 = scf.while (%i = %c0, %x = %a, %y = %b) : (index, T, T) -> (index, T, T) {
        %more = arith.cmpi slt, %i, %n : index
        scf.condition(%more) %i, %x, %y : index, T, T
      } do {
      ^bb0(%i: index, %x: T, %y: T):
        %next = arith.addi %i, %c1 : index
        %w = tensor.insert %v into %x[%c0] : T
        scf.yield %next, %y, %w : index, T, T
      }
      %p = tensor.extract %r#1[%c0] : T
      %q = tensor.extract %r#2[%c0] : T
      return %p, %q : f32, f32
    }""".replace("T", "tensor<4xf32>")
    )
    report = program.peak()
    assert report.peak_bytes >= 32
    assert "loop-result" in {step.rule for step in report.trace.steps}
    assert memlab.load(str(report.trace.result)).check().verdict == "safe"


def test_a_bufferized_loop_keeps_the_names_of_its_arguments():
    program = memlab.load(
        """
    func.func @f(%a: T, %b: T, %from: index, %n: index, %v: f32) -> T {
      %r:2 = scf.for %i = %from to %n step %from iter_args(%x = %a, %y = %b) -> (T, T) {
        %w = tensor.insert %v into %x[%i] : T
        scf.yield %y, %w : T, T
      }
      return %r#1 : T
    }""".replace("T", "tensor<4xf32>")
    )
    result = program.apply(f"{BUFFERIZE} allow-return-allocs-from-loops").result
    assert [result.value(name).id for name in ("%i", "%x", "%y")] == [
        program.value(name).id for name in ("%i", "%x", "%y")
    ]


def test_an_op_that_reads_its_destination_in_a_loop_needs_it_for_the_next_iteration():
    (step,) = steps_of(
        f"""%r = scf.for %k = %i to %i step %i iter_args(%s = %x) -> f32 {{
          %w = linalg.add ins(%t, %u : {T}, {T}) outs(%t : {T}) -> {T}
          %y = tensor.extract %w[%i] : {T}
          scf.yield %y : f32
        }}
        return %r : f32""",
        results="f32",
    )
    assert "reads again in the next iteration" in step.reason
