"""On random programs on tensors, every copy has a reason, and advice keeps the results and saves what it says."""

import random

import pytest

import memlab
from memlab.memory.copies import bufferization_steps
from memlab.pipeline import BUFFERIZE

T, HALF = "tensor<8xf32>", "tensor<4xf32>"
# Each makes the tensor {r} from earlier ones, {a} and {b}.
UPDATES = [
    f"{{r}} = tensor.insert %x into {{a}}[%i] : {T}",
    f"{{r}} = linalg.add ins({{a}}, {{b}} : {T}, {T}) outs({{a}} : {T}) -> {T}",
    f"{{r}} = linalg.fill ins(%x : f32) outs({{a}} : {T}) -> {T}",
    f"{{r}} = func.call @update({{a}}, %x) : ({T}, f32) -> {T}",
    f"{{r}} = arith.select %flag, {{a}}, {{b}} : {T}",
    f"""{{r}}s = tensor.extract_slice {{a}}[%i] [4] [1] : {T} to {HALF}
    {{r}}w = tensor.insert %x into {{r}}s[%i] : {HALF}
    {{r}} = tensor.insert_slice {{r}}w into {{b}}[0] [4] [1] : {HALF} into {T}""",
    f"""{{r}} = scf.for %k = %c0 to %i step %c1 iter_args(%old = {{a}}) -> {T} {{{{
      %e = tensor.extract {{b}}[%k] : {T}
      %new = tensor.insert %e into %old[%i] : {T}
      scf.yield %new : {T}
    }}}}""",
    f"""{{r}} = scf.if %flag -> {T} {{{{
      %new = tensor.insert %x into {{a}}[%i] : {T}
      scf.yield %new : {T}
    }}}} else {{{{
      scf.yield {{b}} : {T}
    }}}}""",
]


def program_of(seed):
    choose, tensors, lines = random.Random(seed).choice, ["%t", "%constant"], []
    for n in range(6):
        lines.append(choose(UPDATES).format(r=f"%r{n}", a=choose(tensors), b=choose(tensors)))
        tensors.append(f"%r{n}")
        lines.append(f"%e{n} = tensor.extract {choose(tensors)}[%i] : {T}")
    body, floats = "\n".join(lines), ", ".join(["f32"] * 6)
    return f"""func.func private @update(%t: {T}, %x: f32) -> {T} {{
      %c0 = arith.constant 0 : index
      %r = tensor.insert %x into %t[%c0] : {T}
      return %r : {T}
    }}
    func.func @f(%t: {T}, %x: f32, %i: index, %flag: i1) -> ({floats}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %constant = arith.constant dense<3.0> : {T}
      {body}
      return {", ".join(f"%e{n}" for n in range(6))} : {floats}
    }}"""


def inputs():
    return [float(n) for n in range(8)], 0.5, 2, True


@pytest.mark.parametrize("seed", range(4))
def test_reasons_and_advice(seed):
    program = memlab.load(program_of(seed))
    report = program.peak("f", *inputs(), passes=[BUFFERIZE, "deallocate"])
    assert [step.reason for step in bufferization_steps(report.trace) if step.rule == "unknown"] == []
    assert report.peak_bytes == sum(buffer.bytes for buffer in report.buffers)
    expected = program.run("f", *inputs()).results
    for advice in (advice for advice in report.trials if advice.trace):
        run = advice.trace.result.run("f", *inputs())
        assert (run.results, run.peak_bytes) == (expected, report.peak_bytes - advice.saving), advice.title
