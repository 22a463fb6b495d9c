"""Whole files, through the commands."""

import json
from pathlib import Path

import pytest

import memlab
from memlab.cli import main

CASES = Path(__file__).parents[2] / "cases" / "bounds"


@pytest.mark.parametrize("path", sorted(CASES.glob("*.mlir")), ids=lambda path: path.stem)
def test_cases_get_the_result_on_their_first_line(path, capsys):
    expected = path.read_text().split()[2].rstrip(",")
    assert main(["check", "--json", str(path)]) == (expected == "fault")
    found = json.loads(capsys.readouterr().out)
    assert (found["lifetimes"], found["bounds"]) == ("proved", expected)
    assert main(["check", "--lifetimes-only", str(path)]) == 0


def test_the_witness_of_a_requirement_is_saved_and_breaks_it(tmp_path):
    path = str(CASES / "tail_read_in_bounds.mlir")
    assert main(["check", path, "--witnesses", str(tmp_path)]) == 0
    (witness,) = tmp_path.iterdir()
    assert main(["run", path, "--witness", str(witness)]) == 1


def test_blame_names_a_pass_that_needs_more_of_rare_inputs(tmp_path):
    def dump(limit):
        return f"""func.func @f(%a: memref<?xf32>, %i: index) {{
          %limit = arith.constant {limit} : index
          %far = arith.cmpi sgt, %i, %limit : index
          %near = arith.constant 0 : index
          %small = memref.alloca() : memref<1001xf32>
          %zero = arith.constant 0.0 : f32
          %j = arith.select %far, %near, %i : index
          memref.store %zero, %small[%j] : memref<1001xf32>
          return
        }}"""

    passes = {"Harmless (harmless)": 999, "Widen (widen)": 1001}
    log, before = tmp_path / "log.txt", tmp_path / "before.mlir"
    log.write_text("".join(f"// -----// IR Dump After {p} //----- //\nmodule {{\n{dump(n)}\n}}\n\n" for p, n in passes.items()))  # fmt: skip
    before.write_text(dump(1000))
    found = memlab.blame(log, program=before)
    assert (found.pass_name, found.kind, found.witness.arguments[1]) == ("widen", "out-of-bounds", 1001)
    assert "it now requires" in found.summary
