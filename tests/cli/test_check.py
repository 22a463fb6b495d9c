import json
import os

from support import CASES, memlab_command

FAULTY = CASES / "faulty" / "zero_trip_result_is_init.mlir"
SAFE = CASES / "safe" / "zero_trip_result_is_init.mlir"
UNKNOWN = 'func.func @f(%a: memref<f32>) {\n  "my.op"(%a) : (memref<f32>) -> ()\n  return\n}'


def test_the_report_reads_as_a_diagnostic():
    done = memlab_command("check", FAULTY)
    assert done.returncode == 1
    assert done.stdout.startswith(f"{FAULTY}:20:3: error: double-free")
    assert all(
        note in done.stdout for note in ("freed here", "is allocated here", "one buffer", "ran 0 times")
    )


def test_safe_says_its_claim_and_undecided_its_remedy():
    safe, undecided = memlab_command("check", SAFE), memlab_command("check", "-", stdin=UNKNOWN)
    assert safe.returncode == 0 and "safe for all inputs" in safe.stdout
    assert (
        undecided.returncode == 3
        and "<stdin>:2:3: warning" in undecided.stdout
        and "[ops]" in undecided.stdout
    )


def test_a_bad_file_does_not_stop_the_rest(tmp_path):
    done = memlab_command(
        "check", "--json", "-j2", SAFE, tmp_path / "absent.mlir", "-", FAULTY, stdin=UNKNOWN
    )
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert [row["verdict"] for row in rows] == ["safe", "error", "undecided", "fault"]
    assert {"kind", "function", "line", "witness"} <= rows[3]["faults"][0].keys()
    assert done.returncode == 2 and len(done.stderr.splitlines()) == 1


def test_saved_witnesses_replay_and_replace_nothing(tmp_path):
    mine = tmp_path / f"{FAULTY.stem}.20.double-free.json"
    mine.write_text("my notes")
    for _ in range(2):
        done = memlab_command("check", "--json", FAULTY, "--witnesses", tmp_path)
    saved = json.loads(done.stdout)["faults"][0]["witness_file"]
    assert mine.read_text() == "my notes" and len(list(tmp_path.iterdir())) == 2
    assert "double-free" in memlab_command("run", FAULTY, "--witness", saved).stderr


def test_output_does_not_depend_on_the_hash_seed():
    files = sorted((CASES / "faulty").glob("*.mlir"))
    first, second = (
        memlab_command("check", *files, env={**os.environ, "PYTHONHASHSEED": seed}) for seed in "12"
    )
    assert first.stdout == second.stdout and first.stdout.endswith("19 files: 19 fault\n")


def test_a_small_fault_needs_neither_numpy_nor_z3():
    done = memlab_command("check", FAULTY, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    assert "memlab.checker" in done.stderr and "numpy" not in done.stderr and "z3" not in done.stderr
