"""Small functions, each with the result for bounds that it must get."""

import pytest

import memlab
from harness import feature_workloads

A, B, T = "memref<?xf32>", "memref<?x?xf32>", "tensor<?xf32>"
LOAD = f"%x = memref.load %a[%i] : {A}"
SIZE = f"%size = memref.dim %a, %c0 : {A}"
EACH = f"{SIZE} scf.for %i = %c0 to %size step %c1"
V = "vector<8xf32>"
PROVED, FAULT, UNDECIDED = "proved", "fault", "undecided"
# Each has its parameters, its body, and either a result or the conditions that it requires.
CASES = {
    "an index": (f"%a: {A}, %i: index", LOAD, ["%i ≥ 0 and %i < size of %a"]),
    "up to the size": (f"%a: {A}", f"{EACH} {{ {LOAD} }}", PROVED),
    "up to an argument": (f"%a: {A}, %n: index", f"scf.for %i = %c0 to %n step %c1 {{ {LOAD} }}", ["%n ≤ size of %a"]),
    "up to one less": (f"%a: {A}, %n: index", f"%m = arith.subi %n, %c1 : index scf.for %k = %c0 to %m step %c1 {{ %i = arith.addi %k, %c1 : index {LOAD} }}", ["that %n - 1 does not overflow and %n ≤ size of %a"]),
    "from an argument": (f"%a: {A}, %n: index", f"{SIZE} scf.for %i = %n to %size step %c1 {{ {LOAD} }}", ["%n ≥ 0"]),
    "by any step": (f"%a: {A}, %s: index", f"{SIZE} scf.for %i = %c0 to %size step %s {{ {LOAD} }}", ["%s ≥ 1"]),
    "one too far": (f"%a: {A}", f"{SIZE} %n = arith.addi %size, %c1 : index scf.for %i = %c0 to %n step %c1 {{ {LOAD} }}", FAULT),
    "past a new buffer": ("%i: index", f"%a = memref.alloca(%i) : {A} {LOAD}", FAULT),
    "backwards": (f"%a: {A}", f"{SIZE} scf.for %k = %c0 to %size step %c1 {{ %i = affine.apply affine_map<(k)[n] -> (n - 1 - k)>(%k)[%size] {LOAD} }}", PROVED),
    "an unsigned guard": (f"%a: {A}, %i: index", f"{SIZE} %ok = arith.cmpi ult, %i, %size : index scf.if %ok {{ {LOAD} }}", PROVED),
    "a signed guard": (f"%a: {A}, %i: index", f"{SIZE} %ok = arith.cmpi slt, %i, %size : index scf.if %ok {{ {LOAD} }}", ["%i ≥ 0 if %i < size of %a"]),
    "an assertion": (f"%a: {A}, %i: index", f'{SIZE} %ok = arith.cmpi ult, %i, %size : index cf.assert %ok, "index" {LOAD}', PROVED),
    "a guard that wraps": (
        f"%a: {A}, %i: index",
        f"""{SIZE} %j = arith.addi %i, %c1 : index %p = arith.cmpi sle, %j, %size : index %q = arith.cmpi sge, %i, %c0 : index
        %ok = arith.andi %p, %q : i1 scf.if %ok {{ {LOAD} }}""",
        ["%i < size of %a if %i ≥ 0 and i64(%i + 1) ≤ size of %a"],
    ),
    "a narrow index": (f"%a: {A}", f"{SIZE} scf.for %k = %c0 to %size step %c1 {{ %b = arith.index_cast %k : index to i8 %i = arith.index_cast %b : i8 to index {LOAD} }}", ["size of %a ≤ 128"]),
    "an unsigned remainder": ("%k: index", "%a = memref.alloca() : memref<8xf32> %i = arith.remui %k, %c8 : index %x = memref.load %a[%i] : memref<8xf32>", PROVED),
    "a signed remainder": ("%k: index", "%a = memref.alloca() : memref<8xf32> %i = arith.remsi %k, %c8 : index %x = memref.load %a[%i] : memref<8xf32>", "conditional"),
    "rows of a flat buffer": (
        "%n: index, %m: index",
        f"""%size = arith.muli %n, %m : index %a = memref.alloca(%size) : {A}
        scf.for %r = %c0 to %n step %c1 {{ scf.for %c = %c0 to %m step %c1 {{
          %row = arith.muli %r, %m : index %i = arith.addi %row, %c : index {LOAD} }} }}""",
        PROVED,
    ),
    "a cursor": (
        f"%a: {A}, %p: memref<?xi1>",
        f"""{SIZE} %end = scf.for %k = %c0 to %size step %c1 iter_args(%i = %c0) -> index {{
          {LOAD} %keep = arith.cmpf ogt, %x, %zero : f32 %j = arith.addi %i, %c1 : index
          %next = arith.select %keep, %j, %i : index scf.yield %next : index }}""",
        PROVED,
    ),
    "a ring": (
        "%n: index",
        """%a = memref.alloca() : memref<8xf32> %end = scf.for %k = %c0 to %n step %c1 iter_args(%i = %c0) -> index {
          %x = memref.load %a[%i] : memref<8xf32> %j = arith.addi %i, %c1 : index
          %full = arith.cmpi eq, %j, %c8 : index %next = arith.select %full, %c0, %j : index scf.yield %next : index }""",
        PROVED,
    ),
    "counting down": (
        f"%a: {A}",
        f"""{SIZE} cf.br ^head(%size : index) ^head(%k: index): %go = arith.cmpi ne, %k, %c0 : index cf.cond_br %go, ^body, ^end
        ^body: %i = arith.subi %k, %c1 : index {LOAD} cf.br ^head(%i : index) ^end:""",
        PROVED,
    ),
    "a loop of blocks by eights": (
        f"%a: {A}, %n: index",
        f"""cf.br ^head(%c0 : index) ^head(%i: index): %go = arith.cmpi slt, %i, %n : index cf.cond_br %go, ^body, ^end
        ^body: {LOAD} %j = arith.addi %i, %c8 : index cf.br ^head(%j : index) ^end:""",
        ["%n ≤ size of %a"],
    ),
    "a binary search": (
        f"%a: {A}",
        f"""{SIZE} %r:2 = scf.while (%lo = %c0, %hi = %size) : (index, index) -> (index, index) {{
          %go = arith.cmpi slt, %lo, %hi : index scf.condition(%go) %lo, %hi : index, index
        }} do {{ ^bb0(%lo: index, %hi: index): %sum = arith.addi %lo, %hi : index %i = arith.shrui %sum, %c1 : index {LOAD}
          %low = arith.cmpf olt, %x, %zero : f32 %j = arith.addi %i, %c1 : index
          %l = arith.select %low, %j, %lo : index %h = arith.select %low, %hi, %i : index scf.yield %l, %h : index, index }}""",
        PROVED,
    ),
    "a lookup": (
        f"%idx: memref<?xindex>, %table: {A}",
        f"""%n = memref.dim %idx, %c0 : memref<?xindex> scf.for %k = %c0 to %n step %c1 {{
          %i = memref.load %idx[%k] : memref<?xindex> %x = memref.load %table[%i] : {A} }}""",
        ["that the indices loaded from %idx lie within %table"],
    ),
    "an index from a float": ("%y: f32", "%a = memref.alloca() : memref<8xf32> %k = arith.fptosi %y : f32 to i64 %i = arith.index_cast %k : i64 to index %x = memref.load %a[%i] : memref<8xf32>", UNDECIDED),
    "behind a test of a float": (f"%a: {A}, %i: index, %y: f32", f"%p = arith.cmpf one, %y, %zero : f32 scf.if %p {{ {LOAD} }}", ["%i ≥ 0 and %i < size of %a"]),
    "a masked tail": (f"%a: {A}", f"{SIZE} scf.for %i = %c0 to %size step %c8 {{ %left = arith.subi %size, %i : index %m = vector.create_mask %left : vector<8xi1> %v = vector.mask %m {{ vector.transfer_read %a[%i], %zero {{in_bounds = [true]}} : {A}, {V} }} : vector<8xi1> -> {V} }}", PROVED),
    "an unmasked tail": (f"%a: {A}", f"{SIZE} scf.for %i = %c0 to %size step %c8 {{ %v = vector.load %a[%i] : {A}, {V} }}", ["that size of %a is a multiple of 8"]),
    "a transfer before the start": (f"%a: {A}, %i: index", f"%v = vector.transfer_read %a[%i], %zero : {A}, {V}", ["%i ≥ 0"]),
    "a copy": (f"%a: {A}, %b: {A}", f"memref.copy %a, %b : {A} to {A}", ["size of %a = size of %b"]),
    "a cast": (f"%a: {A}", f"%b = memref.cast %a : {A} to memref<8xf32>", ["size of %a = 8"]),
    "a view that is not used": (f"%a: {A}", f"%b = memref.subview %a[0][8][1] : {A} to memref<8xf32, strided<[1]>>", ["size of %a ≥ 8"]),
    "a widened argument": ("%a: memref<f32>", "%b = memref.reinterpret_cast %a to offset: [0], sizes: [9], strides: [1] : memref<f32> to memref<9xf32> %x = memref.load %b[%c8] : memref<9xf32>", ["the bytes allocated beyond %a ≥ 32"]),
    "a transposition": (f"%a: {B}, %b: {B}", f"linalg.transpose ins(%a : {B}) outs(%b : {B}) permutation = [1, 0]", ["size 1 of %a ≤ size 0 of %b and size 0 of %a ≤ size 1 of %b"]),
    "a slice of a tensor": (f"%t: {T}, %n: index", f"%s = tensor.extract_slice %t[0][%n][1] : {T} to {T}", ["%n ≥ 0 and %n ≤ size of %t"]),
    "a padded tensor": (f"%t: {T}", f"%n = tensor.dim %t, %c0 : {T} %p = tensor.pad %t low[0] high[1] {{ ^bb0(%i: index): tensor.yield %zero : f32 }} : {T} to {T} %x = tensor.extract %p[%n] : {T}", PROVED),
    "either way": ("%p: i1", "%a = memref.alloca() : memref<8xf32> scf.if %p { %x = memref.load %a[%c8] : memref<8xf32> } else { memref.store %zero, %a[%c8] : memref<8xf32> }", FAULT),
    "one way": ("%p: i1", "%a = memref.alloca() : memref<8xf32> scf.if %p { %x = memref.load %a[%c8] : memref<8xf32> }", ["that %p is false"]),
    "one of two tests": ("%p: i1, %q: i1", "%a = memref.alloca() : memref<8xf32> cf.cond_br %p, ^bad, ^next ^next: cf.cond_br %q, ^bad, ^end ^bad: memref.store %zero, %a[%c8] : memref<8xf32> cf.br ^end ^end:", "conditional"),
    "within malloc": ("%n: i64", "%eight = arith.constant 8 : i64 %p = llvm.call @malloc(%eight) : (i64) -> !llvm.ptr %q = llvm.getelementptr %p[1] : (!llvm.ptr) -> !llvm.ptr, f32 llvm.store %zero, %q : f32, !llvm.ptr llvm.call @free(%p) : (!llvm.ptr) -> ()", PROVED),
    "anywhere in malloc": ("%n: i64", "%eight = arith.constant 8 : i64 %p = llvm.call @malloc(%eight) : (i64) -> !llvm.ptr %q = llvm.getelementptr %p[%n] : (!llvm.ptr, i64) -> !llvm.ptr, f32 llvm.store %zero, %q : f32, !llvm.ptr llvm.call @free(%p) : (!llvm.ptr) -> ()", ["%n ≥ 0 and %n < 2"]),
}  # fmt: skip


def function(parameters, body, name="f"):
    return f"""func.func @{name}({parameters}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      %zero = arith.constant 0.0 : f32
      {body}
      return
    }}"""


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_result(case):
    parameters, body, expected = case
    library = "llvm.func @malloc(i64) -> !llvm.ptr llvm.func @free(!llvm.ptr)" if "llvm" in body else ""
    program = memlab.load(library + function(parameters, body))
    result = program.check()
    assert result.lifetimes == "proved"
    if isinstance(expected, str):
        assert result.bounds == expected, result
    else:
        assert (result.bounds, [each.condition for each in result.requires]) == ("conditional", expected)
        assert result.summary().startswith("safe when ")
    for each in (*result.requires, *result.faults):
        assert program.run(each.witness).verdict != "safe"


GET = function(f"%a: {A}, %i: index", LOAD, "get")


def caller(index):
    return function("%n: index", f"%m = arith.addi %n, %c1 : index %a = memref.alloca(%m) : {A} func.call @get(%a, {index}) : ({A}, index) -> ()")  # fmt: skip


def test_a_call_must_meet_its_callees_condition():
    private = GET.replace("@get", "private @get")
    assert memlab.load(private + caller("%c8")).check().requires[0].condition == "%n ≥ 8"
    assert memlab.load(private + caller("%m")).check().bounds == "fault"
    assert memlab.load(GET + caller("%m")).check().bounds == "fault"


@pytest.mark.parametrize(("step", "bounds"), [("subi", "conditional"), ("addi", "undecided")])
def test_a_recursive_call_must_meet_the_condition_too(step, bounds):
    again = f"%j = arith.{step} %i, %c1 : index func.call @f(%a, %j) : ({A}, index) -> ()"
    body = f"{LOAD} %more = arith.cmpi sgt, %i, %c0 : index scf.if %more {{ {again} }}"
    assert memlab.load(function(f"%a: {A}, %i: index", body)).check().bounds == bounds


def test_a_recursion_is_not_judged_by_its_first_call():
    body = """%x = memref.load %a[%i] : memref<8xf32> %j = arith.addi %i, %c1 : index
    scf.if %p { func.call @down(%a, %j, %p) : (memref<8xf32>, index, i1) -> () }"""
    down = function("%a: memref<8xf32>, %i: index, %p: i1", body, "down").replace("@", "private @", 1)
    start = function("%a: memref<8xf32>, %p: i1", "func.call @down(%a, %c0, %p) : (memref<8xf32>, index, i1) -> ()")  # fmt: skip
    assert memlab.load(down + start).check().bounds == "undecided"


def test_an_op_that_does_not_say_what_it_touches_is_not_proved():
    contracts = {"my.use": memlab.Contract(reads="all")}
    result = memlab.load(function(f"%a: {A}", f'"my.use"(%a) : ({A}) -> ()'), contracts=contracts).check()
    assert (result.verdict, result.bounds, result.requires) == ("safe", "conditional", [])
    assert result.summary() == "safe when my.use stays in bounds, which is not checked"


def test_lifetimes_alone():
    program = memlab.load(function(*CASES["past a new buffer"][:2]))
    result = program.check(lifetimes_only=True).to_json()
    assert (result["verdict"], result["lifetimes"], result["bounds"]) == ("safe", "proved", None)
    assert program.check().to_json()["bounds"] == "fault"


@pytest.mark.parametrize(("rows", "bounds"), [(2, "proved"), (3, "fault")])
def test_a_mask_is_followed_through_a_buffer(rows, bounds):
    body = f"""%c4 = arith.constant 4 : index %a = memref.alloca() : memref<2x9xf32>
    %slot = memref.alloca() : memref<vector<4x12xi1>> %mask = vector.constant_mask [{rows}, 9] : vector<4x12xi1>
    memref.store %mask, %slot[] : memref<vector<4x12xi1>>
    %rows = vector.type_cast %slot : memref<vector<4x12xi1>> to memref<4xvector<12xi1>>
    %v = vector.broadcast %zero : f32 to vector<12xf32>
    scf.for %i = %c0 to %c4 step %c1 {{ %m = memref.load %rows[%i] : memref<4xvector<12xi1>>
      vector.maskedstore %a[%i, %c0], %m, %v : memref<2x9xf32>, vector<12xi1>, vector<12xf32> }}"""
    assert memlab.load(function("%p: i1", body)).check().bounds == bounds


def test_a_proof_about_scalable_vectors_lists_the_largest_scale():
    text = """func.func @f(%a: memref<64xf32>, %v: vector<[4]xf32>) {
      %zero = arith.constant 0 : index
      vector.store %v, %a[%zero] : memref<64xf32>, vector<[4]xf32>
      return
    }"""
    scalable, fixed = (memlab.load(each).check() for each in (text, text.replace("[4]", "4")))
    assert scalable.verdict == fixed.verdict == "safe"
    assert set(scalable.assumptions) - set(fixed.assumptions) == {"vscale is at most 16"}


def test_many_loops_that_ask_more_and_more_give_one_condition_with_a_witness_at_its_line():
    result = memlab.load(feature_workloads.conditions(400)).check()
    assert result.summary() == "safe when %n + 399 ≤ size of %in and %n ≤ size of %out"
    assert [each.fault.op for each in result.requires] == [each.op for each in result.requires]
