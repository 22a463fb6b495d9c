import pickle

import pytest
from support import CASES, memlab_command

import memlab
from memlab import Contract, Contracts
from memlab.errors import ContractError

TEXT = """func.func private @release(memref<f32>, i32)
func.func @f(%n: i32, %t: tensor<f32>) {
  %a = memref.alloc() : memref<f32>
  %v, %k = "my.op"(%a, %n) : (memref<f32>, i32) -> (memref<f32>, i32)
  "my.scalar"(%n) : (i32) -> ()
  "my.tensor"(%t) : (tensor<f32>) -> ()
  %r = "my.repeat"(%n, %a) ({
  ^bb0(%i: i32, %x: memref<f32>):
    "my.yield"(%x) : (memref<f32>) -> ()
  }) : (i32, memref<f32>) -> memref<f32>
  call @release(%a, %n) : (memref<f32>, i32) -> ()
  return
}"""
LINES = {"my.op": 4, "my.scalar": 5, "my.tensor": 6, "my.repeat": 7, "my.yield": 9, "release": 11}


@pytest.fixture(scope="module")
def program():
    return memlab.load(TEXT)


def declared(name, facts):
    section = "ops" if "." in name else "functions"
    others = "" if name == "my.yield" else 'my.yield = { role = "yield" }'
    rest = others if section == "ops" else ""
    return Contracts.from_toml(f'[{section}]\n"{name}_not" = {{}}\n"{name}" = {{ {facts} }}\n{rest}')


@pytest.mark.parametrize(
    ("name", "facts", "problem"),
    [
        ("my.op", "frees = 2", "out of range"),
        ("my.op", "reads = [0, -3]", "out of range"),
        ("my.op", "frees = 1", "i32, which is no buffer"),
        ("my.op", 'reads = "1:"', "selects no operand"),
        ("my.op", 'frees = "segment 0"', "0 groups"),
        ("my.op", "fresh = 1", "no buffer"),
        ("my.op", "views = { 0 = 1 }", "no buffer"),
        ("my.op", "aliases = { 2 = 0 }", "out of range"),
        ("my.op", "in_place = { 1 = 0 }", "no buffer"),
        ("my.op", "handles = 0", "is a buffer"),
        ("my.op", 'regions = "once"', "has none"),
        ("my.op", 'role = "yield"', "ends its block"),
        ("my.op", 'role = "branch"', "needs a successor"),
        ("my.op", 'role = "call"', "callee"),
        ("my.op", 'role = "function"', "one region"),
        ("my.scalar", 'frees = "all"', "no buffer"),
        ("my.scalar", 'fresh = "all"', "selects no result"),
        ("my.tensor", "frees = 0", "no buffer"),
        ("my.repeat", 'regions = "choice"', r"passes \(\)"),
        ("my.repeat", 'regions = "while"', "number of regions"),
        ("my.repeat", 'regions = "body"', "takes one as an argument"),
        ("my.repeat", 'regions = { kind = "loop", operands = 0, leading_arguments = 1 }', "the op's last"),
        (
            "my.repeat",
            'regions = { kind = "loop", operands = 1, leading_arguments = 3 }',
            "leading_arguments",
        ),
        ("my.repeat", 'regions = { edges = [["parent", 1], [1, "parent"]] }', "region 1, which is missing"),
        ("my.repeat", 'regions = { edges = [[0, "parent"]] }', "to region 0"),
        ("my.repeat", 'role = "call"', "no regions"),
        ("my.yield", 'role = "yield", forwards = 1', "out of range"),
        ("release", "frees = 1", "no buffer"),
        ("release", "fresh = 0", "out of range"),
    ],
)
def test_a_fact_that_does_not_fit_names_both_lines(program, name, facts, problem):
    with pytest.raises(ContractError, match=problem) as raised:
        program.with_contracts(pickle.loads(pickle.dumps(declared(name, facts))))
    assert [said.line for said in raised.value.diagnostics] == [3, LINES[name]]


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("my.op", 'reads = "all", writes = ":", views = { 0 = 0 }, handles = 1'),
        ("my.scalar", 'reads = "all", writes = "all"'),
        ("my.tensor", "reads = 0"),
        ("my.repeat", 'regions = { kind = "loop", operands = "1:", leading_arguments = 1 }'),
        ("release", "frees = 0"),
    ],
)
def test_facts_that_fit(program, name, facts):
    assert any(name in key for key in program.with_contracts(declared(name, facts)).contracts.declared)


def test_a_dialect_line_need_not_select_anything(program):
    line = {"my.*": Contract(reads="all", writes=1)}
    assert program.with_contracts(line).check().verdict == "undecided"


def test_a_function_that_ends_in_a_yield_is_not_excused_its_leak():
    text = 'func.func @f() {\n%a = memref.alloc() : memref<f32>\n"my.yield"() : () -> ()\n}'
    assert memlab.load(text, contracts=declared("my.yield", 'role = "yield"')).check().verdict != "safe"


def test_the_command_refuses():
    name, line = "contract_mismatch", 4
    file = CASES / "trust" / f"{name}.mlir"
    done = memlab_command("check", file, "--contracts", file.with_suffix(".toml"))
    assert done.returncode == 2 and f"{name}.toml:3:" in done.stderr and f"{name}.mlir:{line}:" in done.stderr


def test_the_advice_lists_facts_and_suggests_no_contract(program):
    remedy = program.check().questions[0].remedy
    assert "(memref<f32>, i32) -> (memref<f32>, i32)" in remedy and "frees" in remedy and "= {" not in remedy
