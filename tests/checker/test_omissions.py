"""Nothing is harmless by omission: what memlab does not follow is never "safe", in a check or in a run."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from support import CASES, require

import memlab
from memlab.semantics import Contracts
from memlab.semantics.dialects import BUILTIN

TRUST = {
    "dealloc_tensor": ("fault", "use-after-free"),
    "free_declared_on_memref": ("undecided", "@free"),
    "llvm_only": ("fault", "double-free"),
    "malloc_wrapped": ("fault", "use-after-free"),
    "pointer_linalg_yield": ("undecided", "raw pointer"),
    "set_csr_pointers": ("undecided", "gpu.set_csr_pointers"),
    "sparse_leak": ("fault", "leak"),
    "wait_that_does_not_block": ("fault", "use-after-free"),
}
T = "memref<4xi32>"
ALLOC, FREE = f"%a = memref.alloc() : {T}\n", f"memref.dealloc %a : {T}\n"
ADDRESS = f"""%c0 = arith.constant 0 : index
%e = memref.extract_aligned_pointer_as_index %a : {T} -> index
%i = arith.index_cast %e : index to i64
"""
LOAD = "%p = llvm.inttoptr %j : i64 to !llvm.ptr\n%v = llvm.load %p : !llvm.ptr -> i32\n"
CELL, FROM_CELL = "%m = memref.alloca() : memref<1xi64>\n", "%j = memref.load %m[%c0] : memref<1xi64>\n"
# Each takes the address %i to %j: the first part before the free, and the second after it.
ROUTES = {
    "float": ("%f = arith.bitcast %i : i64 to f64\n", "%j = arith.bitcast %f : f64 to i64\n"),
    "narrow integer": ("%n = arith.trunci %i : i64 to i16\n", "%j = arith.extui %n : i16 to i64\n"),
    "vector": ("%w = vector.broadcast %i : i64 to vector<2xi64>\n", "%j = vector.extract %w[0] : i64 from vector<2xi64>\n"),
    "vector of bytes": (
        "%w = vector.broadcast %i : i64 to vector<1xi64>\n%b = vector.bitcast %w : vector<1xi64> to vector<8xi8>\n",
        "%x = vector.bitcast %b : vector<8xi8> to vector<1xi64>\n%j = vector.extract %x[0] : i64 from vector<1xi64>\n",
    ),
    "tensor": ("%t = tensor.from_elements %i : tensor<1xi64>\n", "%j = tensor.extract %t[%c0] : tensor<1xi64>\n"),
    "tensor body": (
        "%t = tensor.generate { ^bb0(%k: index): tensor.yield %i : i64 } : tensor<1xi64>\n",
        "%j = tensor.extract %t[%c0] : tensor<1xi64>\n",
    ),
    "fill": (CELL + "linalg.fill ins(%i : i64) outs(%m : memref<1xi64>)\n", FROM_CELL),
    "atomic": (CELL + "%o = memref.atomic_rmw assign %i, %m[%c0] : (i64, memref<1xi64>) -> i64\n", FROM_CELL),
    "atomic body": (
        CELL + "%o = memref.generic_atomic_rmw %m[%c0] : memref<1xi64> { ^bb0(%x: i64): memref.atomic_yield %i : i64 }\n",
        FROM_CELL,
    ),
    "affine reduction": (
        '%j = affine.parallel (%k) = (0) to (1) reduce ("addi") -> i64 { affine.yield %i : i64 }\n', "",
    ),
    "scf reduction": (
        """%c1 = arith.constant 1 : index
        %z = arith.constant 0 : i64
        %j = scf.parallel (%k) = (%c0) to (%c1) step (%c1) init (%z) -> i64 {
          scf.reduce(%i : i64) { ^bb0(%x: i64, %y: i64): scf.reduce.return %y : i64 } }
        """, "",
    ),
    "call": ("%j = func.call @same(%i) : (i64) -> i64\n", ""),
    "global": ("%m = memref.get_global @g : memref<1xi64>\nmemref.store %i, %m[%c0] : memref<1xi64>\n", FROM_CELL),
    "pointer to a narrow integer": (
        "%q = llvm.inttoptr %i : i64 to !llvm.ptr\n%n = llvm.ptrtoint %q : !llvm.ptr to i48\n",
        "%j = arith.extui %n : i48 to i64\n",
    ),
    "unknown op": ('%j = "my.hide"(%i) : (i64) -> i64\n', ""),
}  # fmt: skip
HELPERS = 'memref.global "private" @g : memref<1xi64>\nfunc.func private @same(%x: i64) -> i64 { return %x : i64 }\n'
SIZE = "%n = arith.constant 16 : i64\n"
POINTER = "%p = llvm.mlir.zero : !llvm.ptr\n"
# What the question must name, the body of @main, and what stands before it.
GAPS = [
    *((f"@{name}", SIZE + f"%p = llvm.call @{name}(%n) : (i64) -> !llvm.ptr", f"llvm.func @{name}(i64) -> !llvm.ptr")
      for name in ("_Znwm", "get_scratch")),
    *((f"@{name}", ALLOC + f"func.call @{name}(%a) : ({T}) -> ()", f"func.func private @{name}({T})")
      for name in ("cudaFree", "_ZdlPv", "_mlir_ciface_free")),
    ("@mgpuMemcpy", ALLOC + f"func.call @mgpuMemcpy(%a) : ({T}) -> ()\n" + FREE, f"func.func private @mgpuMemcpy({T})"),
    ("my.later", ALLOC + ADDRESS + '"my.later"() ({ %p = llvm.inttoptr %i : i64 to !llvm.ptr }) : () -> ()\n' + FREE, ""),
    ("@calloc", SIZE + "%p = func.call @calloc(%n, %n) : (i64, i64) -> i64", "func.func private @calloc(i64, i64) -> i64"),
    ("@free", ALLOC + f"%f = func.constant @free : ({T}) -> ()\nfunc.call_indirect %f(%a) : ({T}) -> ()\n" + FREE, f"func.func private @free({T})"),
    ("llvm.call", POINTER + "llvm.call %p() : !llvm.ptr, () -> ()", ""),
    ("global_ctors", "", "llvm.func @g() { llvm.return }\nllvm.mlir.global_ctors ctors = [@g], priorities = [0 : i32], data = [#llvm.zero]"),
    ("unrealized_conversion_cast", POINTER + f"%a = builtin.unrealized_conversion_cast %p : !llvm.ptr to {T}\n" + FREE, ""),
    ("emitc.call_opaque", SIZE + 'emitc.call_opaque "free"(%n) : (i64) -> ()', ""),
    ("my.make", '%h = "my.make"() : () -> !my.handle', ""),
    ("my.alloc", '%h = "my.alloc"() : () -> index', ""),
    ("my.take", ALLOC + ADDRESS + '"my.take"(%i) : (i64) -> ()', ""),
    ("async.runtime.create", "%t = async.runtime.create : !async.token", ""),
    ("warp_execute_on_lane_0", ALLOC + f"%l = gpu.lane_id\ngpu.warp_execute_on_lane_0(%l)[32] args(%a : {T}) {{ ^bb0(%x: {T}): memref.dealloc %x : {T} }}", ""),
]  # fmt: skip
REGION = f'"my.run"(%a) ({{ ^bb0(%x: {T}): "my.end"() : () -> () }}) : ({T}) -> ()\n'
TOO_LITTLE = {
    "a token under a dialect's line": ('[dialects]\nmy = { reads = "all" }', f'%t = "my.run"(%a) : ({T}) -> !my.token\n'),
    "a handle under a dialect's line": ('[dialects]\nmy = { reads = "all" }', f'%h = "my.run"(%a) : ({T}) -> !my.view\n'),
    "a token of a named op": ('[ops]\n"my.run" = { reads = "all" }', f'%t = "my.run"(%a) : ({T}) -> !my.token\n'),
    "a region operand": ('[dialects]\nmy = { reads = "all", regions = "body" }', REGION),
}  # fmt: skip


def load(text, **options):
    require("mlir-opt-22")
    return memlab.load(text, opt_tool="mlir-opt-22", **options)


def main(body, before="", **options):
    return load(f"{before}\nfunc.func @main() {{\n{body}\nreturn\n}}", **options)


def assert_undecided(program, name):
    result = program.check()
    assert result.verdict == "undecided"
    assert name in " ".join(question.reason for question in result.questions)
    assert program.run(lifetimes_only=True).verdict == "undecided"


@pytest.mark.parametrize("name", TRUST)
def test_known_cases(name):
    result, (verdict, words) = load(CASES / "trust" / f"{name}.mlir").check(), TRUST[name]
    assert result.verdict == verdict
    assert words in result.report()


@pytest.mark.parametrize("route", ROUTES)
def test_an_address_is_not_lost_on_any_route(route):
    before, after = ROUTES[route]
    program = main(ALLOC + ADDRESS + before + FREE + after + LOAD, HELPERS)
    for result in (program.check(), program.run(lifetimes_only=True)):
        assert result.verdict != "safe" and all(fault.kind == "use-after-free" for fault in result.faults)


def test_an_external_function_that_takes_a_dead_address_is_not_safe():
    body = ALLOC + ADDRESS + FREE + "func.call @peek(%i) : (i64) -> ()"
    assert_undecided(main(body, "func.func private @peek(i64)"), "func.call")


def test_a_pointer_that_is_used_before_the_free_is_safe():
    program = main(ALLOC + ADDRESS + LOAD.replace("%j", "%i") + FREE)
    assert program.check().verdict == program.run(lifetimes_only=True).verdict == "safe"


@pytest.mark.parametrize(("name", "body", "before"), GAPS, ids=[name for name, *_ in GAPS])
def test_a_gap_is_named(name, body, before):
    assert_undecided(main(body, before), name)


@pytest.mark.parametrize("case", TOO_LITTLE)
def test_a_contract_covers_only_what_it_says(case):
    contracts, body = TOO_LITTLE[case]
    program = main(ALLOC + body + FREE, contracts=Contracts.from_toml(f"version = 1\n{contracts}"))
    assert_undecided(program, "my.run")


@pytest.mark.parametrize(
    ("wait", "verdict"),
    [
        ("gpu.wait [%t]", "safe"),
        ("%u = gpu.wait async [%t]\ngpu.wait [%u]", "safe"),
        ("%u = gpu.wait async [%t]", "fault"),
        ("%no = arith.constant false\nscf.if %no { gpu.wait [%t] }", "fault"),
        ("gpu.wait [%s]", "fault"),
    ],
)
def test_only_a_wait_that_blocks_ends_asynchronous_work(wait, verdict):
    start = (
        f"%z = arith.constant 0 : i32\n%s = gpu.wait async\n%t = gpu.memset async [%s] %a, %z : {T}, i32\n"
    )
    program = main(f"{ALLOC}{start}{wait}\n{FREE}")
    assert program.check().verdict == program.run(lifetimes_only=True).verdict == verdict


def test_a_module_without_code_has_nothing_to_check():
    assert "nothing to check" in load("func.func private @f()").check().summary()


def test_buffer_ops_outside_functions_are_not_checked():
    assert "outside any function" in load(ALLOC + FREE + FREE).check().questions[0].reason


DEFINITIONS = {
    "arith": ["Arith/IR/ArithOps"],
    "complex": ["Complex/IR/ComplexOps"],
    "gpu": ["GPU/IR/GPUOps"],
    "index": ["Index/IR/IndexOps"],
    "linalg": ["Linalg/IR/LinalgOps", "Linalg/IR/LinalgStructuredOps", "Linalg/IR/LinalgRelayoutOps"],
    "math": ["Math/IR/MathOps"],
    "tensor": ["Tensor/IR/TensorOps"],
    "vector": ["Vector/IR/VectorOps"],
}
LISTED = {"xegpu": ["XeGPU/IR/XeGPUOps"]}  # they have no default


def op_records(dialect):
    """The name of each op, its record, and the descriptions of its operand and result types."""
    require("llvm-config-22", "llvm-tblgen-22")
    include = Path(subprocess.check_output(["llvm-config-22", "--includedir"], text=True).strip())
    for file in (DEFINITIONS | LISTED)[dialect]:
        command = ["llvm-tblgen-22", "--dump-json", "-I", include, include / "mlir/Dialect" / f"{file}.td"]
        records = json.loads(subprocess.check_output(command))
        for op in (records[name] for name in records["!instanceof"]["Op"]):
            parts = [records[part["def"]] for part, _ in op["arguments"]["args"] + op["results"]["args"]]
            parts = [records[part["constraint"]["def"]] if "constraint" in part else part for part in parts]
            types = [part["summary"] or "" for part in parts if "TypeConstraint" in part["!superclasses"]]
            yield f"{records[op['opDialect']['def']]['name']}.{op['opName']}", op, " ".join(types)


def test_every_xegpu_op_has_a_contract_that_covers_its_memory():
    for name, _, types in op_records("xegpu"):
        contract = BUILTIN[name]
        has_memory = bool(re.search("memref|TensorDesc|MemDesc", types, re.I))
        assert has_memory == any(
            fact != () for fact in (contract.reads, contract.writes, contract.handles)
        ), name


DESCRIPTOR = "!xegpu.tensor_desc<4xi32>"


@pytest.mark.parametrize(
    "use",
    [
        f"%d = xegpu.create_nd_tdesc %a : {T} -> {DESCRIPTOR}\nFIRST%v = xegpu.load_nd %d[0] : {DESCRIPTOR} -> vector<4xi32>\n",
        ADDRESS + "%t = arith.constant true\nFIRST%v = xegpu.load %i[%c0], %t : i64, index, i1 -> i32\n",
    ],
    ids=["descriptor", "address"],
)  # fmt: skip
def test_xegpu_uses_the_buffer_behind_its_operand(use):
    assert main(ALLOC + use.replace("FIRST", "") + FREE).check().verdict == "safe"
    assert main(ALLOC + use.replace("FIRST", FREE)).check().verdict != "safe"


def test_a_leak_is_shown_where_a_size_is_that_of_an_unknown_grid():
    assert main("%n = gpu.grid_dim x\n%a = memref.alloc(%n) : memref<?xi32>").check().verdict == "fault"


def test_every_default_is_compared_with_its_definitions():
    assert {name[:-2] for name in BUILTIN if name.endswith(".*")} == set(DEFINITIONS)


@pytest.mark.parametrize("dialect", DEFINITIONS)
def test_a_default_covers_only_plain_ops(dialect):
    by_default = [entry for entry in op_records(dialect) if entry[0] not in BUILTIN]
    assert by_default
    if dialect == "linalg":
        odd = [name for name, op, _ in by_default if "LinalgStructuredBase_Op" not in op["!superclasses"]]
    else:
        odd = [
            name
            for name, op, types in by_default
            if op["regions"]["args"] or re.search("memref|token|handle", types, re.I)
        ]
    assert odd == []


@pytest.mark.parametrize("op", ["vector.later", "gpu.later", "arith.later", "linalg.later"])
def test_a_default_does_not_cover_a_later_op_on_buffers(op):
    program = main(ALLOC + f'"my.op"(%a) : ({T}) -> ()\n' + FREE)
    program.function("main").regions[0].blocks[0].ops[1].become(op)
    assert_undecided(program, op)


def test_a_use_that_lingers_needs_an_end():
    text = """func.func @f() {
      %a = memref.alloc() : memref<f32>
      "my.start"(%a) : (memref<f32>) -> ()
      memref.dealloc %a : memref<f32>
      return
    }"""
    program = memlab.load(text, contracts={"my.start": memlab.Contract(reads=0, lingers=0)})
    assert "until when" in program.check().questions[0].reason
