"""A check spends no steps on runs that can show nothing new."""

import pytest

import memlab
from memlab import interpreter

PROGRAM = """
func.func private @clock() -> f64
func.func @helper() {
  %a = memref.alloc() : memref<4xf32>
  FREE
  return
}
func.func @main() {
  %start = func.call @clock() : () -> f64
  %kept = memref.alloc() : memref<4xf32>
  affine.for %i = 0 to 40000 {
    func.call @helper() : () -> ()
  }
  %time = arith.addf %start, %start : f64
  vector.print %time : f64
  END
  return
}
"""
FREE, END = (f"memref.dealloc %{name} : memref<4xf32>" for name in ("a", "kept"))


def program(free, end):
    return memlab.load(PROGRAM.replace("FREE", free).replace("END", end))


@pytest.fixture
def runs(monkeypatch):
    made, run = [], interpreter.run
    monkeypatch.setattr(
        interpreter, "run", lambda *a, **k: made.append(run(*a, **k)) or made[-1], raising=False
    )
    return made


def test_a_long_run_is_spared_if_a_callee_shows_its_fault(runs):
    (fault,) = program("", END).check().faults
    assert (fault.kind, fault.witness.entry) == ("leak", "helper")
    assert max(run.steps for run in runs) < 100_000


def test_a_long_run_is_made_if_no_callee_shows_its_fault():
    (fault,) = program(FREE, "").check().faults
    assert (fault.kind, fault.witness.entry) == ("leak", "main")


def test_a_float_that_is_only_printed_is_not_guessed(runs):
    program(FREE, "").check(max_steps=30_000)
    assert runs
    assert not any(run.witness.results for run in runs)


def test_a_float_that_steers_is_guessed():
    end = f"""%limit = arith.constant 1234.0 : f64
      %late = arith.cmpf ogt, %time, %limit : f64
      {END}
      scf.if %late {{ {END} }}"""
    text = PROGRAM.replace("40000", "1").replace("FREE", FREE).replace("END", end)
    assert [fault.kind for fault in memlab.load(text).check().faults] == ["double-free"]
