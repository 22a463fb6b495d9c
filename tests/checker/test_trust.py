"""Programs that invite a false "safe" or a false fault."""

import subprocess
from pathlib import Path

import pytest
from short_programs import load, outcome
from support import require, run_natively

import memlab

CASES = Path(__file__).parents[1] / "cases" / "trust"
D, U, MANUAL = "memref<?xf32>", "memref<*xf32>", "{bufferization.manual_deallocation}"
EXTERNALS = """
func.func private @abort()
func.func private @fatal()
func.func private @marked() attributes {llvm.noreturn}
"""


def lowered(text, *passes):
    require("mlir-opt-22")
    tool = subprocess.run(["mlir-opt-22", *passes], input=text, capture_output=True, text=True, check=True)
    return memlab.load(tool.stdout)


@pytest.mark.parametrize(
    "name",
    [
        "alloca_out_of_for",
        "fault_after_exit",
        "fault_empty_fill",
        "fault_global_init_fini",
        "safe_cast_size_double_free",
        "safe_dealloc_shifted_view",
        "safe_discardable_predicate",
        "safe_main_returns_freed",
        "safe_unranked_descriptor",
        "safe_manual_free_elsewhere_leak",
    ],
)
def test_cases_get_the_verdict_on_their_first_line(name):
    path = CASES / f"{name}.mlir"
    result = memlab.load(path).check()
    assert (result.faults[0].kind if result.faults else result.verdict) == path.read_text().split()[2]


@pytest.mark.parametrize(
    "name",
    [
        "alloca_out_of_for",
        "fault_empty_fill",
        "safe_main_returns_freed",
        "run_i1_vector_store",
        "run_i24_global",
        "run_sitofp_double_rounding",
        "safe_unranked_descriptor",
    ],
)
def test_runs_give_what_the_first_line_says(name):
    path = CASES / f"{name}.mlir"
    result = memlab.load(path).run()
    found = result.faults[0].kind if result.faults else result.output.strip() or result.verdict
    assert found == path.read_text().split()[2]


@pytest.mark.parametrize(
    ("name", "option"),
    [("blame_arith_to_llvm", "--convert-arith-to-llvm"), ("cast_is_global", "--finalize-memref-to-llvm")],
)
def test_lowering_a_safe_program_gives_no_fault(name, option):
    assert not lowered((CASES / f"{name}.mlir").read_text(), option).check().faults


@pytest.mark.parametrize(
    "condition",
    [
        "%t = arith.constant dense<true> : tensor<i1>  %c = tensor.extract %t[] : tensor<i1>",
        """%t = arith.constant dense<true> : tensor<i1>
        %m = bufferization.to_buffer %t : tensor<i1> to memref<i1>  %c = memref.load %m[] : memref<i1>""",
        "%s = gpu.block_dim x  %c = arith.cmpi ne, %s, %c0 : index",
    ],
)
def test_a_witness_does_not_pick_what_has_a_fixed_meaning(condition):
    assert outcome(load(f"{condition}  scf.if %c {{ free %a }}  return")) == "undecided"


def test_a_size_that_a_callee_claims_holds_only_where_it_is_called():
    callee = f"func.func private @g(%m: T) {{ %d = memref.cast %m : T to {D}  return }}"
    body = f"""%b = memref.alloc(%n) : {D}
    scf.if %p {{ %s = memref.cast %b : {D} to T  %u = memref.cast %s : T to {U}  func.call @g(%s) : (T) -> () }}
    %d = memref.dim %b, %c0 : {D}  %big = arith.cmpi ugt, %d, %c5 : index
    scf.if %big {{ free %a }}  free %a  memref.dealloc %b : {D}  return"""
    assert outcome(load(body, callee)) == "double-free"


@pytest.mark.parametrize("freed", ["%own", "%taken"])
def test_only_arguments_that_a_manual_free_takes_are_distinct(freed):
    other = f"""func.func @g(%l: T, %r: T, %taken: T) {{
      %own = new  memref.dealloc {freed} {MANUAL} : T  {"free %own" if freed == "%taken" else ""}
      %i = address %l  %j = address %r  %same = arith.cmpi eq, %i, %j : index
      scf.if %same {{ %lost = new }}
      return
    }}"""
    assert outcome(load("free %a  return", other)) == "leak"


def test_a_global_in_another_function_does_not_hide_an_overrun():
    others = """memref.global @g : T
    func.func @unrelated() { %g = memref.get_global @g : T  return }
    func.func @main() {
      %m = memref.alloca() : T  %c9 = arith.constant 9 : index
      %i = scf.execute_region -> index { scf.yield %c9 : index }
      %v = memref.load %m[%i] : T
      return
    }"""
    assert outcome(load("free %a  return", others)) == "out-of-bounds"


@pytest.mark.parametrize(
    "body",
    [
        """%g = func.constant @release : (T) -> ()
        "func.call_indirect"(%g, %a) {callee = @keep} : ((T) -> (), T) -> ()  free %a  return""",
        """%s = memref.alloca() {sym_name = "release"} : T
        func.call @release(%a) : (T) -> ()  free %a  return""",
        """cf.cond_br %true, ^twice, ^once {case_values = dense<1> : vector<1xi1>}
        ^twice: free %a  cf.br ^once
        ^once: free %a  return""",
    ],
)
def test_discardable_attributes_change_nothing(body):
    others = "func.func private @keep(T)  func.func private @release(%m: T) { free %m  return }"
    assert "double-free" in outcome(load(body, others))


def test_an_unregistered_op_keeps_its_attributes():
    program = memlab.load('func.func @f() { "my.op"() {callee = @f} : () -> ()  return }')
    assert program.function("f").walk()[1].attr("callee") == "@f"


@pytest.mark.parametrize(
    ("loop", "expected"),
    [
        ("%r = affine.for %i = 0 to %n iter_args(%o = %a) -> T { STACK  affine.yield %s : T }  use %r", 1),
        ("%r = scf.for %i = %c0 to %n step %c1 iter_args(%o = %a) -> T { use %o  STACK  scf.yield %s : T }", 1),
        ("TABLE  scf.forall (%i) in (1) { STACK  KEEP }  FETCH", 1),
        ("TABLE  scf.parallel (%i) = (%c0) to (%c1) step (%c1) { STACK  KEEP }  FETCH", 1),
        ("TABLE  affine.parallel (%i) = (0) to (1) { STACK  KEEP }  FETCH", 1),
        ("STACK  scf.for %i = %c0 to %n step %c1 { %t = memref.alloca() : T  use %t  use %s }  use %s", 0),
        ("%r = scf.while : () -> T { STACK  scf.condition(%false) %s : T } do { ^b(%o: T): scf.yield }  use %r", 0),
    ],
)  # fmt: skip
def test_a_stack_buffer_ends_with_its_iteration(loop, expected):
    parts = {
        "STACK": "%s = memref.alloca() : T",
        "TABLE": "%t = memref.alloca() : memref<T>",
        "KEEP": "memref.store %s, %t[] : memref<T>",
        "FETCH": "%r = memref.load %t[] : memref<T>  use %r",
    }
    for name, text in parts.items():
        loop = loop.replace(name, text)
    assert outcome(load(f"{loop}  free %a  return")) == ("use-after-free" if expected else "safe")


def test_main_may_not_return_a_stack_buffer():
    main = "func.func @main() -> T { %s = memref.alloca() : T  return %s : T }"
    assert outcome(load("free %a  return", main)) == "abi-violation"


def test_an_unranked_memref_may_not_leave_an_alloca_scope():
    scope = f"%u = memref.cast %a : T to {U}  memref.alloca_scope.return %u : {U}"
    assert outcome(load(f"%r = memref.alloca_scope -> {U} {{ {scope} }}  free %a  return")) == "undecided"


@pytest.mark.parametrize(("shift", "count"), [(8, 1), (0, 0)])
def test_a_dealloc_that_the_lowering_breaks_is_named(shift, count):
    callee = """func.func private @g(%m: memref<64xi8>, %v: T, %t: i1) {
      %o = bufferization.dealloc (%m : memref<64xi8>) if (%t) retain (%v : T)  return
    }"""
    body = f"""%m = memref.alloc() : memref<64xi8>  %at = arith.constant {shift} : index
    %v = memref.view %m[%at][] : memref<64xi8> to T  func.call @g(%m, %v, %true) : (memref<64xi8>, T, i1) -> ()
    memref.dealloc %m : memref<64xi8>  free %a  return"""
    result = load(body, callee).check()
    assert result.verdict == "safe"
    assert [hazard["op"] for hazard in result.to_json()["lowering_hazards"]] == [
        "bufferization.dealloc"
    ] * count
    assert result.report().count("warning: bufferization.dealloc") == count


@pytest.mark.parametrize(
    "end",
    [
        "func.call @abort() : () -> ()  cf.br ^rest",
        "func.call @marked() : () -> ()  cf.br ^rest",
        "func.call @fatal() : () -> ()  ub.unreachable",
        "llvm.intr.trap  cf.br ^rest",
    ],
)
def test_nothing_happens_after_the_program_ends(end):
    body = f"%b = new  cf.cond_br %p, ^end, ^rest\n^end: free %a  {end}\n^rest: free %a  free %b  return"
    program = load(body, EXTERNALS)
    assert outcome(program) != "double-free" and not program.check().faults
    assert program.run("f", True, lifetimes_only=True).verdict == "safe"


@pytest.mark.parametrize(
    "use",
    [
        f"memref.copy %e, %e : {D} to {D}",
        f"linalg.fill ins(%x : f32) outs(%e : {D})",
        f"%k = bufferization.clone %e : {D} to {D}  memref.dealloc %k : {D}",
        f"linalg.dot ins(%e, %e : {D}, {D}) outs(%z : memref<f32>)",
    ],
)
@pytest.mark.parametrize(("size", "expected"), [("%c0", "safe"), ("%n", "use-after-free")])
def test_touching_no_element_is_no_use(use, size, expected):
    body = f"""%e = memref.alloc({size}) : {D}  %z = memref.alloc() : memref<f32>
    memref.dealloc %e : {D}  memref.dealloc %z : memref<f32>  {use}  free %a  return"""
    assert outcome(load(body)) == expected


@pytest.mark.parametrize(("lanes", "expected"), [("%c0", "undecided"), ("%c1", "use-after-free")])
def test_a_masked_access_uses_only_its_active_lanes(lanes, expected):
    body = f"""free %a  %m = vector.create_mask {lanes} : vector<4xi1>
    %v = vector.transfer_read %a[%c0], %x, %m : T, vector<4xf32>  return"""
    assert outcome(load(body)) == expected


def test_conversions_and_odd_widths_match_compiled_code():
    numbers = ", ".join(str(n - 60) for n in range(130))
    lines, globals_ = [], []
    for bits in (4, 12, 24, 40, 48):
        type_ = f"memref<130xi{bits}>"
        items = numbers if bits > 4 else ", ".join(str(n % 16 - 8) for n in range(130))
        globals_.append(f'memref.global "private" constant @g{bits} : {type_} = dense<[{items}]>')
        lines.append(f"""%g{bits} = memref.get_global @g{bits} : {type_}
        %w{bits} = memref.alloca() : memref<130xi64>
        linalg.map ins(%g{bits} : {type_}) outs(%w{bits} : memref<130xi64>) (%i: i{bits}, %o: i64) {{
          %e = arith.extsi %i : i{bits} to i64  linalg.yield %e : i64
        }}
        %v{bits} = memref.load %w{bits}[%c1] : memref<130xi64>  vector.print %v{bits} : i64""")
    for i, number in enumerate((2**53 + 2**29 + 1, -(2**53) - 2**29 - 1, 2**62 + 2**38 + 1, 2**24 + 1)):
        lines.append(f"%n{i} = arith.constant {number} : i64")
        lines += [
            f"""%{op}{i} = arith.{op} %n{i} : i64 to f32
            %b{op}{i} = arith.bitcast %{op}{i} : f32 to i32  vector.print %b{op}{i} : i32"""
            for op in ("sitofp", "uitofp")
        ]
    lines.append("""%x = arith.constant 0.1 : f64  %y = arith.constant 10.0 : f64  %z = arith.constant -1.0 : f64
    %f = math.fma %x, %y, %z : f64  %bf = arith.bitcast %f : f64 to i64  vector.print %bf : i64""")
    body = "\n".join(lines)
    text = "\n".join(globals_) + f"\nfunc.func @main() {{ %c1 = arith.constant 1 : index\n{body}\nreturn }}"
    assert memlab.load(text).run().output == run_natively(text).stdout


@pytest.mark.parametrize(
    ("conversion", "value", "type_", "nearest"),
    [
        ("sitofp", 2**62 + 2**54 + 1, "i64", 2**62 + 2**55),
        ("sitofp", -(2**30) - 2**22 - 1, "i32", -(2**30) - 2**23),
        ("truncf", 1 + 2**-8 + 2**-40, "f64", 1 + 2**-7),
    ],
)
@pytest.mark.parametrize("form", ["{}", "vector<1x{}>"])
def test_a_conversion_to_bf16_rounds_once(conversion, value, type_, nearest, form):
    source, target = form.format(type_), form.format("bf16")
    body = f"%r = arith.{conversion} %v : {source} to {target}  return %r : {target}"
    (result,) = memlab.load(f"func.func @f(%v: {source}) -> {target} {{ {body} }}").run("f", value).results
    assert float(result if form == "{}" else result[0]) == nearest


@pytest.mark.parametrize("end", ["free %m  %k = new  return %k : T", "return %m : T"])
def test_a_buffer_that_was_stored_earlier_may_be_the_programs_own(end):
    taker = f"func.func @take(%t: memref<T>) -> T {{ %m = memref.load %t[] : memref<T>  {end} }}"
    assert outcome(load("free %a  return", taker)) == "undecided"


@pytest.mark.parametrize(
    "body",
    [
        """%r = func.call @fabsf(%x) : (f32) -> f32  %c = arith.cmpf oeq, %r, %x : f32
        scf.if %c { free %a }""",
        "scf.if %p { free %a  func.call @longjmp() : () -> () }  free %a",
        """free %a  %g = tensor.generate %c0 {
        ^body(%i: index): %v = memref.load %a[%c0] : T  tensor.yield %v : f32 } : tensor<?xf32>""",
        """free %a  gpu.launch blocks(%i, %j, %k) in (%g = %c0, %h = %c1, %l = %c1)
        threads(%u, %v, %w) in (%r = %c1, %s = %c1, %t = %c1) { use %a  gpu.terminator }""",
        f"""%t = tensor.empty(%c5) : tensor<?xf32>  %m = bufferization.to_buffer %t : tensor<?xf32> to {D}
        %d = memref.dim %m, %c0 : {D}  %c = arith.cmpi eq, %d, %c5 : index  scf.if %c {{ free %a }}""",
    ],
)
def test_a_run_makes_up_no_result_size_or_trip(body):
    others = "func.func private @fabsf(f32) -> f32  func.func private @longjmp()"
    assert outcome(load(f"{body}  return", others)) == "undecided"


def test_a_fault_behind_a_math_function_is_shown():
    body = """%r = func.call @fabsf(%x) : (f32) -> f32  %c = arith.cmpf oeq, %r, %x : f32
    scf.if %c { free %a }  free %a  return"""
    assert outcome(load(body, "func.func private @fabsf(f32) -> f32")) == "double-free"


@pytest.mark.parametrize(("name", "expected"), [("%a : T", "undecided"), ("%r : memref<2xf32>", "safe")])
def test_the_old_name_ends_with_a_realloc_even_if_it_shrinks(name, expected):
    body = f"%r = memref.realloc %a : T to memref<2xf32>  memref.dealloc {name}  return"
    assert outcome(load(body)) == expected
