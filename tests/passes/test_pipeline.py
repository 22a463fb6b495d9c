import pytest
from support import CASES, memlab_command, require

import memlab

TENSORS = """
func.func @f(%input: tensor<4xf32>) -> tensor<4xf32> {
  %e = tensor.empty() : tensor<4xf32>
  %double = linalg.add ins(%input, %input : tensor<4xf32>, tensor<4xf32>) outs(%e : tensor<4xf32>) -> tensor<4xf32>
  %z = bufferization.alloc_tensor() : tensor<4xf32>
  %square = linalg.mul ins(%double, %double : tensor<4xf32>, tensor<4xf32>) outs(%z : tensor<4xf32>) -> tensor<4xf32>
  return %square : tensor<4xf32>
}
"""
BUFFERIZE = "one-shot-bufferize=bufferize-function-boundaries"


def test_the_opt_tools_passes_are_stages_too():
    program = memlab.load(TENSORS)
    trace = program.apply(BUFFERIZE, "deallocate")
    assert [stage.upstream for stage in trace][:3] == [False, True, False]
    assert trace[1].program.value("input").id == program.value("input").id
    allocations = [op for op in trace.result.module.walk() if op.name == "memref.alloc"]
    assert [(op.line, op.generated.pass_name) for op in allocations] == [
        (3, "one-shot-bufferize"),
        (5, "one-shot-bufferize"),
    ]
    assert list(trace.to_frame()["verdict"]) == ["safe"] * len(trace)
    assert trace[1].check().pending and "tensor<" in str(program)


def test_a_stage_does_not_change_with_later_ones():
    trace = memlab.load(CASES / "passes" / "refuse_cf_loop.mlir").deallocate()
    texts = [str(stage.program) for stage in trace]
    assert ["bufferization.dealloc" in text for text in texts] == [False, False, True, True, True, False]
    assert all(step.reason.endswith(".") and "?" not in step.reason for step in trace.steps)


@pytest.mark.parametrize(
    "words",
    [
        ["--upstream", f"--{BUFFERIZE}", "--buffer-deallocation-pipeline"],
        [f"--{BUFFERIZE}", "--upstream:buffer-deallocation-pipeline"],
        [
            "--pass-pipeline=builtin.module(one-shot-bufferize{bufferize-function-boundaries}, func.func(buffer-deallocation-pipeline, cse))"
        ],
    ],
)
def test_ways_to_name_passes(words):
    done = memlab_command("opt", "-", *words, stdin=TENSORS)
    assert done.returncode == 0 and done.stdout.count("memref.dealloc") == 1, done.stderr


def test_a_crash_of_the_opt_tool_keeps_the_stages_before_it():
    require("mlir-opt-22")
    program = memlab.load(CASES / "passes" / "out_params_same_twice.mlir", opt_tool="mlir-opt-22")
    with pytest.raises(memlab.ToolError, match="crashed in --buffer-results-to-out-params") as error:
        program.apply("cse", "buffer-results-to-out-params=hoist-static-allocs")
    assert [stage.name for stage in error.value.trace] == ["input", "cse"]


def test_a_refusal_by_mlir_points_into_the_users_file():
    path = CASES / "passes" / "refuse_cf_switch.mlir"
    line = next(
        n for n, text in enumerate(path.read_text().split("\n"), 1) if text.strip().startswith("cf.switch")
    )
    done = memlab_command("opt", path, "--upstream:ownership-based-buffer-deallocation")
    assert done.returncode == 2 and f"{path}:{line}:" in done.stderr


def test_a_pass_that_makes_invalid_ir_is_stopped():
    def free_too_late(context):
        end = context.ops(context.functions[0])[-1]
        context.after(end, context.step("free", end, "Too late.")).free(end.operands[0], "heap")

    with pytest.raises(memlab.ToolError, match="pass free-too-late made this IR"):
        memlab.load("func.func @f(%a: memref<f32>) -> memref<f32> { return %a : memref<f32> }").apply(
            free_too_late
        )


def test_a_numbered_result_that_reaches_a_switch_default_reads_back():
    program = memlab.load("""
    func.func private @two() -> (i32, i32)
    func.func @f(%i: i32) -> i32 {
      %r:2 = call @two() : () -> (i32, i32)
      %zero = arith.constant 0 : i32
      %x = arith.addi %r#1, %zero : i32
      cf.switch %i : i32, [default: ^a(%x : i32), 1: ^b, 2: ^a(%i : i32)]
    ^a(%y: i32):
      return %y : i32
    ^b:
      return %r#0 : i32
    }""")
    assert "default: ^a(%r_1 : i32)" in str(memlab.load(str(program.apply("canonicalize").result)))


def test_a_pass_of_the_tool_that_changes_nothing_keeps_the_program():
    trace = memlab.load("func.func @f() {\n  %unused = arith.constant 1 : i32\n  return\n}").apply(
        "cse", "cse"
    )
    assert trace[1].program is not trace[0].program
    assert trace[2].program is trace[1].program
