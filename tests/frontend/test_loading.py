import subprocess
import sys
from pathlib import Path

import pytest
from support import corpus_rows, memlab_command, require

import memlab
from memlab.frontend.listing import listing
from memlab.frontend.tool import OptTool
from memlab.limits import MAX_NESTING

PROGRAM = """\
// Gewichte für das Modell
func.func @f(%weights: memref<4xf32>, %flag: i1, %n: index) -> memref<4xf32> {
  %0 = arith.constant 0 : index
  %even, %odd = scf.for %i = %0 to %n step %n iter_args(%p = %weights, %q = %weights) -> (memref<4xf32>, memref<4xf32>) {
    %sum = memref.alloc() : memref<4xf32>
    linalg.add ins(%p, %q : memref<4xf32>, memref<4xf32>) outs(%sum : memref<4xf32>)
    scf.yield %sum, %p : memref<4xf32>, memref<4xf32>
  }
  %meta:4 = memref.extract_strided_metadata %odd : memref<4xf32> -> memref<f32>, index, index, index
  vector.print %meta#2 : index
  cf.cond_br %flag, ^left(%even : memref<4xf32>), ^right
^left(%chosen: memref<4xf32>):
  return %chosen : memref<4xf32>
^right:
  return %odd : memref<4xf32>
}
"""


def test_names_and_lines_survive():
    program = memlab.load(PROGRAM)
    assert [
        (name, program.value(name).line) for name in ("weights", "odd", "q", "sum", "meta#2", "chosen")
    ] == [
        ("weights", 2),
        ("odd", 4),
        ("q", 4),
        ("sum", 5),
        ("meta#2", 9),
        ("chosen", 12),
    ]
    text = str(program)
    assert "%even, %odd = scf.for %i = %0 to %n step %n iter_args(%p = %weights, %q = %weights)" in text
    assert "%meta:4 = memref.extract_strided_metadata %odd" in text and "vector.print %meta#2" in text
    assert "cf.cond_br %flag, ^left(%even : memref<4xf32>), ^right" in text and "^right:\n" in text
    assert str(memlab.load(text)) == text


def test_listing_ties_lines_to_ops_and_names_to_values():
    program = memlab.load(PROGRAM)
    lines = listing(program.module, program.tool)
    line = next(line for line in lines if "linalg.add" in line.text)
    assert line.op.line == 6
    assert [value for _, value in line.pieces if value] == [program.value(name) for name in ("p", "q", "sum")]
    assert [line.text.strip() for line in lines if line.block] == [
        "^left(%chosen: memref<4xf32>):",
        "^right:",
    ]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.rstrip().encode(),
    ],
    ids=["crlf", "cr", "bom", "no-final-newline"],
)
def test_files_as_people_save_them(tmp_path, save):
    path = tmp_path / "größe und maß.mlir"
    path.write_bytes(save(PROGRAM))
    program = memlab.load(path)
    assert str(program) == str(memlab.load(PROGRAM))
    assert program.value("chosen").line == 12


def test_names_after_non_ascii_text_on_the_same_line():
    program = memlab.load(
        'func.func @f() attributes {s = "äöü"} { %mine = memref.alloc() : memref<f32> return }'
    )
    assert program.value("mine").op.name == "memref.alloc"


def test_own_locations_are_kept_and_lines_are_those_of_the_file():
    program = memlab.load(
        '#l = loc("model.py":70:1)\nfunc.func @f(%in: memref<f32> loc("x")) {\n'
        '  %w = memref.alloc() : memref<f32> loc("weights"(#l))\n  return loc(#l)\n}'
    )
    assert (program.value("w").line, program.value("in").line) == (3, 2)
    assert 'loc("weights"("model.py":70:1))' in program.text(locations=True)


def test_parts_keep_their_lines_and_may_repeat_symbols():
    part = "func.func @f() {\n  %a = memref.alloc() : memref<f32>\n  return\n}\n"
    program = memlab.load(f"{part}// -----\n// ------------\n{part}// -----\n")
    assert [op.line for op in program.module.walk() if op.name == "memref.alloc"] == [2, 8]
    output = str(program.deallocate().result)
    assert output.count("// -----\n") == 2 and output.count("memref.dealloc %a") == 2


def test_a_marker_between_functions_that_belong_together():
    program = memlab.load(
        "func.func @a() {\n  return\n}\n// -----\nfunc.func @b() {\n  call @a() : () -> ()\n  return\n}"
    )
    assert len(program.module.parts) == 1 and len(program.functions) == 2


def test_resources_and_bytecode(tmp_path):
    text = (
        "memref.global constant @g : memref<2xi32> = dense_resource<blob>\n"
        "func.func @f() {\n  %a = memref.alloc() : memref<f32>\n  return\n}\n"
        '{-# dialect_resources: { builtin: { blob: "0x040000000100000002000000" } } #-}\n'
    )
    path = tmp_path / "program.mlirbc"
    subprocess.run([OptTool().path, "--emit-bytecode", "-o", path], input=text.encode(), check=True)
    for program in (memlab.load(text), memlab.load(path)):
        assert "0x040000000100000002000000" in str(program.apply("cse", "deallocate").result)
        assert next(op.line for op in program.module.walk() if op.name == "memref.alloc") == 3


def test_a_use_above_its_definition():
    program = memlab.load(
        "func.func @f() {\n  cf.br ^b\n^a:\n  vector.print %x : i1\n  return\n^b:\n  %x = arith.constant true\n  cf.br ^a\n}"
    )
    assert next(op for op in program.module.walk() if op.name == "vector.print").operands == [
        program.value("x")
    ]


def test_generic_form_is_kept_where_custom_syntax_would_not_read_back():
    wait = '"memref.dma_wait"(%tag, %i, %i) {note = 1} : (memref<1xi32>, index, index) -> ()'
    text = str(memlab.load(f"func.func @f(%tag: memref<1xi32>, %i: index) {{ {wait} return }}"))
    assert "note = 1" in str(memlab.load(text))


def test_a_switch_so_large_that_its_cases_are_printed_in_hex():
    arms = ", ".join(f"{n - 5}: ^bb1" for n in range(300))
    program = memlab.load(
        f"func.func @f(%i: i32) {{ cf.switch %i : i32, [default: ^bb1, {arms}] ^bb1: return }}"
    )
    assert program.functions[0].walk()[1].integers("case_values") == tuple(range(-5, 295))


@pytest.mark.parametrize("parts", [1, 2])
def test_the_bundled_tool_reads_the_index_dialect(parts):
    part = "func.func @f(%n: index) -> index { %twice = index.add %n, %n\n return %twice : index }"
    program = memlab.load("\n// -----\n".join([part] * parts))
    assert str(program.apply("cse").result).count("%twice = index.add %n, %n") == parts
    with pytest.raises(memlab.InputError, match="<text>:1:59: error: use of undeclared"):
        memlab.load(part.replace("%n, %n", "%n, %m"))


def test_an_attribute_that_spans_lines():
    program = memlab.load('"my.op"() {a = #my.table<(1, 2)\n(3, 4)>} : () -> ()\n"my.next"() : () -> ()')
    assert [op.name for op in program.module.walk()[1:]] == ["my.op", "my.next"]
    assert "(3, 4)>" in str(program)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "in.mlir: error: there is no MLIR"),
        (b"// nothing\n", "there is no MLIR"),
        (PROGRAM[:300].encode(), "in.mlir:5:"),
        (b"\x7fELF\x00\x01", "neither UTF-8 text nor MLIR bytecode"),
        (b"// caf\xe9\nmodule {}", "in.mlir:1:7: error: byte 0xe9 is not UTF-8"),
        (b"ML\xefR\x01", "in.mlir: error:"),
        (
            b"\n%x = xegpu.thing : i32",
            "in.mlir:2:6: error: iree-opt has no dialect 'xegpu'; pass an opt tool",
        ),
        (b"module {" * (MAX_NESTING + 1), f"deeper than the limit of {MAX_NESTING}"),
    ],
    ids=["empty", "comment", "truncated", "binary", "latin-1", "cut-bytecode", "dialect", "deep"],
)
def test_bad_input_is_one_clear_error_and_spares_the_output(tmp_path, data, message):
    (tmp_path / "in.mlir").write_bytes(data)
    (tmp_path / "out.mlir").write_text("precious")
    done = memlab_command("opt", "in.mlir", "-o", "out.mlir", cwd=tmp_path)
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr
    assert (tmp_path / "out.mlir").read_text() == "precious"


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in tools are shell scripts")
@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("kill -SEGV $$", "crashed (signal 11)"),
        ("exec sleep 30", "did not finish"),
        ("echo hello", "not generic MLIR"),
    ],
)
def test_a_broken_opt_tool(tmp_path, monkeypatch, script, message):
    tool = tmp_path / "my-opt"
    tool.write_text(f"#!/bin/sh\n{script}\n")
    tool.chmod(0o755)
    monkeypatch.setenv("MEMLAB_OPT_TIMEOUT", "1")
    done = memlab_command("opt", "-", "--opt-tool", tool, stdin=PROGRAM)
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--opt-tool", "no-such-opt"], "cannot run the opt tool 'no-such-opt'"),
        (["-o", "no/such/folder.mlir"], "cannot write the file"),
        (["--no-such-pass"], "has a pass --no-such-pass; name a tool that has it"),
        (["--expand-realloc=typo"], "has no option 'typo'"),
        (["--function", "g"], "there is no function @g"),
    ],
)
def test_bad_options(tmp_path, words, message):
    done = memlab_command("opt", "-", *words, stdin=PROGRAM, cwd=tmp_path)
    assert done.returncode == 2 and message in done.stderr


def test_output_does_not_depend_on_the_hash_seed(monkeypatch):
    outputs = set()
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        outputs.add(memlab_command("opt", "-", stdin=PROGRAM).stdout)
    assert len(outputs) == 1 and "memref.dealloc" in outputs.pop()


def test_nesting_just_below_the_limit():
    depth = MAX_NESTING - 5
    inner = "%a = memref.alloc() : memref<f32>\n"
    text = "func.func @f(%c: i1) {\n" + "scf.if %c {\n" * depth + inner + "}\n" * depth + "return\n}"
    assert memlab_command("opt", "-", stdin=text).stdout.count("memref.dealloc") == 1


def test_an_old_opt_tool_works_without_names():
    require("mlir-opt-19")
    assert "memref.dealloc" in str(memlab.load(PROGRAM, opt_tool="mlir-opt-19").deallocate().result)


def test_the_corpus_prints_back_as_it_was():
    require("mlir-opt-22")
    tool = OptTool("mlir-opt-22")
    for row in corpus_rows()[::4]:
        printed = str(memlab.load(Path(row["path"]), opt_tool=tool))
        before, after = (
            tool.run(["--mlir-print-op-generic"], t).output for t in (row["path"].read_bytes(), printed)
        )
        assert before == after, row["file"]


def test_attributes_beside_a_long_constant_are_read_whole():
    data = "0000803F00000040" * 1024
    program = memlab.load(f'memref.global constant @w : memref<2048xf32> = dense<"0x{data}">')
    op = program.module.walk()[1]
    for _ in range(2):
        assert (op.symbol, op.attr("constant"), op.attr("value")) == ("w", "", None)
        assert data in op.attr("initial_value")
