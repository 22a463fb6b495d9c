import pytest
from support import cases, require, run_natively

import memlab
from memlab.passes.deallocation.faulty_input import FaultyInput

OWNERSHIP = "ownership-based-buffer-deallocation"
MAY_BE_REFUSED = {"stored_buffer_escapes"}
NOT_NATIVE = {"gpu_alloc", "vector_mask"}


def load(text):
    """`T` stands for the type that every buffer has."""
    return memlab.load(f"!T = memref<4xf32>\n{text}")


def ops(program, name):
    return [op for op in program.module.walk() if op.name == name]


def deallocated(text, *passes, **options):
    trace = load(text).apply(*passes) if passes else load(text).deallocate(**options)
    assert trace.result.check().verdict == "safe", trace.result.check()
    assert str(memlab.load(str(trace.result)).deallocate().result) == str(trace.result)
    return trace


@pytest.mark.parametrize("path", cases("passes"))
def test_programs_that_trouble_mlir(path):
    tool = "mlir-opt-22" if "async" in path.stem else None  # the bundled tool has no async dialect
    require(*filter(None, [tool]))
    program = memlab.load(path, opt_tool=tool)
    if path.stem in MAY_BE_REFUSED:
        with pytest.raises(memlab.Refusal, match=r"async\.execute|escapes"):
            program.deallocate()
        return
    result = program.deallocate().result
    assert result.check().verdict == "safe"
    if path.stem not in NOT_NATIVE:
        printed = (
            path.read_text().partition("without any pass: ")[2].partition("\n")[0].partition("prints ")[2]
        )
        outcome = run_natively(result)
        assert (outcome.verdict, outcome.stdout.split()) == ("safe", printed.split())


@pytest.mark.parametrize("path", cases("safe"))
def test_input_that_is_already_right_stays_right(path):
    trace = memlab.load(path).deallocate()
    assert trace.result.check().verdict == "safe"
    assert "realloc" in path.stem or not trace[OWNERSHIP].steps


@pytest.mark.parametrize("path", cases("faulty"))
def test_leaks_are_mended_and_wrong_frees_refused(path):
    kind = path.read_text().partition("\n")[0].removeprefix("// expect: ")
    program = memlab.load(path)
    if kind == "leak":
        trace = program.deallocate()
        assert trace.result.check().verdict == "safe"
        assert not [step for step in trace.steps if step.rule == "replace-free"]
    else:
        with pytest.raises(FaultyInput) as refusal:
            program.deallocate(verify_bounds=True)
        assert kind in [fault.kind for fault in refusal.value.faults] and path.name in str(refusal.value)


def test_an_access_that_is_always_out_of_bounds_is_refused_on_request():
    program = load("""
    func.func private @last(%m: memref<?xf32>) -> f32 {
      %c4 = arith.constant 4 : index
      %v = memref.load %m[%c4] : memref<?xf32>
      return %v : f32
    }
    func.func @f() -> f32 {
      %a = memref.alloc() : !T
      %m = memref.cast %a : !T to memref<?xf32>
      %v = call @last(%m) : (memref<?xf32>) -> f32
      return %v : f32
    }""")
    with pytest.raises(FaultyInput, match="verify-bounds") as refusal:
        program.deallocate(verify_bounds=True)
    assert [(fault.kind, fault.line) for fault in refusal.value.faults] == [("out-of-bounds", 5)]
    for trace in (program.deallocate(), program.apply("buffer-deallocation-pipeline")):
        assert len(ops(trace.result, "memref.dealloc")) == 1


def test_loop_nests_that_yield_in_order_need_no_alias_check():
    trace = deallocated("""
    func.func @f(%n: index, %in: !T) -> (!T, !T) {
      %a = memref.alloc() : !T
      %b = memref.alloc() : !T
      %r:2 = scf.for %i = %n to %n step %n iter_args(%x = %a, %y = %b) -> (!T, !T) {
        %s:2 = scf.for %j = %n to %n step %n iter_args(%p = %x, %q = %y) -> (!T, !T) {
          %new = memref.alloc() : !T
          linalg.add ins(%p, %q : !T, !T) outs(%new : !T)
          scf.yield %new, %q : !T, !T
        }
        scf.yield %s#0, %s#1 : !T, !T
      }
      return %r#0, %r#1 : !T, !T
    }""")
    assert trace[-1].counts == {"allocations": 3, "frees": 1, "clones": 0, "alias_checks": 0}
    assert not ops(trace.result, "scf.if")


EITHER = """
func.func private @either(%c: i1, %in: !T) -> !T {
  %new = memref.alloc() : !T
  %r = arith.select %c, %new, %in : !T
  return %r : !T
}
func.func private @declared(!T) -> !T
func.func @f(%c: i1, %in: !T) {
  %r = call @either(%c, %in) : (i1, !T) -> !T
  %v = memref.rank %r : !T
  return
}"""


@pytest.mark.parametrize(
    ("flag", "results", "clones"),
    [
        ("deallocate", "(memref<4xf32>, i1)", 0),
        ("buffer-deallocation-pipeline=private-function-dynamic-ownership=true", "(memref<4xf32>, i1)", 0),
        ("buffer-deallocation-pipeline", "memref<4xf32>", 1),
    ],
)
def test_dynamic_ownership(flag, results, clones):
    trace = deallocated(EITHER, flag)
    assert f"@either(%c: i1, %in: memref<4xf32>) -> {results} {{" in str(trace.result)
    assert "@declared(memref<4xf32>) -> memref<4xf32>\n" in str(trace.result)
    assert trace[-1].counts["clones"] == clones


def test_a_private_function_that_nobody_calls_gets_its_flag_and_still_obeys_the_abi():
    flag = "buffer-deallocation-pipeline=private-function-dynamic-ownership=true"
    text = str(deallocated("func.func private @f(%a: !T) -> !T { return %a : !T }", flag).result)
    assert "return %clone, %true" in text


def test_one_function_only():
    result = load(EITHER).deallocate(function="f").result
    assert str(result).count("memref.dealloc") == 1 and "-> memref<4xf32> {" in str(result)


def test_asserting_instead_of_cloning():
    program = load(EITHER.replace("private @either", "@either"))
    result = program.deallocate(return_policy="assert").result
    assert 'cf.assert %c, "Must have ownership of operand #0"' in str(result)
    assert not ops(result, "bufferization.clone")
    assert not ops(
        program.deallocate(return_policy="assert", verify_function_boundary_abi=False).result, "cf.assert"
    )


def test_recursion_passes_ownership_out():
    deallocated("""
    func.func private @down(%n: i1, %in: !T) -> (!T, !T) {
      %r:2 = scf.if %n -> (!T, !T) {
        %no = arith.constant false
        %new = memref.alloc() : !T
        %x:2 = func.call @down(%no, %new) : (i1, !T) -> (!T, !T)
        scf.yield %x#1, %x#0 : !T, !T
      } else {
        %other = memref.alloc() : !T
        scf.yield %in, %other : !T, !T
      }
      return %r#0, %r#1 : !T, !T
    }
    func.func @f(%c: i1, %in: !T) {
      %r:2 = call @down(%c, %in) : (i1, !T) -> (!T, !T)
      memref.copy %r#0, %r#1 : !T to !T
      return
    }""")


def test_manual_buffers_are_left_to_the_user():
    trace = deallocated("""
    func.func @f(%c: i1) {
      %mine = memref.alloc() {bufferization.manual_deallocation} : !T
      %managed = memref.alloc() : !T
      %s = arith.select %c, %mine, %managed : !T
      memref.copy %s, %s : !T to !T
      memref.dealloc %mine {bufferization.manual_deallocation} : !T
      return
    }""")
    assert sorted(op.operands[0].name for op in ops(trace.result, "memref.dealloc")) == ["managed", "mine"]


def test_a_manual_free_in_a_nested_region_is_not_repeated():
    deallocated("""
    func.func @f(%c: i1) {
      %a = memref.alloc() : !T
      scf.if %c { memref.dealloc %a {bufferization.manual_deallocation} : !T }
      return
    }""")


def test_gpu_and_heap_buffers_that_meet_go_to_their_own_allocators():
    trace = deallocated("""
    func.func @f(%c: i1) {
      %r = scf.if %c -> !T {
        %device = gpu.alloc () : !T
        scf.yield %device : !T
      } else {
        %host = memref.alloc() : !T
        scf.yield %host : !T
      }
      gpu.memcpy %r, %r : !T, !T
      return
    }""")
    assert len(ops(trace.result, "gpu.dealloc")) == len(ops(trace.result, "memref.dealloc")) == 1


def test_a_returned_tensor_does_not_outlive_its_buffer():
    trace = deallocated("""
    func.func @f() -> tensor<4xf32> {
      %a = memref.alloc() : !T
      %t = bufferization.to_tensor %a restrict : !T to tensor<4xf32>
      return %t : tensor<4xf32>
    }""")
    assert [op.name for op in trace.result.functions[0].walk()[-3:-1]] == [
        "bufferization.alloc_tensor",
        "memref.dealloc",
    ]


def test_an_observable_clone_behind_an_indirect_call_is_refused():
    with pytest.raises(memlab.Refusal, match=r"func\.call_indirect"):
        load("""
        func.func @same(%a: !T) -> !T { return %a : !T }
        func.func @f(%in: !T, %other: !T) {
          %fn = func.constant @same : (!T) -> !T
          %r = func.call_indirect %fn(%in) : (!T) -> !T
          memref.copy %other, %r : !T to !T
          return
        }""").deallocate()


@pytest.mark.parametrize(
    "layout", ["strided<[8, 2], offset: 1>", "strided<[?, 2], offset: ?>", "strided<[?, ?], offset: ?>"]
)
def test_a_copy_keeps_a_strided_layout(layout):
    text = f"""
    !S = memref<2x3xi32, {layout}>
    memref.global constant @g : memref<2x8xi32> = dense<[[0, 1, 2, 3, 4, 5, 6, 7], [8, 9, 10, 11, 12, 13, 14, 15]]>
    func.func @odd() -> !S {{
      %g = memref.get_global @g : memref<2x8xi32>
      %v = memref.subview %g[0, 1] [2, 3] [1, 2] : memref<2x8xi32> to memref<2x3xi32, strided<[8, 2], offset: 1>>
      %s = memref.cast %v : memref<2x3xi32, strided<[8, 2], offset: 1>> to !S
      return %s : !S
    }}
    func.func @main() {{
      %one = arith.constant 1 : index
      %two = arith.constant 2 : index
      %s = call @odd() : () -> !S
      %x = memref.load %s[%one, %two] : !S
      vector.print %x : i32
      return
    }}"""
    outcome = run_natively(deallocated(text).result)
    assert (outcome.verdict, outcome.stdout) == ("safe", "13\n")


def test_invented_allocations_are_marked_and_never_take_a_users_name():
    program = load("""
    func.func @f(%weights: !T, %clone: memref<?xf32>, %n: index) -> !T {
      %bigger = memref.realloc %clone(%n) : memref<?xf32> to memref<?xf32> loc("bigger")
      return %weights : !T
    }""")
    text = program.deallocate().result.text(locations=True)
    invented = [line for line in text.split("\n") if "memref.alloc" in line or "bufferization.clone" in line]
    assert [line.split()[0] for line in invented] == ["%grown", "%clone_1"]
    assert all("memlab.generated_by" in line and '"bigger"' not in line for line in invented)
    assert ops(memlab.load(text), "bufferization.clone")[0].generated == (OWNERSHIP, "clone")


def test_a_pass_that_names_its_allocation_as_the_users_is_stopped():
    def careless(context):
        end = context.ops(context.functions[0])[-1]
        build = context.before(end, context.step("copy", end, "A copy."))
        build.allocate(end.operands[0].type, [4], "").name = "weights"

    with pytest.raises(
        memlab.Refusal, match=r"pass careless made a 'memref\.alloc' that takes the name %weights"
    ):
        load("func.func @f(%weights: !T) -> !T { return %weights : !T }").apply(careless)


@pytest.mark.parametrize("destination", ["%t", "%o"])
def test_a_buffer_that_is_computed_through_tensors_may_be_returned(destination):
    deallocated(f"""
    func.func @f() -> !T {{
      %a = memref.alloc() : !T
      %t = bufferization.to_tensor %a restrict writable : !T to tensor<4xf32>
      %o = tensor.empty() : tensor<4xf32>
      %r = linalg.exp ins(%t : tensor<4xf32>) outs({destination} : tensor<4xf32>) -> tensor<4xf32>
      %b = bufferization.to_buffer %r : tensor<4xf32> to !T
      return %b : !T
    }}""")
