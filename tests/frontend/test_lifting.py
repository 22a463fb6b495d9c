"""Weights are lifted out of the text, and nothing that a user sees shows it."""

import gc
import random
import struct
import subprocess

import pytest
from support import require

import memlab
from harness.models import FORMS, model
from harness.processes import MEMLAB
from memlab import weights
from memlab.frontend.listing import listing
from memlab.frontend.tool import OptTool
from memlab.frontend.weights import lifting
from memlab.frontend.weights.bytecode import lift_bytecode
from memlab.frontend.weights.needed import weights_needed

BUFFERIZE = "one-shot-bufferize=bufferize-function-boundaries"
DIGITS = random.Random(0).randbytes(2048).hex().upper()
ELEMENTS = struct.unpack("<512i", bytes.fromhex(DIGITS))


def constant(digits=DIGITS, type_="tensor<512xi32>", name="w"):
    return f'%{name} = arith.constant dense<"0x{digits}"> : {type_}'


def function(*lines):
    return "func.func @main() {\n  " + "\n  ".join(lines) + "\n  return\n}\n"


def printing(name, type_="tensor<512xi32>"):
    return f"%i{name} = arith.constant 300 : index\n%e{name} = tensor.extract %{name}[%i{name}] : {type_}\nvector.print %e{name} : i32"


def seen(data, *passes):
    try:
        program = memlab.load(data)
        program = program.apply(*passes).result if passes else program
    except memlab.MemlabError as error:
        return str(error)
    lines = [line.text for line in listing(program.module, program.tool)]
    places = [(op.line, op.column, op.attr("value")) for op in program.module.walk()]
    return program.text(), program.text(locations=True, generic=True), lines, places


def assert_same_without_lifting(monkeypatch, data, *passes):
    lifted = seen(data, *passes)
    monkeypatch.setattr(lifting, "FEWEST_DIGITS", 1 << 40)
    assert lifted == seen(data, *passes)


@pytest.mark.parametrize("form", FORMS)
def test_a_model_is_deallocated_as_without_lifting(form, monkeypatch):
    require("mlir-opt-22")
    data = model(form, 0.02, layers=3)
    assert len(memlab.load(data).module.source.weights) == 3
    assert_same_without_lifting(monkeypatch, data, BUFFERIZE, "deallocate")


@pytest.mark.parametrize("form", FORMS[:3])
def test_the_tool_gets_no_weights_to_bufferize_check_or_print(form, monkeypatch):
    sizes, run = [], OptTool._run
    monkeypatch.setattr(OptTool, "_run", lambda *given: sizes.append(len(given[2])) or run(*given))
    program = memlab.load(model(form, 0.3, layers=3)).apply(BUFFERIZE, "deallocate").result
    assert program.check().verdict == "safe"
    assert len(program.text()) > 600_000
    assert max(sizes) < 10_000


ODD = {
    "lower case": function(constant(DIGITS.lower())),
    "splat": function(constant("0000803F" * 512)),
    "too short": function(constant(DIGITS[:-8])),
    "too long": function(constant(DIGITS + "00")),
    "not hex": function(constant(DIGITS[:-1] + "G")),
    "bits": function(constant(type_="tensor<16384xi1>")),
    "vector": function(constant(type_="vector<512xi32>")),
    "alias": "!t = tensor<512xi32>\n" + function(constant(type_="!t")),
    "comment": function("// " + constant()),
    "two on a line": function(constant() + " " + constant(name="v")),
    "error on the line": function(constant() + " {"),
    "defined twice": function(constant(), constant()),
    "parts": function(constant()) + "// -----\n" + function(constant()),
    "windows": "\ufeff" + function(constant() + ' loc("né%")').replace("\n", "\r\n"),
    "llvm": f'llvm.mlir.global @w(dense<"0x{DIGITS}"> : tensor<512xi32>) : !llvm.array<512 x i32>',
    "tosa": function(
        f'%w = "tosa.const"() <{{values = dense<"0x{DIGITS}"> : tensor<512xi32>}}> : () -> tensor<512xi32>'
    ),
}


@pytest.mark.parametrize("name", ODD)
def test_odd_literals_load_or_fail_as_without_lifting(name, monkeypatch):
    assert_same_without_lifting(monkeypatch, ODD[name].encode())


@pytest.mark.parametrize("flag", ["canonicalize", "cse", BUFFERIZE])
def test_passes_fold_and_merge_as_without_lifting(flag, monkeypatch):
    middle_differs = DIGITS[:2400] + "00000000" + DIGITS[2408:]
    decimal = f"%c = arith.constant dense<{list(ELEMENTS)}> : tensor<512xi32>"
    lines = [
        constant(name="a"),
        constant(DIGITS.lower(), name="b"),
        decimal,
        constant(middle_differs, name="d"),
    ]
    assert_same_without_lifting(monkeypatch, function(*lines, *map(printing, "abcd")), flag)


@pytest.mark.parametrize("flag", ["canonicalize", "linalg-fuse-elementwise-ops"])
def test_a_folding_pass_gets_only_the_weights_that_it_may_fold(flag, monkeypatch):
    text = f"""func.func @f(%x: tensor<16x32xi32>, %out: tensor<16x32xi32>) -> tensor<16x32xi32> {{
      {constant(DIGITS, "tensor<32x16xi32>", "a")}
      {constant(DIGITS[::-1], "tensor<16x32xi32>", "b")}
      %t = linalg.transpose ins(%a : tensor<32x16xi32>) outs(%out : tensor<16x32xi32>) permutation = [1, 0]
      %y = linalg.add ins(%t, %b : tensor<16x32xi32>, tensor<16x32xi32>) outs(%x : tensor<16x32xi32>) -> tensor<16x32xi32>
      return %y : tensor<16x32xi32>
    }}"""
    module = memlab.load(text).module
    assert ["".join(one.chunks()) for one in weights_needed(module, [f"--{flag}"])] == [DIGITS]
    assert weights_needed(module, ["--some-other-pass"]) is None
    assert_same_without_lifting(monkeypatch, text, flag)


@pytest.mark.parametrize("form", FORMS[:3])
def test_a_model_is_lowered_as_without_lifting(form, monkeypatch):
    passes = (BUFFERIZE, "canonicalize", "convert-linalg-to-loops", "canonicalize")
    assert_same_without_lifting(monkeypatch, model(form, 0.01, layers=2), *passes)


def bytecode(text, *flags):
    require("mlir-opt-22")
    command = ["mlir-opt-22", "--allow-unregistered-dialect", "--emit-bytecode", *flags]
    return subprocess.check_output(command, input=text.encode())


def with_blobs(*lines, alignment="04"):
    uses = (
        "%b = arith.constant dense_resource<b> : tensor<512xi32>",
        "%s = arith.constant dense_resource<s> : tensor<1xi32>",
    )
    blobs = f'b: "0x{alignment}000000{DIGITS}",\ns: "0x0400000001020304"'
    return function(*uses, *lines) + f"{{-#\ndialect_resources: {{ builtin: {{\n{blobs}\n}} }}\n#-}}"


MIXED = with_blobs(constant(DIGITS[::-1]), constant(DIGITS[::-1], "tensor<256xi64>", "v"))
IN_BYTECODE = {
    **{name: ODD[name] for name in ("splat", "vector", "llvm", "tosa")},
    "blobs and constants": MIXED,
    "bits": function(constant(), constant(DIGITS[::-1], "tensor<16384xi1>", "v")),
    "another op": function(
        constant(), f'"my.op"() {{w = dense<"0x{DIGITS[::-1]}"> : tensor<512xi32>}} : () -> ()'
    ),
}


@pytest.mark.parametrize("name", IN_BYTECODE)
def test_bytecode_loads_as_without_lifting(name, monkeypatch):
    assert_same_without_lifting(monkeypatch, bytecode(IN_BYTECODE[name]))


@pytest.mark.parametrize("version", [1, 6])
def test_the_tool_gets_no_weights_of_bytecode(version, monkeypatch):
    data = bytecode(MIXED, f"--emit-bytecode-version={version}")
    sizes, run = [], OptTool._run
    monkeypatch.setattr(OptTool, "_run", lambda *given: sizes.append(len(given[2])) or run(*given))
    assert memlab.load(data).module.source.weights == memlab.load(MIXED).module.source.weights
    assert max(sizes) < len(DIGITS) // 2


@pytest.mark.parametrize("tool", [None, "mlir-opt-22"])
def test_bytecode_keeps_blobs_that_are_aligned_beyond_standard_input(tool):
    text = with_blobs(alignment="80").replace("0x0400000001020304", "0x0010000001020304")
    resources = [memlab.load(x, opt_tool=tool).text().partition("{-#")[2] for x in (bytecode(text), text)]
    assert resources[0] == resources[1]
    assert '"0x0010000001020304"' in resources[0]


def test_damaged_bytecode_is_left_to_the_tool():
    data, rng = bytecode(MIXED), random.Random(0)
    assert all(lift_bytecode(data[:end], set()) == data[:end] for end in range(4, 200))
    for at in [*range(4, 200), *range(len(data) - 300, len(data))]:
        assert lift_bytecode(data[:at] + rng.randbytes(1) + data[at + 1 :], set()).startswith(data[:4])


@pytest.mark.parametrize("form", ["constants", "blobs", "bytecode"])
@pytest.mark.parametrize("output", ["model.mlir", "other.mlir"])
def test_the_command_prints_the_weights_of_a_file(form, output, tmp_path):
    require("mlir-opt-22")
    data = model(form, 0.2, layers=2)
    (tmp_path / "model.mlir").write_bytes(data)
    subprocess.run([*MEMLAB, "opt", "model.mlir", "--no-passes", "-o", output], cwd=tmp_path, check=True)
    assert (tmp_path / output).read_text() == memlab.load(data).text()


def test_a_reduced_program_has_no_weights_or_stand_ins():
    allocation = "%m = memref.alloc() : memref<512xi32>"
    index = "%e = tensor.extract %w[%c] : tensor<512xi32>\n%is = arith.cmpi sle, %e, %e : i32"
    frees = "memref.dealloc %m : memref<512xi32>\n" * 2
    text = function(
        constant(), allocation, "%c = arith.constant 3 : index", index, f"scf.if %is {{\n{frees}}}"
    )
    reduced = str(memlab.reduce(memlab.load(text)).program)
    assert "memref.dealloc" in reduced
    assert "dense_resource" not in reduced
    assert DIGITS not in reduced


def test_a_run_reads_the_weights():
    blob = "%b = arith.constant dense_resource<b> : tensor<512xi32>"
    resources = f'{{-#\ndialect_resources: {{ builtin: {{\n  b: "0x04000000{DIGITS}"\n}} }}\n#-}}'
    program = memlab.load(function(constant(), blob, printing("w"), printing("b")) + resources)
    assert weights.has_stand_in(program.module.resources[0])
    assert program.run().output.split() == [str(ELEMENTS[300])] * 2


def test_the_stages_of_a_log_share_weights_that_outlive_it():
    text = model("constants", 0.02, layers=3).decode()
    outcome = OptTool().run(["--cse", f"--{BUFFERIZE}", "--mlir-print-ir-after-all"], text)
    first, last = (stage.program for stage in memlab.load_log(outcome.errors.encode()))
    gc.collect()
    assert len(first.module.source.weights) == 3
    assert first.module.source.weights == last.module.source.weights
    assert last.text().split() == outcome.output.split()


@pytest.mark.parametrize("key", ["w", '"layer.w"', '"layer/é"'])
def test_a_run_reads_the_blob_of_its_own_part(key):
    def part(digits):
        body = function(f"%w = arith.constant dense_resource<{key}> : tensor<512xi32>", printing("w"))
        return f'{body}{{-#\ndialect_resources: {{\nbuiltin: {{\n{key}: "0x04000000{digits}"\n}}\n}}\n#-}}\n'

    program = memlab.load(part(DIGITS) + "// -----\n" + part("07000000" * 512))
    for each in (program, program.deallocate().result):
        assert [each.run(f"#{n}::main").output for n in (0, 1)] == [f"{ELEMENTS[300]}\n", "7\n"]
