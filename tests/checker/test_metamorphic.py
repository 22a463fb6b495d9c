"""Changes that keep a program's fault never make it "safe". It may become undecided."""

import functools
import itertools
import random
import re

import pytest
from support import require

import memlab
from harness import generator, mutations, native, native_batch
from harness.native_batch import Call, Job
from memlab.frontend.tool import OptTool

FEATURES = [feature for feature in generator.WIDE if feature != "unrelated"]
SINGLE_PASSES = [
    *("lower-affine", "convert-linalg-to-loops", "convert-vector-to-scf"),
    *("expand-strided-metadata", "convert-arith-to-llvm", "convert-index-to-llvm", "convert-cf-to-llvm"),
    *("convert-vector-to-llvm", "finalize-memref-to-llvm", "convert-func-to-llvm"),
]
LOWERINGS = {name: [f"--{name}"] for name in SINGLE_PASSES} | {
    "convert-scf-to-cf": ["--lower-affine", "--convert-scf-to-cf"],
    "all-but-functions": native.LOWERING[:-2],
    "full": native.LOWERING,
    "full-with-malloc": [flag.partition("=")[0] for flag in native.LOWERING],
}


def load(text):
    return memlab.load(text, opt_tool="mlir-opt-22")


def mutants(feature):
    seed = FEATURES.index(feature)
    program = load(generator.program(seed, 8, main=None, own_frees=True, **{feature: True}))
    found = mutations.mutated(program, random.Random(seed))
    return [text for _, text in itertools.islice(found, 3)]


@functools.cache
def faulty_programs():
    """For each feature, a mutant that has a fault in a native run."""
    require("mlir-opt-22", "mlir-translate-22", "clang-22", "llvm-config-22")
    candidates = [(feature, text) for feature in FEATURES for text in mutants(feature)]
    jobs = [
        Job(
            text,
            [Call(entry, *inputs) for entry in generator.entry_points(text) for inputs in generator.INPUTS],
        )
        for _, text in candidates
    ]
    faults = {"leak", "double-free", "use-after-free", "invalid-free"}
    faulty = {
        feature: text
        for (feature, text), outcomes in zip(candidates, native_batch.run_all(jobs))
        if faults & {outcome.verdict for outcome in outcomes.values()}
    }
    assert list(faulty) == FEATURES
    return faulty


def called_safe_after(change):
    return [name for name, text in faulty_programs().items() if load(change(text)).check().verdict == "safe"]


def beside(text, function):
    end = text.rindex("}")
    return text[:end] + function + text[end:]


@pytest.mark.parametrize("name", generator.UNRELATED)
def test_an_unrelated_function_hides_no_fault(name):
    assert called_safe_after(lambda text: beside(text, generator.UNRELATED[name])) == []


@pytest.mark.parametrize("name", ["main", "free", "dealloc_helper"])
def test_renaming_hides_no_fault(name):
    def renamed(text):
        return re.sub(r"@tested\b", f"@{name}", re.sub(r"([%^])(\w+)", r"\1renamed.\2", text))

    assert called_safe_after(renamed) == []


@pytest.mark.parametrize("name", LOWERINGS)
def test_lowering_hides_no_fault(name):
    def lowered(text):
        outcome = OptTool("mlir-opt-22").run([*LOWERINGS[name], "--mlir-print-op-generic"], text)
        assert outcome.ok, outcome.errors
        return outcome.output

    assert called_safe_after(lowered) == []


def test_a_leak_that_needs_aliased_arguments_is_not_hidden():
    leaking = """module { func.func @f(%in: memref<4xi32>, %out: memref<4xi32>) {
      %p = memref.extract_aligned_pointer_as_index %in : memref<4xi32> -> index
      %q = memref.extract_aligned_pointer_as_index %out : memref<4xi32> -> index
      %same = arith.cmpi eq, %p, %q : index
      scf.if %same { %copy = memref.alloc() : memref<4xi32> }
      return
    } }"""
    verdicts = {
        name: memlab.load(beside(leaking, text)).check().verdict for name, text in generator.UNRELATED.items()
    }
    assert [name for name, verdict in verdicts.items() if verdict == "safe"] == []
