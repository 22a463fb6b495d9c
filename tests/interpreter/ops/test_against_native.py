"""The interpreter must print and decide what compiled code does."""

import itertools
import subprocess

import pytest
from support import cases, corpus_folder, require, run_natively

import memlab
from benchmarks.interpreter.against_native import compare_generated, differences
from harness import generator


def assert_agrees(text, timed=False):
    outcome, result = run_natively(text), memlab.load(text).run()
    assert outcome.verdict in ("safe", "leak"), outcome.detail
    assert not result.reason
    if "base@" not in outcome.stdout:
        assert result.output.split("\n") == outcome.stdout.split("\n")
    assert differences(result, outcome, timed) == []


@pytest.mark.parametrize("lifetimes_only", [False, True])
@pytest.mark.parametrize("path", cases("faulty") + cases("safe"))
def test_cases_get_the_verdict_on_their_first_line(path, lifetimes_only):
    result = memlab.load(path).run(lifetimes_only=lifetimes_only)
    assert (result.faults[0].kind if result.faults else result.verdict) == path.read_text().split()[2]


@pytest.mark.parametrize("path", cases("ops"))
def test_programs(path):
    assert_agrees(path.read_text())


def test_generated_programs_before_and_after_deallocation():
    require("mlir-opt-22", "mlir-translate-22", "clang-22", "llvm-config-22")
    assert compare_generated(range(10)) == []


@pytest.mark.parametrize("name", ["conv2d-nhwc-fhwc", "matmul-blis-vectorization", "vector-transfer-write"])
def test_corpus(name):
    assert_agrees(min(corpus_folder().rglob(f"*__{name}.0.mlir")).read_text(), timed=True)


def printing_program(type_, values, forms):
    """Applies each form to every pair of values, as scalars and as vectors."""
    pairs = list(itertools.product(values, repeat=2))
    wide = f"vector<{len(pairs)}x{type_}>"
    lines = [f"%k{i} = arith.constant {v} : {type_}" for i, v in enumerate(values)]
    lines += [
        f"%{n} = arith.constant dense<[{', '.join(p[i] for p in pairs)}]> : {wide}"
        for i, n in enumerate("ab")
    ]
    uses = [(f"%k{values.index(a)}", f"%k{values.index(b)}", type_, "{}") for a, b in pairs]
    for number, ((form, result), (a, b, t, shape)) in enumerate(
        itertools.product(forms, [*uses, ("%a", "%b", wide, f"vector<{len(pairs)}x{{}}>")])
    ):
        out = shape.format(result or type_)
        lines += [f"%r{number} = {form.format(a=a, b=b, t=t, r=out)}", f"vector.print %r{number} : {out}"]
    return "func.func @main() {\n" + "\n".join(lines) + "\nreturn\n}"


def binary(names):
    return [(f"{name} {{a}}, {{b}} : {{t}}", None) for name in names.split()]


def comparisons(op, predicates):
    return [(f"{op} {predicate}, {{a}}, {{b}} : {{t}}", "i1") for predicate in predicates.split()]


@pytest.mark.parametrize("bits", [5, 32, 64])
def test_integer_arithmetic(bits):
    values = [str(v) for v in (3, -7, 2 ** (bits - 1) - 1, -(2 ** (bits - 1)))]
    names = "addi subi muli divsi divui remsi remui ceildivsi ceildivui floordivsi andi ori xori maxsi minsi maxui minui"
    forms = binary(" ".join(f"arith.{name}" for name in names.split()))
    forms += comparisons("arith.cmpi", "eq ne slt sle sgt sge ult ule ugt uge")
    forms += [(f"math.{name} {{a}} : {{t}}", None) for name in ("ctlz", "cttz", "ctpop")]
    casts = {"trunci": "i3", "sitofp": "f32", "uitofp": "f64", "index_cast": "index", "index_castui": "index"}
    forms += [(f"arith.{name} {{a}} : {{t}} to {{r}}", result) for name, result in casts.items()]
    assert_agrees(printing_program(f"i{bits}", values, forms))


def test_shifts():
    assert_agrees(printing_program("i8", ["0", "3", "7"], binary("arith.shli arith.shrui arith.shrsi")))


def test_float_arithmetic():
    values = ["0.1", "-2.5", "3.0e38", "-0.0", "0x7FC00000"]
    forms = binary("arith.addf arith.subf arith.mulf arith.maximumf arith.minimumf math.copysign")
    forms += comparisons("arith.cmpf", "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true")
    unary = "absf ceil floor round roundeven trunc exp tanh sin"
    forms += [(f"math.{name} {{a}} : {{t}}", None) for name in unary.split()]
    forms += [("arith.extf {a} : {t} to {r}", "f64"), ("arith.bitcast {a} : {t} to {r}", "i32")]
    assert_agrees(printing_program("f32", values, forms))
    forms = binary("arith.divf arith.remf math.powf arith.maxnumf math.atan2") + [
        ("math.rsqrt {a} : {t}", None),
        ("math.log {a} : {t}", None),
    ]
    assert_agrees(printing_program("f64", ["0.3", "7.0", "1.0e300"], forms))


def test_mlir_accepts_the_restricted_generator():
    require("mlir-opt-22")
    text = "// -----\n".join(generator.program(seed, **generator.UPSTREAM_CORRECT) for seed in range(10))
    command = ["mlir-opt-22", "--split-input-file", "--buffer-deallocation-pipeline"]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
