"""The sweeps are only as good as the generated programs and the native runs that judge them."""

import pytest
from support import require

from harness import generator, native_batch
from harness.native_batch import Call, Job

ALLOC = (
    "%a = memref.alloc() : memref<i32>\n%k = arith.constant 1 : i32\nmemref.store %k, %a[] : memref<i32>\n"
)
FREE = "memref.dealloc %a : memref<i32>\n"
BODIES = {
    "safe": ALLOC + FREE,
    "leak": ALLOC,
    "double-free": ALLOC + FREE + FREE,
    "use-after-free": ALLOC + FREE + "%x = memref.load %a[] : memref<i32>\nvector.print %x : i32\n",
    "invalid-free": ALLOC.replace("alloc", "alloca") + FREE,
    "not-lowered": "no.such_op\n",
}


@pytest.fixture
def oracle():
    require("mlir-opt-22", "mlir-translate-22", "clang-22", "llvm-config-22")


@pytest.mark.parametrize("feature", generator.WIDE)
def test_each_switch_changes_programs(feature):
    assert generator.program(0, 60, **{feature: True}) != generator.program(0, 60)


def test_programs_that_free_their_own_buffers_run_clean(oracle):
    everything = dict.fromkeys(generator.WIDE, True)
    jobs = [Job(generator.program(seed, 30, own_frees=True, **everything)) for seed in range(6)]
    assert {outcomes[Call()].verdict for outcomes in native_batch.run_all(jobs)} == {"safe"}


def test_each_program_of_a_batch_gets_its_own_verdict_and_keeps_it(oracle, tmp_path, monkeypatch):
    jobs = [Job(f"func.func @main() {{\n{body}return\n}}\n") for body in BODIES.values()]
    first = native_batch.run_all(jobs, tmp_path)
    assert [outcomes[Call()].verdict for outcomes in first] == list(BODIES)
    monkeypatch.setenv("PATH", "")
    assert native_batch.run_all(jobs, tmp_path) == first
