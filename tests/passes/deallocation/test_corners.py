import pytest
from support import CASES, cases, memlab_command

import memlab


@pytest.mark.parametrize("path", cases("corners"))
def test_corner_cases(path):
    expected, passes = (line.partition(": ")[2] for line in path.read_text().split("\n")[:2])
    program = memlab.load(path)
    if expected.startswith("refused: "):
        with pytest.raises(memlab.Refusal, match=expected.removeprefix("refused: ")):
            program.deallocate()
        return
    trace = program.apply("deallocate", *passes.removeprefix("deallocate").split())
    result = memlab.load(str(trace.result))
    assert result.check().lifetimes == "proved" and not result.check().faults
    if "@main" in str(program) and expected == "safe":
        assert result.run().output == program.run().output
    if expected == "frees last":
        assert not [step for step in trace.steps if step.rule == "early-free" and "%a " in step.reason]
    if expected == "never in place":
        assert not [step for step in trace.steps if step.rule == "in-place"]


@pytest.mark.parametrize("order", [("main", "p"), ("p", "main")])
def test_one_function_at_a_time_in_either_order(order):
    program = memlab.load(CASES / "corners" / "argument_and_result_attributes.mlir")
    for function in order:
        program = program.deallocate(function=function).result
    assert program.check().verdict == "safe"


def test_an_option_of_the_opt_tool_is_not_taken_for_the_only_pass():
    path = CASES / "corners" / "dma.mlir"
    assert "memref.dealloc" in memlab_command("opt", path, "--mlir-disable-threading").stdout
    assert "not a pass" in memlab_command("opt", path, "--mlir-print-ir-after-all").stderr
