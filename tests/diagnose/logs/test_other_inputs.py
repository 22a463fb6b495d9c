"""Folders of numbered dumps, crash reproducers, and logs that MLIR cannot read back."""

import json
import subprocess

import pytest
from support import CASES, memlab_command, require

import memlab

FORMATS = CASES / "formats"
FREE = "  memref.dealloc %a : memref<4xf32>\n"


def with_frees(count, size=4):
    return f"func.func @f() {{\n  %a = memref.alloc() : memref<4xf32>\n{FREE * count}  return\n}}".replace(
        "4", str(size)
    )


def test_a_folder_of_numbered_dumps_is_a_log(tmp_path):
    files = {
        "0_f.mlir": with_frees(0),
        "1_Buffers/2_BufferDeallocationPass_f.mlir": with_frees(1),
        "1_Buffers/3_mlir::detail::OpToOpPassAdaptor.mlir": with_frees(1),
        "1_Buffers/10_CSEAgainPass.mlir": "\n" + with_frees(2),
        "1_AfterBuffers.mlir": with_frees(2),
        "2_AfterLowering.mlir": with_frees(2, size=8),
        "3_AfterTranslation.ll": "define void @f()",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    result = memlab.blame(tmp_path)
    assert [stage.name for stage in result.trace] == ["input", "buffer-deallocation", "cse-again", "lowering"]
    assert (result.pass_name, result.kind) == ("cse-again", "double-free")
    assert f"{tmp_path}/1_Buffers/10_CSEAgainPass.mlir:5:3: error" in str(result.fault)


def test_a_numbered_dump_in_bytecode_is_not_passed_over(tmp_path):
    (tmp_path / "0_f.mlir").write_text(with_frees(1))
    (tmp_path / "1_GuiltyPass.mlirbc").write_bytes(b"ML\xefR")
    (tmp_path / "2_InnocentPass.mlir").write_text(with_frees(2))
    with pytest.raises(memlab.InputError, match=r"1_GuiltyPass\.mlirbc: error: this dump is bytecode"):
        memlab.blame(tmp_path)
    (tmp_path / "1_GuiltyPass.mlir").write_text(with_frees(2))
    assert memlab.blame(tmp_path).pass_name == "guilty"


def test_a_crash_reproducer_on_a_pipe_names_the_flag_that_runs_it():
    done = memlab_command("blame", "-", stdin=(FORMATS / "crash_reproducer.mlir").read_text())
    assert (done.returncode, "--passes=--run-reproducer" in done.stderr) == (2, True)


@pytest.mark.parametrize("flags", [[], ["--passes=--run-reproducer"]])
def test_blame_runs_the_pipeline_of_a_crash_reproducer(flags):
    done = memlab_command("blame", FORMATS / "crash_reproducer.mlir", "--json", *flags)
    assert "ownership-based-buffer-deallocation refuses" in json.loads(done.stdout)["summary"]


def test_reduce_runs_the_pipeline_of_a_crash_reproducer():
    require("mlir-opt-22")
    pipeline = "builtin.module(buffer-deallocation-pipeline,func.func(optimize-allocation-liveness))"
    text = (FORMATS / "pretty_debuginfo_log.mlir").read_text()
    text += f'{{-#\n  external_resources: {{\n    mlir_reproducer: {{\n      pipeline: "{pipeline}"\n    }}\n  }}\n#-}}\n'
    reduction = memlab.reduce(text, opt_tool="mlir-opt-22")
    assert "optimize-allocation-liveness" in reduction.summary and "%other" not in reduction.text


def test_reduce_keeps_the_error_that_a_crash_reproducer_was_written_for():
    reduction = memlab.reduce(FORMATS / "crash_reproducer.mlir")
    assert (reduction.kind, reduction.pass_name) == ("refused", "ownership-based-buffer-deallocation")
    assert "Only structured control-flow loops" in reduction.summary and "memref.alloc" not in reduction.text


def test_reduce_keeps_the_error_of_a_pass_in_another_program_only_if_asked():
    text = (FORMATS / "crash_reproducer.mlir").read_text().partition("{-#")[0]
    with pytest.raises(memlab.InputError, match="add --kind refused"):
        memlab.reduce(text, "--ownership-based-buffer-deallocation")
    assert "cf.br" in memlab.reduce(text, "--ownership-based-buffer-deallocation", kind="refused").text


def test_run_reproducer_needs_one():
    with pytest.raises(memlab.InputError, match="needs a crash reproducer"):
        memlab.blame(with_frees(1), "--run-reproducer")


@pytest.mark.parametrize("more", [[], ["--mlir-print-op-generic"], ["--mlir-print-local-scope"]])
def test_a_log_with_pretty_locations_names_the_flag(more):
    require("mlir-opt-22")
    flags = ["--cse", "--mlir-print-ir-after-all", "--mlir-print-debuginfo", "--mlir-pretty-debuginfo", *more]
    done = subprocess.run(["mlir-opt-22", FORMATS / "pretty_debuginfo_log.mlir", *flags], capture_output=True)
    with pytest.raises(memlab.InputError, match="--mlir-pretty-debuginfo"):
        memlab.blame(done.stderr)
