"""Pipes, odd paths, memory caps and signals, as a shell brings them."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time

import pytest
from support import CASES, memlab_command

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs bash, /dev and /proc")

MEMLAB = f"{shlex.quote(sys.executable)} -m memlab"
PROGRAM = """func.func @main() {
  %a = memref.alloc() : memref<4xf32>
  "my.release"(%a) : (memref<4xf32>) -> ()
  return
}
func.func @same(%x: f32) -> f32 { return %x : f32 }
"""
CONTRACTS = '[ops]\n"my.release" = { frees = 0 }\n'


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "p.mlir").write_text(PROGRAM)
    (tmp_path / "c.toml").write_text(CONTRACTS)

    def run(line):
        command = ["bash", "-c", line.replace("memlab ", f"{MEMLAB} ")]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=120)
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.mark.parametrize("jobs", [1, 2])
def test_contracts_from_a_pipe_reach_every_file(shell, jobs):
    done = shell(f"cat c.toml | memlab check p.mlir p.mlir p.mlir -j{jobs} --contracts -")
    assert done.returncode == 0 and done.stdout.endswith("3 files: 3 safe\n")


@pytest.mark.parametrize("option", ["--contracts", "--opt-tool"])
def test_an_error_that_all_files_meet_is_said_once(shell, option):
    done = shell(f"memlab check p.mlir p.mlir --json {option} absent")
    assert [json.loads(line)["verdict"] for line in done.stdout.splitlines()] == ["error"] * 2
    assert done.returncode == 2 and done.stderr.count("absent") == 1


def test_closed_streams(shell):
    assert shell("memlab check p.mlir --contracts c.toml >&-").returncode == 0
    done = shell("memlab check - <&-")
    assert done.returncode == 2 and "<stdin>: error: cannot read" in done.stderr


def test_output_to_a_stream_keeps_what_the_shell_appends_to(shell):
    done = shell("echo kept > log; memlab opt p.mlir --no-passes -o /dev/stdout >> log; cat log")
    assert done.stdout.startswith("kept\nmodule")


def test_the_name_of_a_folder_makes_no_file(shell, tmp_path):
    assert shell("memlab opt p.mlir --no-passes -o new/").returncode == 2
    assert not (tmp_path / "new").exists()


def test_a_failed_write_leaves_the_old_file(shell, tmp_path):
    done = shell("echo kept > out; ulimit -f 0; memlab opt p.mlir --no-passes -o out")
    assert done.returncode == 2 and (tmp_path / "out").read_text() == "kept\n"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["c.toml", "out", "p.mlir"]


def test_a_report_under_a_memory_cap_and_of_a_latin_1_name(shell):
    done = shell("cp p.mlir $'caf\\xe9.mlir'; ulimit -v 3500000; memlab report caf*.mlir --as-is -o -")
    assert done.returncode == 0 and "<title>caf\ufffd.mlir" in done.stdout


def test_a_report_of_a_log_in_a_pipe(shell, tmp_path):
    dumps = (
        f"// -----// IR Dump After {name} //----- //\n{PROGRAM}" for name in ("CSE (cse)", "SCCP (sccp)")
    )
    (tmp_path / "passes.log").write_text("\n".join(dumps))
    done = shell("cat passes.log | memlab report - -o -")
    assert done.returncode == 0 and "<title>&lt;log&gt;" in done.stdout


def test_a_run_under_a_memory_cap_is_undecided(shell, tmp_path):
    (tmp_path / "big.mlir").write_text(
        "func.func @main() -> memref<4000000000xi8> {\n%a = memref.alloc() : memref<4000000000xi8>\n"
        "return %a : memref<4000000000xi8>\n}"
    )
    done = shell("ulimit -v 3000000; OPENBLAS_NUM_THREADS=1 memlab run big.mlir")
    assert done.returncode == 3 and "ran out of memory" in done.stderr


@pytest.mark.parametrize(("given", "shown"), [("-2.5e-1", "-0.25"), ("-inf", "-inf")])
def test_a_negative_argument_is_no_flag(shell, given, shown):
    assert shell(f"memlab run p.mlir --entry same --arg {given}").stdout == f"{shown}\n"


def test_a_negative_budget_is_refused():
    done = memlab_command("run", CASES / "absent.mlir", "--max-steps", "-1")
    assert done.returncode == 2 and "not negative" in done.stderr


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def stuck_check(tmp_path):
    """A check whose two workers wait for their opt tools, with the ids of each tool and its worker."""
    tool, record, file = tmp_path / "hangs", tmp_path / "ids", tmp_path / "p.mlir"
    tool.write_text(f'#!/bin/sh\necho $$ $PPID >> "{record}"\nexec sleep 100\n')
    tool.chmod(0o755)
    record.touch()
    file.write_text(PROGRAM)
    with subprocess.Popen(
        [sys.executable, "-m", "memlab", "check", "-j2", file, file, "--opt-tool", tool],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            eventually(lambda: len(record.read_text().split()) == 4)
            yield process, [int(word) for word in record.read_text().split()]
        finally:
            subprocess.run(["bash", "-c", f"kill -KILL -- -{process.pid}"], capture_output=True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_workers_and_their_tools(stuck_check, number):
    process, ids = stuck_check
    process.send_signal(number)
    assert process.wait(60) == 128 + number and "Traceback" not in process.stderr.read()
    eventually(lambda: not any(os.path.exists(f"/proc/{each}/exe") for each in ids))


def test_a_killed_worker_does_not_hang_the_check(stuck_check):
    process, ids = stuck_check
    os.kill(ids[1], signal.SIGKILL)
    assert process.wait(60) == 2 and "a worker was killed" in process.stderr.readline()


def test_a_signal_that_arrives_in_a_finaliser_is_not_lost():
    script = """
import signal, time
from memlab.cli import unwind_on_termination
unwind_on_termination()
class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)
Finalised()
time.sleep(30)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (128 + signal.SIGTERM, "")


def test_a_second_termination_lets_the_cleaning_up_finish():
    script = """
import signal
from memlab.cli import unwind_on_termination
unwind_on_termination()
try:
    signal.raise_signal(signal.SIGTERM)
finally:
    signal.raise_signal(signal.SIGTERM)
    print("cleaned up")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (128 + signal.SIGTERM, "cleaned up\n")
