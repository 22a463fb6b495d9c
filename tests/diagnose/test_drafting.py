import re
import tomllib

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import memlab
from memlab import Contracts
from memlab.cli import main
from memlab.ir.syntax import quote

TEXT = """\
func.func private @release(memref<4xf32>)
func.func private @show(memref<4xf32>)
func.func @f(%n: index) {
  %a = "npu.alloc"() : () -> memref<4xf32>
  %unrelated = "npu.clock"() : () -> i8
  "npu.repeat"(%n) ({
    "npu.fill"(%a, %n) : (memref<4xf32>, index) -> ()
    "npu.end"() : () -> ()
  }) : (index) -> ()
  func.call @show(%a) : (memref<4xf32>) -> ()
  func.call @release(%a) : (memref<4xf32>) -> ()
  return
}
"""
ANSWERS = {
    "npu.alloc": {"fresh": "0"},
    "npu.repeat": {"regions": '"once"'},
    "npu.end": {"role": '"yield"'},
    "npu.fill": {"writes": "0"},
    "@release": {"frees": "0"},
}


@pytest.fixture(scope="module")
def program():
    return memlab.load(TEXT, name="f.mlir")


def filled(draft, keys):
    """With the answers for these keys, and [] for their other facts."""
    blocks = draft.split("\n\n")
    for key in keys:
        (i,) = (i for i, block in enumerate(blocks) if re.match(rf'\[\w+\."{key}"\]', block))
        answers = ANSWERS[key]
        blocks[i] = re.sub(
            r'(?m)^(\w+) = "\?"', lambda m, a=answers: f"{m[1]} = {a.get(m[1], '[]')}", blocks[i]
        )
    return "\n\n".join(blocks)


def test_the_entries_fit_their_ops(program):
    draft = memlab.draft_contracts(program)
    ops, functions = (tomllib.loads(draft)[section] for section in ("ops", "functions"))
    assert {*ops, *functions} == set(ANSWERS)
    assert list(ops["npu.alloc"]) == ["fresh", "allocator"]
    assert "fresh" not in ops["npu.fill"]
    assert '# (memref<4xf32>, index) -> ()\n# f.mlir:7: "npu.fill"(%a, %n)' in draft
    assert '# [functions."@show"]' in draft


@pytest.mark.parametrize("left", ANSWERS)
def test_one_open_choice_proves_nothing_and_is_named(program, left):
    text = filled(memlab.draft_contracts(program), set(ANSWERS) - {left})
    partly = program.with_contracts(Contracts.from_toml(text, "k.toml"))
    result = partly.check()
    assert (result.verdict, len(result.questions)) == ("undecided", 1)
    line = int(re.search(r"line (\d+) of k.toml", result.questions[0].remedy)[1])
    assert line == next(i for i, row in enumerate(text.split("\n"), 1) if re.match(r'\w+ = "\?"', row))
    assert partly.run("f", 1, lifetimes_only=True).verdict == "undecided"
    with pytest.raises(memlab.Refusal, match=rf"line {line} of k.toml"):
        partly.deallocate()


def test_a_filled_file_gives_a_verdict(program):
    contracts = Contracts.from_toml(filled(memlab.draft_contracts(program), ANSWERS))
    assert program.with_contracts(contracts).check().verdict == "safe"
    assert contracts.declared["npu.fill"].frees == ()


def test_an_emptied_entry_stays_open_also_under_a_line_for_its_dialect(program):
    text = filled(memlab.draft_contracts(program), set(ANSWERS) - {"npu.fill"})
    text = re.sub(r'(?m)^\w+ = "\?".*\n', "", text) + '[dialects]\nnpu = { reads = "all" }\n'
    (question,) = program.with_contracts(Contracts.from_toml(text)).check().questions
    assert question.op.name == "npu.fill" and "the entry is empty" in question.remedy


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8))
@example('"]\n[ops.x]\\#\x7f\u2028é😀')
@example("*")
def test_users_text_stays_text(odd):
    op, function = quote(f"npu.{odd}"), quote(f"free{odd}")
    text = f"""func.func private @{function}(memref<f32>)
    func.func @f(%a: memref<f32>) {{
      {op}(%a) : (memref<f32>) -> ()
      func.call @{function}(%a) : (memref<f32>) -> ()
      return
    }}"""
    program = memlab.load(text, name=f"{odd}\n.mlir")
    contracts = Contracts.from_toml(memlab.draft_contracts(program))
    assert not contracts.declared and f"@free{odd}" in contracts.open
    assert set(contracts.open) <= {f"@free{odd}", program.functions[0].walk()[1].name}
    assert all('"?"' in place.source_line for place in contracts.open.values())


def test_the_command_reads_folders_parts_and_logs_and_keeps_what_is_known(tmp_path, capsys):
    def using(name):
        return f'func.func @f(%a: memref<f32>) {{\n  "npu.{name}"(%a) : (memref<f32>) -> ()\n  return\n}}\n'

    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.mlir").write_text(f"{using('known')}// -----\n{using('part')}// -----\nbad\n")
    dumps = (f"// -----// IR Dump After CSE (cse) //----- //\n{using(n)}\n\n" for n in "xy")
    log, known, out = tmp_path / "b.log", tmp_path / "k.toml", tmp_path / "new.toml"
    log.write_text("".join(dumps))
    known.write_text('version = 1\n[ops]\n"npu.known" = { reads = 0 }\n')
    command = ["contracts", str(tmp_path / "in"), str(log), "--contracts", str(known), "-o"]
    assert main([*command, str(out)]) == 2
    assert "a.mlir:11:1: error" in capsys.readouterr().err
    written = Contracts.load(out)
    assert (set(written.declared), set(written.open)) == ({"npu.known"}, {"npu.part", "npu.x", "npu.y"})
    for kept in (out, known, log, tmp_path / "in" / "a.mlir"):
        before = kept.read_text()
        assert main([*command, str(kept)]) == 2
        assert kept.read_text() == before
    assert main(["contracts", str(log), "--contracts", str(out)]) == 0
    assert capsys.readouterr().out == out.read_text()


def test_an_op_on_a_type_of_its_dialect_is_asked_about_resources_and_tokens():
    program = memlab.load("""func.func @f(%s: !rt.stream) {
      %a, %done = "rt.upload"(%s) : (!rt.stream) -> (!rt.tile<4xf32>, !rt.event)
      return
    }""")
    facts = tomllib.loads(memlab.draft_contracts(program))["ops"]["rt.upload"]
    assert {"fresh", "bytes", "signals", "stream"} <= set(facts) and "regions" not in facts


@pytest.mark.parametrize("handle", ["!llvm.ptr", "!rt.handle"])
def test_the_functions_of_a_runtime_are_listed_whatever_their_names(handle):
    text = """func.func private @rt_alloc() -> H
    func.func private @rt_enqueue(H)
    func.func private @rt_destroy(H)
    func.func @f() { %h = call @rt_alloc() : () -> H
      call @rt_enqueue(%h) : (H) -> ()
      call @rt_destroy(%h) : (H) -> ()
      return }"""
    draft = memlab.draft_contracts(memlab.load(text.replace("H", handle)))
    assert set(tomllib.loads(draft)["functions"]) == {"@rt_alloc", "@rt_enqueue", "@rt_destroy"}
