"""`blame --lit` takes passes from RUN lines, and nothing else."""

import json

import pytest
from support import CASES, memlab_command

from memlab.cli.suites.allowed_passes import AllowedPasses
from memlab.cli.suites.run_lines import run_lines
from memlab.frontend.tool import OptTool

FREED_TOO_EARLY = (CASES / "formats" / "pretty_debuginfo_log.mlir").read_text()


@pytest.fixture(scope="module")
def allowed():
    return AllowedPasses(OptTool())


@pytest.mark.parametrize(
    "command, passes, stop",
    [
        ("mlir-opt %s -cse --split-input-file -o %t | FileCheck %s --check-prefix=A", ["--cse"], ""),
        ("my-opt -cse \\\n// RUN: %s | %{opt} --inline | mlir-runner -e main", ["--cse", "--inline"], ""),
        ("mlir-opt < %s -pass-pipeline 'builtin.module(cse)'", ["--pass-pipeline=builtin.module(cse)"], ""),
        (
            'mlir-opt %s -canonicalize="top-down max-iterations=1"',
            ["--canonicalize=top-down max-iterations=1"],
            "",
        ),
        ("rm -rf %t && env A=1 mlir-opt %s --cse", ["--cse"], ""),
        ("cat %s | mlir-opt --cse", ["--cse"], ""),
        ("mlir-opt %s --cse > %t && mlir-opt %t --inline; touch x", ["--cse"], ""),
        ("mlir-opt %s --load-pass-plugin=x.so --mlir-print-ir-tree-dir=x --cse", ["--cse"], ""),
        ("mlir-opt %s --cse --my-own --inline", ["--cse"], "has no pass --my-own"),
        ("mlir-opt %s -p='builtin.module(cse)'", ["--pass-pipeline=builtin.module(cse)"], ""),
        ("mlir-opt %s -p 'builtin.module(load-pass-plugin{x.so})'", [], "has no pass --load-pass-plugin"),
        (
            "mlir-opt %s -p 'builtin.module(func.func(cse),log-actions-to{x})'",
            [],
            "has no pass --log-actions",
        ),
        ("mlir-opt %s --cse --regbankselect-fast --inline", ["--cse", "--inline"], ""),
        ("mlir-opt %s --canonicalize=my-own=1", [], "has no option my-own"),
        ("mlir-opt %s --canonicalize=max-iterations=%n", [], "other files"),
        ("mlir-opt %s --inline=default-pipeline=snapshot-op-locations", [], "other files"),
        ("iree-opt %s --iree-util-link-modules=link-module=x", [], "other files"),
        ("iree-opt %s --iree-hal-substitute-executables=substitutions=x", [], "other files"),
        ("iree-opt %s --iree-hal-transformation-pipeline", [], "other files"),
        (
            "mlir-opt %s --transform-interpreter=entry-point=small",
            ["--transform-interpreter=entry-point=small"],
            "",
        ),
        ("mlir-opt %s --snapshot-op-locations=filename=x", [], "other files"),
        ("mlir-opt %s --cse --snapshot-op-locations", ["--cse"], "other files"),
        ("iree-opt %s --iree-flow-dump-dispatch-graph-pass", [], "other files"),
        ("iree-opt %s --iree-io-export-parameters='minimum-size=0 \tpath=x'", [], "other files"),
        (
            "mlir-opt %s --pass-pipeline='builtin.module(snapshot-op-locations{filename=x})'",
            [],
            "other files",
        ),
    ],
)
def test_the_passes_of_a_run_line(allowed, command, passes, stop):
    (run,) = run_lines(f"\n// RUN: {command}\n", allowed)
    assert (run.line, list(run.passes), bool(run.stop)) == (2, passes, bool(stop)) and stop in run.stop


@pytest.mark.parametrize("command", ["not mlir-opt %s --cse", "mlir-opt other --cse", "mlir-opt %s", "opt '"])
def test_other_lines_are_left_alone(allowed, command):
    assert list(run_lines(f"// RUN: {command}", allowed)) == []


def test_definitions_are_substituted(allowed):
    text = """// DEFINE: %{pass} = --cse
// DEFINE: %{compile} = mlir-opt %s \\
// DEFINE:   %{pass}
// RUN: %{compile} | FileCheck %s
// REDEFINE: %{pass} = --canonicalize=max-iterations=1
/// RUN: %{compile} && mlir-opt %s --snapshot-op-locations
"""
    runs = [(run.line, run.passes, bool(run.stop)) for run in run_lines(text, allowed)]
    assert runs == [(4, ("--cse",), False), (6, ("--canonicalize=max-iterations=1",), False), (6, (), True)]


@pytest.mark.parametrize("op, count", [("transform.apply_registered_pass", 1), ("transform.yield", 2)])
def test_a_script_that_names_its_own_passes_is_not_run(allowed, op, count):
    (run,) = run_lines(f"// RUN: mlir-opt %s --cse --transform-interpreter\n{op}\n", allowed)
    assert run.passes == ("--cse", "--transform-interpreter")[:count]


def test_the_test_that_a_pass_breaks_is_found(tmp_path):
    run = "// RUN: my-opt %s --buffer-deallocation-pipeline {} $(touch ran) | FileCheck %s; touch ran\n"
    invalid = "// expected-error@+1 {{unknown}}\nnothing\n// -----\n"
    (tmp_path / "a.mlir").write_text(run.format("--optimize-allocation-liveness") + invalid + FREED_TOO_EARLY)
    (tmp_path / "b.mlir").write_text(run.format("") + FREED_TOO_EARLY)
    done = memlab_command("blame", "--lit", ".", "--json", cwd=tmp_path)
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(row["verdict"], row["pass"]) for row in rows] == [
        ("skipped", None),
        ("fault", "optimize-allocation-liveness"),
        ("safe", None),
    ]
    assert done.returncode == 1 and not (tmp_path / "ran").exists()


def test_a_slow_test_is_undecided_and_the_suite_goes_on(tmp_path):
    (tmp_path / "a.mlir").write_text("// RUN: my-opt %s --cse\n" + FREED_TOO_EARLY)
    (tmp_path / "b.mlir").write_text("// RUN: my-opt %s --my-own\n")
    done = memlab_command("blame", "--lit", ".", "--timeout", "0.001", cwd=tmp_path)
    assert "give it longer with --timeout" in done.stdout and "2 tests: 2 undecided" in done.stdout
    assert done.returncode == 3
