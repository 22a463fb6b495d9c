"""Whole files, through the commands."""

import json
from pathlib import Path

import pytest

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
