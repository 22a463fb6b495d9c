"""The definitions of MLIR's own ops, a module for each dialect, and the questions that engines ask of them.

A `*` entry covers only ops with no buffer, region, handle or token, and linalg's structured ops.
"""

from __future__ import annotations

from memlab.ir import Op
from memlab.semantics.definition import Choice, Definition, Loop, Ops, Size
from memlab.semantics.dialects import bufferization, gpu, linalg, llvm, memref, scalar, tensor, vector, xegpu
from memlab.semantics.dialects.concurrent import nvgpu, omp, tasks
from memlab.semantics.dialects.control import affine, cf, func, scf
from memlab.semantics.model import Contract
from memlab.semantics.predicates import Predicate

DEFINITIONS: dict[str, Definition] = {}
BUILTIN: dict[str, Contract] = {}
_UNDEFINED = Definition()


def register(dialects: dict[str, Ops]) -> None:
    for dialect, ops in dialects.items():
        for names, entry in ops.items():
            for name in (f"{dialect}.{name}" for name in names.split()):
                DEFINITIONS[name] = entry if isinstance(entry, Definition) else Definition(entry)
                if contract := DEFINITIONS[name].contract:
                    BUILTIN[name] = contract


for _module in (func, scalar, cf, scf, affine, memref, bufferization, linalg, vector, tensor, gpu, llvm):
    register(_module.DIALECTS)
for _module in (tasks, nvgpu, omp, xegpu):
    register(_module.DIALECTS)
BUILTIN_DIALECTS = frozenset(name.partition(".")[0] for name in BUILTIN)


def definition_of(op: Op) -> Definition:
    return DEFINITIONS.get(op.name, _UNDEFINED)


def predicate_of(op: Op) -> Predicate | None:
    return decode(op) if (decode := definition_of(op).predicate) else None


def loop_of(op: Op) -> Loop | None:
    return decode(op) if (decode := definition_of(op).loop) else None


def choice_of(op: Op) -> Choice | None:
    return decode(op) if (decode := definition_of(op).choice) else None


def allocation_sizes(op: Op) -> list[Size] | None:
    return decode(op) if (decode := definition_of(op).sizes) else None
