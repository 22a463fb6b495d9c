"""Arrays, Python externals, witnesses and the command line."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from small_functions import ALLOC, FREE, function, kinds
from support import CASES, memlab_command

import memlab
from memlab import Contract, InputError, RegionFlow, Witness
from memlab.interpreter import BufferInput, Keys

STRIDED = "memref<?xi32, strided<[?], offset: ?>>"
FLAG = "%x = memref.load %in[%c1] : $T\n%is = arith.cmpi eq, %x, %k : i32\n"
FREE_IF = "scf.if %is {\n" + FREE + "}"


def test_arrays_go_in_and_come_out():
    body = f"%a = memref.alloc() : $T\nlinalg.add ins(%x, %y : {STRIDED}, $T) outs(%a : $T)\nmemref.store %k, %x[%c0] : {STRIDED}\nreturn %a, %true : $T, i1"
    whole = np.arange(8, dtype=np.int32)
    result = function(body, f"(%x: {STRIDED}, %y: $T) -> ($T, i1)").run("f", whole[::-2], [10, 20, 30, 40])
    assert result.results[0].tolist() == [17, 25, 33, 41] and result.results[1] is True
    assert whole[7] == 7 and result.verdict == "safe"


def test_views_of_one_array_alias_and_the_witness_remembers():
    program = function("memref.store %k, %out[%c1] : $T\n" + ALLOC + FLAG + FREE_IF, "(%in: $T, %out: $T)")
    array = np.zeros(4, np.int32)
    shared = program.run("f", array, array[:])
    assert kinds(shared) == [] and array[1] == 7
    assert kinds(program.run(shared.witness, lifetimes_only=True)) == []
    assert kinds(program.run(Witness("f"), lifetimes_only=True)) == ["leak"]


def test_an_argument_with_another_layout_is_a_fault():
    (fault,) = function("", "(%a: memref<2x3xf32>)").run("f", np.zeros((3, 2), np.float32).T).faults
    assert (
        fault.kind == "bad-layout" and "axis 1: expected stride 1 (contiguous), but it is 2" in fault.message
    )


@pytest.mark.parametrize(
    "arguments",
    [
        (),
        (1,),
        (1, [1, 2, 3, 4], 3),
        (0.5, None),
        (300, None),
        (1, 5),
        (1, np.zeros(4)),
        (1, "x"),
        (1, [[1], [1, 2]]),
    ],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(InputError, match=r"<text>:2:\d+: error"):
        function("", "(%n: i8, %a: $T)").run("f", *arguments)


def test_python_externals():
    before = "func.func private @double($T) -> $T\nfunc.func private @first($T) -> i32"
    body = "%a = func.call @double(%in) : ($T) -> $T\n%x = func.call @first(%a) : ($T) -> i32\nvector.print %x : i32\n"
    program = function(body + FREE, "(%in: $T)", before)
    result = program.run("f", [4, 0, 0, 0], externals={"double": lambda a: a * 2, "@first": lambda a: a[0]})
    assert (result.output, result.verdict, result.allocations) == ("8\n", "safe", 1)
    assert program.run(result.witness).output == "8\n"
    assert kinds(program.run("f", [4] * 4, externals={"double": lambda a: a, "first": np.sum})) == [
        "invalid-free"
    ]


def test_a_witness_gives_contents_results_and_writes(tmp_path):
    before = "func.func private @poll($T) -> i1"
    poll = (
        "%go = func.call @poll(%in) : ($T) -> i1\n%again = func.call @poll(%in) : ($T) -> i1\nscf.if %again {\n"
        + FREE
        + "}\n"
    )
    program = function(ALLOC + poll + FLAG + FREE_IF, "(%in: $T)", before)
    witnesses = {
        "defaults": (Witness("f"), ["leak"]),
        "contents": (Witness("f", [BufferInput(contents={1: 7})]), []),
        "writes": (Witness("f", writes={"@poll": [{0: {1: 7}}]}), []),
        "both": (Witness("f", [BufferInput((4,), {1: 7})], {"@poll": [[False], [True]]}), ["double-free"]),
    }
    for witness, expected in witnesses.values():
        witness.save(tmp_path / "w.json")
        for again in (Witness.load(tmp_path / "w.json"), pickle.loads(pickle.dumps(witness))):
            assert kinds(program.run(again, lifetimes_only=True)) == kinds(program.run(again)) == expected


def test_declared_regions_follow_the_witness():
    body = ALLOC + '"my.repeat"() ({\n' + FREE + '"my.end"() : () -> ()\n}) : () -> ()'
    program = function(body, contracts={"my.repeat": Contract(regions=RegionFlow("body"))})
    verdicts = [
        kinds(program.run(Witness("f", choices={"f/my.repeat#0": times}), lifetimes_only=True))
        for times in ([], [0], [2])
    ]
    assert verdicts == [[], ["leak"], ["double-free"]]
    assert "my.repeat is not supported in a full run" in program.run("f").reason


def test_functions_of_one_name_are_told_apart():
    part = "func.func @f() -> index {{\n%n = arith.constant {} : index\nreturn %n : index\n}}\n"
    program = memlab.load(part.format(1) + "// -----\n" + part.format(2))
    keys = Keys(program.module, program.contracts)
    assert [program.run(Witness(keys.function(f))).results for f in program.functions] == [[1], [2]]
    with pytest.raises(InputError, match="several functions"):
        program.run("f")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        "7",
        '{"version": 3, "entry": "f"}',
        '{"entry": 3}',
        '{"entry": "f", "arguments": [{"shape": "x"}]}',
        '{"entry": "f", "arguments": [{"shape": 0}]}',
        '{"entry": "f", "arguments": [{"same_as": []}]}',
    ],
)
def test_bad_witness_files_are_refused(text, tmp_path):
    (tmp_path / "w.json").write_text(text)
    with pytest.raises(InputError, match=r"w\.json"):
        Witness.load(tmp_path / "w.json")


def test_a_replay_does_not_import_numpy():
    script = "import memlab, sys; r = memlab.load(sys.argv[1]).run(lifetimes_only=True); print(r.verdict, 'numpy' in sys.modules)"
    command = [sys.executable, "-c", script, str(CASES / "faulty/linalg_reads_freed_arena.mlir")]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "fault False\n"


def test_command_line(tmp_path):
    file, saved = tmp_path / "p.mlir", tmp_path / "run.json"
    body = "vector.print %n : index\n" + ALLOC + FLAG + FREE_IF
    function(body, "(%n: index, %in: $T)").save(file)
    done = memlab_command("run", file, "--entry", "f", "--arg", "3", "--arg", "[0, 7, 0, 0]")
    assert (done.returncode, done.stdout) == (0, "3\n")
    done = memlab_command("run", file, "--entry", "f", "--arg", "5", "--arg", "zeros:4", "--json")
    report = json.loads(done.stdout)
    assert done.returncode == 1
    assert [report[key] for key in ("verdict", "output", "allocations", "peak_bytes")] == [
        "fault",
        "5\n",
        1,
        16,
    ]
    saved.write_text(done.stdout)
    done = memlab_command("run", file, "--witness", saved)
    assert (done.returncode, done.stdout) == (1, "5\n") and "error: leak" in done.stderr
    assert memlab_command("run", file).returncode == 2


@pytest.mark.parametrize(
    ("data", "problem"),
    [([], "expected an object"), ({"faults": []}, "no fault to replay"), ({"witness": None}, "no inputs")],
)
def test_json_without_a_witness_is_refused_in_plain_words(data, problem):
    with pytest.raises(InputError, match=problem):
        memlab.Witness.from_json(data)


def test_a_list_element_that_does_not_fit_is_refused():
    program = function("", "(%a: memref<2xi8>)")
    assert program.run("f", [-128, 255]).verdict == "safe"
    with pytest.raises(InputError, match="300 is no i8"):
        program.run("f", [1, 300])
