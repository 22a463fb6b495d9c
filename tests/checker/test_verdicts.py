import pytest
from short_programs import T, load, outcome
from support import cases

import memlab
from memlab.checker.structure.module_facts import ModuleFacts


@pytest.mark.parametrize("path", cases("faulty") + cases("safe"))
def test_cases_get_the_verdict_on_their_first_line(path):
    result = memlab.load(path).check()
    assert (result.faults[0].kind if result.faults else result.verdict) == path.read_text().split()[2]


@pytest.mark.parametrize(
    "path",
    [
        case
        for case in cases("faulty")
        if "func.func @" in case.values[0].read_text().partition("func.func @main")[0]
    ],
)
def test_faults_are_found_without_main(path):
    text = path.read_text()
    expected = (
        "abi-violation"
        if path.stem in ("returns_its_argument", "returns_constant_global")
        else text.split()[2]
    )
    assert expected in outcome(memlab.load(text.partition("func.func @main")[0]))


SWAP = "%r:2 = scf.for %i = %c0 to {} step %c1 iter_args(%u = %a, %v = %b) -> (T, T) {{ scf.yield %v, %u : T, T }}"
TABLE = "%t = memref.alloca() : memref<2xT>\n".replace("2xT", f"2x{T}")
SLOT = f"memref<2x{T}>"
DMA = "%tag = memref.alloca() : memref<1xi32>\nmemref.dma_start %a[%c0], %in[%c0], %c2, %tag[%c0] : T, T, memref<1xi32>\n"
WAIT = "memref.dma_wait %tag[%c0], %c2 : memref<1xi32>\n"
RAW = "%e = address %a\n%i = arith.index_cast %e : index to i64\n%r = llvm.inttoptr %i : i64 to !llvm.ptr\n"
BODIES = {
    "the same test twice": ("safe", "%k = arith.cmpi slt, %n, %c5 : index\n%l = arith.cmpi sge, %n, %c5 : index\nscf.if %k { free %a }\nscf.if %l { free %a }"),
    "tests that only arithmetic relates": ("safe", "%k = arith.cmpi slt, %n, %c2 : index\n%l = arith.cmpi sgt, %n, %c1 : index\nscf.if %k { free %a }\nscf.if %l { free %a }"),
    "one value in 2**64": ("double-free", "%m = arith.muli %n, %c5 : index\n%w = arith.constant 12345 : index\n%k = arith.cmpi eq, %m, %w : index\nscf.if %k { free %a }\nfree %a"),
    "a test of a float": ("double-free", "%k = arith.cmpf ogt, %y, %x : f32\nscf.if %k { free %a }\nfree %a"),
    "two swaps": ("safe", f"%b = new\n{SWAP.format('%c2')}\nfree %b\nuse %r#0\nfree %a"),
    "any number of swaps": ("use-after-free", f"%b = new\n{SWAP.format('%n')}\nfree %b\nuse %r#0\nfree %a"),
    "swapped and both freed": ("safe", f"%b = new\n{SWAP.format('%n')}\nfree %r#0\nfree %r#1"),
    "a late iteration": ("use-after-free", "scf.for %i = %c0 to %n step %c1 { use %a\n%k = arith.cmpi eq, %i, %c2 : index\nscf.if %k { free %a } }\n%l = arith.cmpi sle, %n, %c2 : index\nscf.if %l { free %a }"),
    "the last iteration": ("safe", "%m = arith.subi %n, %c1 : index\nscf.for %i = %c0 to %n step %c1 { %k = arith.cmpi eq, %i, %m : index\nscf.if %k { free %a } }\n%l = arith.cmpi sle, %n, %c0 : index\nscf.if %l { free %a }"),
    "a parallel loop": ("double-free", "scf.parallel (%i) = (%c0) to (%c2) step (%c1) { free %a }"),
    "a switch": ("leak", "%k = arith.index_cast %n : index to i32\ncf.switch %k : i32, [default: ^one, 7: ^two]\n^one:\nfree %a\ncf.br ^two\n^two:"),
    "a loop with two headers": ("safe", "cf.cond_br %p, ^one(%a : T), ^two(%a : T)\n^one(%u: T):\nfree %u\n%b = new\ncf.br ^two(%b : T)\n^two(%v: T):\n%k = func.call @coin() : () -> i1\ncf.cond_br %k, ^one(%v : T), ^end\n^end:\nfree %v"),
    "external results": ("double-free", "%k = func.call @coin() : () -> i1\n%l = func.call @coin() : () -> i1\nscf.if %k {} else { scf.if %l { free %a } }\nfree %a"),
    "a stack scope": ("use-after-free", "free %a\n%s = memref.alloca_scope -> T { %b = memref.alloca() : T\nmemref.alloca_scope.return %b : T }\nuse %s"),
    "an argument": ("invalid-free", "free %a\nscf.if %q { free %in }"),
    "an argument by agreement": ("safe", "free %a\nmemref.dealloc %in {bufferization.manual_deallocation} : T"),
    "the wrong allocator": ("invalid-free", "free %a\n%g = gpu.alloc() : T\nfree %g"),
    "gpu tokens": ("safe", "%t = gpu.wait async\n%g, %u = gpu.alloc async [%t] () : T\n%v = gpu.memcpy async [%u] %g, %a : T, T\n%w = gpu.dealloc async [%v] %g : T\ngpu.wait [%w]\nfree %a"),
    "a free before the wait": ("use-after-free", "%t = gpu.wait async\n%v = gpu.memcpy async [%t] %in, %a : T, T\nfree %a\ngpu.wait [%v]"),
    "a token that is never awaited": ("use-after-free", "%t = gpu.wait async\n%v = gpu.memcpy async [%t] %in, %a : T, T\nfree %a"),
    "metadata of a freed buffer": ("safe", "free %a\n%d = memref.dim %a, %c0 : T\n%e = address %a"),
    "a tensor before the free": ("safe", "%t = bufferization.to_tensor %a : T to tensor<4xf32>\n%e = tensor.extract %t[%c0] : tensor<4xf32>\nfree %a\nvector.print %e : f32"),
    "a raw pointer before the free": ("safe", "%e = address %a\n%i = arith.index_cast %e : index to i64\n%r = llvm.inttoptr %i : i64 to !llvm.ptr\n%v = llvm.load %r : !llvm.ptr -> i32\nfree %a"),
    "a realloc": ("safe", "%b = memref.realloc %a(%n) : T to memref<?xf32>\nmemref.dealloc %b : memref<?xf32>"),
    "a realloc that may move": ("use-after-free", "%b = memref.realloc %a(%n) : T to memref<?xf32>\nuse %a\nmemref.dealloc %b : memref<?xf32>"),
    "a flag in memory": ("safe", "%t = memref.alloca() : memref<i1>\nmemref.store %true, %t[] : memref<i1>\nscf.if %p { free %a\nmemref.store %false, %t[] : memref<i1> }\n%k = memref.load %t[] : memref<i1>\nscf.if %k { free %a }"),
    "a flag changed through a view": ("double-free", "%t = memref.alloca() : memref<i1>\n%v = memref.reinterpret_cast %t to offset: [0], sizes: [], strides: [] : memref<i1> to memref<i1>\nmemref.store %false, %t[] : memref<i1>\nmemref.store %true, %v[] : memref<i1>\n%k = memref.load %t[] : memref<i1>\nscf.if %k { free %a }\nfree %a"),
    "a table emptied by a loop": ("safe", f"{TABLE}%b = new\nmemref.store %a, %t[%c0] : {SLOT}\nmemref.store %b, %t[%c1] : {SLOT}\nscf.for %i = %c0 to %c2 step %c1 {{ %u = memref.load %t[%i] : {SLOT}\nfree %u }}"),
    "an overwritten entry": ("leak", f"{TABLE}%b = new\nmemref.store %a, %t[%c0] : {SLOT}\nmemref.store %b, %t[%c0] : {SLOT}\n%u = memref.load %t[%c0] : {SLOT}\nfree %u"),
    "a buffer left in a global": ("safe", f"%t = memref.get_global @cache : {SLOT}\nmemref.store %a, %t[%c0] : {SLOT}"),
    "a freed buffer left in a global": ("undecided", f"%t = memref.get_global @cache : {SLOT}\nmemref.store %a, %t[%c0] : {SLOT}\nfree %a"),
    "aliased arguments": ("double-free", "%g = memref.get_global @data : T\n%s = arith.select %p, %in, %g : T\n%i = address %s\n%j = address %in\n%k = arith.cmpi eq, %i, %j : index\nscf.if %k { free %a }\nfree %a"),
    "a use above its definition": ("safe", '"my.graph"() ({ %i = arith.addi %j, %n : index\n%j = "my.op"(%i, %n) : (index, index) -> index\n"my.end"() : () -> () }) : () -> ()\nfree %a'),
    "a buffer made from a tensor": ("safe", "%t = bufferization.to_tensor %a : T to tensor<4xf32>\n%b = bufferization.to_buffer %t : tensor<4xf32> to T\nscf.for %i = %c0 to %n step %c1 { use %b }\nfree %a"),
    "a DMA that is awaited": ("safe", f"{DMA}{WAIT}free %a\n{DMA.replace('%a[', '%in[').partition(chr(10))[2]}{WAIT}"),
    "a free before the DMA ends": ("use-after-free", f"{DMA}free %a\n{WAIT}"),
    "a free before the launch ends": ("use-after-free", "%t = gpu.launch async blocks(%i, %j, %k) in (%l = %c1, %m = %c1, %o = %c1) threads(%u, %v, %w) in (%r = %c1, %s = %c1, %z = %c1) { use %a\ngpu.terminator }\nfree %a\ngpu.wait [%t]"),
    "an indirect call": ("invalid-free", "free %a\n%f = func.constant @device : () -> T\n%r = func.call_indirect %f() : () -> T\nfree %r"),
    "entries that alias": ("safe", "bufferization.dealloc (%a, %a : T, T) if (%true, %p)"),
    "an idle entry first": ("leak", "bufferization.dealloc (%a, %a : T, T) if (%p, %true)"),
    "a free through a raw pointer": ("safe", f"{RAW}llvm.call @free(%r) : (!llvm.ptr) -> ()"),
    "a raw free and a second one": ("double-free", f"{RAW}llvm.call @free(%r) : (!llvm.ptr) -> ()\nfree %a"),
    "a raw free in an LLVM function": ("double-free", f"{RAW}llvm.call @release(%r) : (!llvm.ptr) -> ()\nfree %a"),
    "a raw free of other memory": ("safe", "%r = llvm.mlir.zero : !llvm.ptr\nllvm.call @free(%r) : (!llvm.ptr) -> ()\nfree %a"),
    "a float past a threshold": ("double-free", "%h = arith.constant 100.5 : f32\n%k = arith.cmpf ogt, %y, %h : f32\nscf.if %k { free %a }\nfree %a"),
    "an element past a threshold": ("double-free", "%h = arith.constant -50.0 : f32\n%e = memref.load %in[%c0] : T\n%k = arith.cmpf olt, %e, %h : f32\nscf.if %k { free %a }\nfree %a"),
    "a float test and its opposite": ("safe", "%k = arith.cmpf ogt, %y, %x : f32\nscf.if %k { free %a }\n%l = arith.cmpf ule, %y, %x : f32\nscf.if %l { free %a }"),
    "a float test made twice": ("safe", "%k = arith.cmpf ogt, %y, %x : f32\nscf.if %k { free %a }\n%l = arith.cmpf ogt, %y, %x : f32\nscf.if %l {} else { free %a }"),
    "float tests that a NaN fails both": ("leak", "%k = arith.cmpf ogt, %y, %x : f32\nscf.if %k { free %a }\n%l = arith.cmpf ole, %y, %x : f32\nscf.if %l { free %a }"),
    "a float from outside": ("double-free", "%e = func.call @measure() : () -> f32\n%h = arith.constant 9.0 : f32\n%l = arith.cmpf olt, %h, %e : f32\nscf.if %l { free %a }\nfree %a"),
    "a NaN": ("double-free", "%k = arith.cmpf uno, %y, %y : f32\nscf.if %k { free %a }\nfree %a"),
    "the hundredth iteration": ("double-free", "%h = arith.constant 100 : index\nscf.for %i = %c0 to %n step %c1 { %k = arith.cmpi eq, %i, %h : index\nscf.if %k { free %a } }\nfree %a"),
    "a runtime check of bounds": ("safe", 'cf.assert %p, "ERROR: Runtime op verification failed, Location: ownership.mlir"\nfree %a'),
    "a precondition": ("safe", 'cf.assert %p, "p must hold"\nscf.if %p { free %a }'),
    "an ownership assertion": ("assertion", 'cf.assert %p, "Must have ownership of operand #0"\nfree %a'),
    "an assertion that always fails": ("assertion", 'free %a\ncf.assert %false, "never"'),
    "an index that is always too large": ("out-of-bounds", "memref.store %x, %a[%c5] : T\nfree %a"),
    "an index that the caller chooses": ("safe", "%i = arith.subi %n, %c1 : index\nmemref.store %x, %a[%i] : T\nfree %a"),
    "two faults on one path": ("double-free use-after-free", "%b = new\nfree %a\nfree %a\nfree %b\nuse %b"),
    "a callee that takes its argument": ("safe", "func.call @take(%a, %p) : (T, i1) -> ()\nscf.if %p {} else { free %a }\nfunc.call @take(%in, %false) : (T, i1) -> ()"),
    "one buffer for two parameters": ("use-after-free", "func.call @move(%a, %a) : (T, T) -> ()"),
    "recursion": ("safe", "%r = func.call @again(%a, %n) : (T, index) -> T\nfree %r"),
    "recursion whose result may be its argument": ("double-free", "%r = func.call @again(%a, %n) : (T, index) -> T\nfree %r\nfree %a"),
}  # fmt: skip
HELPERS = {
    "@free": "llvm.func @free(!llvm.ptr)",
    "@release": "llvm.func @free(!llvm.ptr)\nllvm.func @release(%r: !llvm.ptr) { llvm.call @free(%r) : (!llvm.ptr) -> ()\nllvm.return }",
    "@measure": "func.func private @measure() -> f32",
    "@coin": "func.func private @coin() -> i1",
    "@device": "func.func private @device() -> T { %g = gpu.alloc() : T\nreturn %g : T }",
    "@cache": f"memref.global @cache : {SLOT} = uninitialized",
    "@data": "memref.global @data : T = dense<0.0>",
    "@take": "func.func private @take(%b: T, %owned: i1) { scf.if %owned { free %b }\nreturn }",
    "@move": "func.func private @move(%u: T, %v: T) { free %u\nuse %v\nreturn }",
    "@again": """func.func private @again(%u: T, %n: index) -> T {
        %c1 = arith.constant 1 : index
        %done = arith.cmpi slt, %n, %c1 : index
        %r = scf.if %done -> T { scf.yield %u : T } else {
          free %u
          %v = new
          %m = arith.subi %n, %c1 : index
          %w = func.call @again(%v, %m) : (T, index) -> T
          scf.yield %w : T
        }
        return %r : T }""",
}


def with_helpers(body):
    return load(f"{body}\nreturn", "\n".join(text for name, text in HELPERS.items() if name in body))


@pytest.mark.parametrize("name", BODIES)
def test_verdicts(name):
    expected, body = BODIES[name]
    assert outcome(with_helpers(body)) == expected


@pytest.mark.parametrize(
    "body",
    [
        "%t = bufferization.to_tensor %a : T to tensor<4xf32>\nfree %a\n%e = tensor.extract %t[%c0] : tensor<4xf32>",
        "%t = bufferization.to_tensor %a : T to tensor<4xf32>\n%b = bufferization.to_buffer %t : tensor<4xf32> to T\nfree %a\nuse %b",
        "%t = bufferization.to_tensor %a : T to tensor<4xf32>\n%o = tensor.empty() : tensor<4xf32>\n%r = scf.for %i = %c0 to %n step %c1 iter_args(%u = %o) -> tensor<4xf32> { scf.yield %t : tensor<4xf32> }\nfree %a\n%e = tensor.extract %r[%c0] : tensor<4xf32>",
        "%t = bufferization.to_tensor %a : T to tensor<4xf32>\n%o = tensor.empty() : tensor<4xf32>\n%r = linalg.copy ins(%o : tensor<4xf32>) outs(%t : tensor<4xf32>) -> tensor<4xf32>\nfree %a\n%e = tensor.extract %r[%c0] : tensor<4xf32>",
        "%e = address %a\n%i = arith.index_cast %e : index to i64\n%r = llvm.inttoptr %i : i64 to !llvm.ptr\nfree %a\n%v = llvm.load %r : !llvm.ptr -> i32",
        "%e = address %a\n%i = arith.index_cast %e : index to i32\n%j = arith.extui %i : i32 to i64\nfree %a\n%r = llvm.inttoptr %j : i64 to !llvm.ptr\n%v = llvm.load %r : !llvm.ptr -> i32",
        f'{TABLE}linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}} outs(%t : {SLOT}) {{ ^bb0(%o: T): linalg.yield %a : T }}\nfree %a\n%u = memref.load %t[%c0] : {SLOT}\nuse %u',
        f"%t = memref.alloca(%n) : memref<?x{T}>\nscf.for %i = %c0 to %n step %c1 {{ memref.store %a, %t[%i] : memref<?x{T}> }}\nfree %a\n%u = memref.load %t[%c5] : memref<?x{T}>\nuse %u",
    ],
)
def test_a_reference_that_outlives_the_free_is_never_safe(body):
    assert outcome(with_helpers(body)) in ("undecided", "use-after-free")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return %a, %a : T, T", "safe"),
        ("%s = arith.select %p, %in, %a : T\nreturn %a, %s : T, T", "abi-violation"),
        ("%s = memref.alloca() : T\nreturn %a, %s : T, T", "abi-violation"),
    ],
)
def test_results_belong_to_the_caller(body, expected):
    program = load(body, results="-> (T, T)")
    assert outcome(program) == expected
    assert program.check().borrowed_returns == (set() if expected == "safe" else {program.function("f")})


def test_witnesses_are_small():
    (fault,) = with_helpers(BODIES["a late iteration"][1]).check().faults[:1]
    assert fault.witness.arguments[:3] == [False, False, 4]


def test_a_witness_sets_the_contents_and_sizes_of_arguments():
    program = memlab.load(f"""func.func @f(%flags: memref<?xi1>) {{
        %c7 = arith.constant 7 : index
        %a = memref.alloc() : {T}
        %k = memref.load %flags[%c7] : memref<?xi1>
        scf.if %k {{}} else {{ memref.dealloc %a : {T} }}
        return }}""")
    assert outcome(program) == "leak"
    assert program.check().faults[0].witness.arguments[0][:2] == ([8], {7: 1})


def test_an_unknown_op_is_named_until_it_has_a_contract():
    body = '"my.release"(%a) : (T) -> ()\nreturn'
    (question,) = load(body).check().questions
    assert (question.kind, question.op.name) == ("unknown-op", "my.release") and "[ops]" in question.remedy
    result = load(body, contracts={"my.release": memlab.Contract(frees=0)}).check()
    assert result.verdict == "safe" and any("my.release" in text for text in result.assumptions)
    assert outcome(load(body, contracts={"my.release": memlab.Contract(reads=0)})) == "leak"


def test_a_declared_choice_may_go_either_way():
    contracts = {"my.if": memlab.Contract(regions=memlab.RegionFlow("choice"))}
    body = '"my.if"() ({ free %a\n"my.end"() : () -> () }, { "my.end"() : () -> () }) : () -> ()\nreturn'
    assert outcome(load(body, contracts=contracts)) == "leak"


def test_leaks_before_deallocation_are_pending_and_name_only_the_sites_that_leak():
    maker = "func.func private @make() -> (T, T) { %kept = new\n%lost = new\nreturn %kept, %lost : T, T }"
    program = load("%r:2 = func.call @make() : () -> (T, T)\nfree %r#0\nfree %a\nreturn", maker)
    result = program.check(leaks_pending=True)
    assert result.verdict == "safe"
    assert [found.op for found in result.pending] == list(result.unsettled) == [program.value("lost").op]
    assert list(result.to_frame()["status"]) == ["pending"]


def test_a_limit_is_a_question_and_leaves_every_allocation_unsettled():
    program = with_helpers(BODIES["recursion"][1])
    result = program.check(max_work=-(10**6))
    assert [question.kind for question in result.questions] == ["limit"] and len(result.unsettled) == 2


def test_ownership_of_ir_that_memlab_did_not_write():
    (path,) = (case.values[0] for case in cases("safe") if case.id == "zero_trip_result_is_init")
    program = memlab.load(path)
    ownership, body = program.check().ownership, program.value("prev").block

    def shown(point):
        return {value.name: str(holding) for value, holding in ownership.before(point).items()}

    assert shown(body) == {"seed": "owned", "prev": "owned if %own"}
    assert shown(body.region.op.block.ops[-2]) == {"seed": "freed", "last": "owned if %owned"}
    assert set(ownership.to_frame(program.function("iterate"))["state"]) == {"owned", "owned-if"}


def test_float_tests_are_opposite_only_where_every_run_agrees():
    names = ["false", "true", "ord", "uno"] + [
        a + b for a in "ou" for b in ("eq", "ne", "gt", "ge", "lt", "le")
    ]
    tests = "\n".join(f"%{name} = arith.cmpf {name}, %y, %x : f32" for name in names)
    text = f"func.func @f(%y: f32, %x: f32) -> ({', '.join(['i1'] * 16)}) {{ {tests}\n"
    program = memlab.load(f"{text}return %{', %'.join(names)} : {', '.join(['i1'] * 16)} }}")
    runs = [dict(zip(names, program.run("f", y, 1.0).results)) for y in (0.0, 1.0, 2.0, float("nan"))]
    repeated = ModuleFacts(program.module, program.contracts).repeated_tests
    assert len(repeated) == 8
    for op, (earlier, is_opposite) in repeated.items():
        assert is_opposite
        assert all(run[repr(op.results[0])[1:]] != run[repr(earlier)[1:]] for run in runs)
