import json
import os

import pytest
from support import CASES

from memlab.cli import main
from memlab.program import Program

PROGRAM = str(CASES / "trust" / "opt_overwrites_contracts.mlir")
FAULTY = str(CASES / "trust" / "opt_tool_lowers.mlir")
LOG = "// -----// IR Dump After CSE (cse) //----- //\nmodule {\n}\n\n\n"


@pytest.mark.parametrize("command", ["opt -o", "report -o", "reduce -o", "reduce --report"])
@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("by_variable", [False, True])
def test_no_output_replaces_the_contracts(tmp_path, monkeypatch, capsys, command, link, by_variable):
    contracts, output = tmp_path / "k.toml", tmp_path / "out"
    contracts.write_text("version = 1\n")
    link(contracts, output)
    monkeypatch.setenv("MEMLAB_CONTRACTS", str(contracts) if by_variable else "")
    given = [] if by_variable else ["--contracts", str(contracts)]
    assert main([*command.split(), str(output), PROGRAM, *given]) == 2
    assert "would replace the contracts" in capsys.readouterr().err
    assert output.read_text() == "version = 1\n"


@pytest.mark.parametrize(("command", "given"), [("opt", "a.log"), ("report", "a.log"), ("report", ".")])
def test_no_output_replaces_a_log(tmp_path, command, given):
    log = tmp_path / ("0_cse.mlir" if given == "." else given)
    log.write_text(LOG)
    assert main([command, str(tmp_path / given), "-o", str(log)]) == 2
    assert log.read_text() == LOG


def break_check(monkeypatch, how):
    check = Program.check
    monkeypatch.setattr(
        Program, "check", lambda p, **options: how() if p.name == PROGRAM else check(p, **options)
    )


def test_an_internal_error_has_its_own_status(monkeypatch, capsys):
    monkeypatch.setattr(Program, "run", lambda *_, **__: {}["key"])
    assert main(["run", PROGRAM]) == 70
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("internal error: KeyError") and "bug in memlab" in line


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_one_file_does_not_hide_the_others(monkeypatch, capsys, jobs):
    break_check(monkeypatch, lambda: 1 / 0)
    assert main(["check", PROGRAM, FAULTY, "--json", "-j", jobs]) == 70
    assert [json.loads(line)["verdict"] for line in capsys.readouterr().out.splitlines()] == [
        "error",
        "fault",
    ]
