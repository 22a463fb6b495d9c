"""How the machine would run an op, found without making its closure."""

from __future__ import annotations

from memlab.interpreter.core.backward_slice import has_tensors
from memlab.interpreter.core.machine import Machine
from memlab.interpreter.dispatch import Builder, _builder, _skipping
from memlab.ir import Op


def sole_builder(machine: Machine, op: Op) -> Builder | None:
    """The op's builder, if `build` adds nothing to it that acts within a loop."""
    gaps = machine.outside.keys.gaps
    return None if op in gaps.orderings.of or gaps.at(op) or has_tensors(op) else _builder(machine, op)


def is_left_out(machine: Machine, op: Op, builder: Builder) -> bool:
    return not machine.computes(op) and _skipping(machine, op, builder) is not None
