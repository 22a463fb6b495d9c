"""Buffers that are reached by an address, a transfer, a kernel or a jump get no false verdict."""

import pytest
from short_programs import load, outcome

import memlab

ADDRESS = "%e = address %a\n%i = arith.index_cast %e : index to i64\n"
READ_J = "%r = llvm.inttoptr %j : i64 to !llvm.ptr\n%v = llvm.load %r : !llvm.ptr -> f32\n"
DATA, CALL_DATA = "func.func private @data(T) -> i64", "%j = func.call @data(%a) : (T) -> i64\n"
TENSOR = "%t = bufferization.to_tensor %a restrict : T to tensor<4xf32>\n"
READ_U = "%v = tensor.extract %u[%c0] : tensor<4xf32>\n"
TAGS = "%tags = memref.alloca() : memref<2xi32>\n"
START = "memref.dma_start %a[%c0], %in[%c0], %c2, %tags[{}] : T, T, memref<2xi32>\n".format
WAIT = "memref.dma_wait %tags[{}], %c2 : memref<2xi32>\n".format
TWO_TRANSFERS = TAGS + START("%c0") + START("%c1") + WAIT("%c0")
MANUAL_FREE = "memref.dealloc %b {bufferization.manual_deallocation} : T"
GRID = "blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)"
FLAG_READ_TWICE = """
%before = memref.load %flag[] : memref<i1>
scf.if %before { memref.dealloc %a : memref<4xf32> }
BETWEEN
%after = memref.load %flag[] : memref<i1>
scf.if %after {} else { memref.dealloc %a : memref<4xf32> }
"""
# The outcome, the body of @f, and what stands before it.
PROGRAMS = {
    "an external returns the address": ("undecided", CALL_DATA + "free %a\n" + READ_J, DATA),
    "an unknown branch passes a tensor": ("undecided", TENSOR + '"my.br"(%t)[^b] : (tensor<4xf32>) -> ()\n^b(%u: tensor<4xf32>):\nfree %a\n' + READ_U, ""),
    "an unknown region yields a tensor": (
        "undecided", TENSOR + '%u = "my.region"() ({ "my.yield"(%t) : (tensor<4xf32>) -> () }) : () -> tensor<4xf32>\nfree %a\n' + READ_U, "",
    ),
    "an assumption rules the leak out": ("undecided", "llvm.intr.assume %p : i1\nscf.if %p { free %a }", ""),
    "a promise rules the leak out": (
        "undecided", "free %a",
        """func.func @g(%b: T, %c: T) { %a = new
        %u, %v = memref.distinct_objects %b, %c : T, T
        %i = address %u
        %j = address %v
        %apart = arith.cmpi ne, %i, %j : index
        scf.if %apart { free %a }
        return }""",
    ),
    "an external stores the address": (
        "undecided",
        "%s = memref.alloca() : memref<i64>\nfunc.call @put(%a, %s) : (T, memref<i64>) -> ()\nfree %a\n%j = memref.load %s[] : memref<i64>\n" + READ_J,
        "func.func private @put(T, memref<i64>)",
    ),
    "an indirect call returns the address": (
        "undecided", "%g = func.constant @data : (T) -> i64\n%j = func.call_indirect %g(%a) : (T) -> i64\nfree %a\n" + READ_J, DATA,
    ),
    "an external returns a number": ("safe", CALL_DATA + "free %a", DATA),
    "an address is passed by llvm.br": ("use-after-free", ADDRESS + "llvm.br ^b(%i : i64)\n^b(%j: i64):\nfree %a\n" + READ_J, ""),
    "an unknown op takes the address in a callee": (
        "undecided", ADDRESS + "%j = func.call @g(%i) : (i64) -> i64\nfree %a",
        'func.func private @g(%i: i64) -> i64 { %j = "my.start"(%i) : (i64) -> i64\nreturn %j : i64 }',
    ),
    "setjmp": ("undecided", "%r = func.call @_setjmp(%n) : (index) -> i32\nfree %a", "func.func private @_setjmp(index) -> i32"),
    "an err that is not C's": ("double-free", "free %a\nfunc.call @err() : () -> ()\nfree %a", "func.func private @err()"),
    "one of two transfers is awaited": ("undecided", TWO_TRANSFERS + "free %a\n" + WAIT("%c1"), ""),
    "both transfers are awaited": ("safe", TWO_TRANSFERS + WAIT("%c1") + "free %a", ""),
    "a load of the tag is no wait": (
        "use-after-free", TAGS + START("%c0") + "%t = memref.load %tags[%c0] : memref<2xi32>\nfree %a\n" + WAIT("%c0"), "",
    ),
    "a transfer is never awaited": ("use-after-free", TAGS + START("%c0") + "free %a", ""),
    "a callback frees": (
        "undecided", "%g = func.constant @g : (T) -> ()\nfunc.call @each(%a, %g) : (T, (T) -> ()) -> ()\nfree %a",
        f"func.func private @each(T, (T) -> ())\nfunc.func @g(%b: T) {{ {MANUAL_FREE}\nreturn }}",
    ),
    "a callback that is selected frees": (
        "undecided",
        "%g = func.constant @g : (T) -> ()\n%h = arith.select %p, %g, %g : (T) -> ()\nfunc.call @each(%a, %h) : (T, (T) -> ()) -> ()\nfree %a",
        f"func.func private @each(T, (T) -> ())\nfunc.func @g(%b: T) {{ {MANUAL_FREE}\nreturn }}",
    ),
    "a callback that was registered earlier frees": (
        "undecided", "%g = func.constant @g : (T) -> ()\nfunc.call @hook(%g) : ((T) -> ()) -> ()\nfunc.call @fire(%a) : (T) -> ()\nfree %a",
        f"func.func private @hook((T) -> ())\nfunc.func private @fire(T)\nfunc.func @g(%b: T) {{ {MANUAL_FREE}\nreturn }}",
    ),
    "a callback leaves work pending": (
        "undecided", "%g = func.constant @g : (T) -> ()\nfunc.call @each(%a, %g) : (T, (T) -> ()) -> ()\nfree %a",
        "func.func private @each(T, (T) -> ())\nfunc.func @g(%b: T) { %s = gpu.wait async\n%t = gpu.memcpy async [%s] %b, %b : T, T\nreturn }",
    ),
    "a function that frees is called only from within": (
        "safe", "%g = func.constant @g : (T) -> ()\nfunc.call @fire(%a) : (T) -> ()\nfunc.call_indirect %g(%a) : (T) -> ()",
        f"func.func private @fire(T)\nfunc.func @g(%b: T) {{ {MANUAL_FREE}\nreturn }}",
    ),
    "workgroup memory outlives its launch": (
        "undecided",
        """%t = memref.alloca() : memref<memref<f32, 3>>
        gpu.launch blocks(%b0, %b1, %b2) in (%g0 = %c1, %g1 = %c1, %g2 = %c1)
            threads(%t0, %t1, %t2) in (%s0 = %c1, %s1 = %c1, %s2 = %c1) workgroup(%w : memref<f32, 3>) {
          memref.store %w, %t[] : memref<memref<f32, 3>>
          gpu.terminator
        }
        %b = memref.load %t[] : memref<memref<f32, 3>>
        memref.store %x, %b[] : memref<f32, 3>
        free %a""", "",
    ),
}  # fmt: skip
KERNELS = {
    "borrows": ("safe", ""),
    "frees": ("undecided", MANUAL_FREE.replace(": T", ": memref<4xf32>")),
    "stores the address": (
        "undecided",
        "%e = memref.extract_aligned_pointer_as_index %b : memref<4xf32> -> index\nmemref.store %e, %cell[] : memref<index>",
    ),
}


def with_kernel(kernel, parameters, body, contracts=None):
    return memlab.load(
        f"""module attributes {{gpu.container_module}} {{
        gpu.module @m {{ gpu.func @k({parameters}) kernel {{ {kernel}\ngpu.return }} }}
        func.func @f(%cell: memref<index>, %flag: memref<i1>, %raw: !llvm.ptr) {{
          %c1 = arith.constant 1 : index
          %a = memref.alloc() : memref<4xf32>
          {body}
          return
        }} }}""",
        contracts=contracts,
    )


@pytest.mark.parametrize("name", PROGRAMS)
def test_outcome(name):
    expected, body, others = PROGRAMS[name]
    assert outcome(load(body + "\nreturn", others)) == expected


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_may_only_borrow(name):
    expected, kernel = KERNELS[name]
    body = f"gpu.launch_func @m::@k {GRID} args(%a : memref<4xf32>, %cell : memref<index>)\n"
    body += "memref.dealloc %a : memref<4xf32>"
    assert outcome(with_kernel(kernel, "%b: memref<4xf32>, %cell: memref<index>", body)) == expected


@pytest.mark.parametrize(
    "between",
    [
        f"gpu.launch_func @m::@k {GRID}",
        '"my.poke"(%raw) : (!llvm.ptr) -> ()',
        '"my.poke"(%c1) : (index) -> ()',
    ],
)
def test_a_kernel_or_a_pointer_may_change_a_flag_in_an_argument(between):
    body = FLAG_READ_TWICE.replace("BETWEEN", between)
    assert outcome(with_kernel("", "", body, {"my.poke": memlab.Contract()})) == "undecided"


@pytest.mark.parametrize(
    ("body", "result", "expected"),
    [
        (ADDRESS + "return %i : i64", "i64", "safe"),
        (ADDRESS + "%r = llvm.inttoptr %i : i64 to !llvm.ptr\nreturn %r : !llvm.ptr", "!llvm.ptr", "safe"),
        (ADDRESS + "%r = arith.cmpi eq, %e, %n : index\nreturn %r : i1", "i1", "leak"),
        (ADDRESS + "%r = arith.addi %e, %c5 : index\nreturn %r : index", "index", "undecided"),
        (ADDRESS + "return %c5 : index", "index", "leak"),
    ],
)
def test_a_buffer_whose_address_is_returned_has_not_leaked(body, result, expected):
    assert outcome(load(body, results=f"-> {result}")) == expected


def test_a_buffer_whose_address_is_left_in_a_global_is_not_called_leaked():
    body = ADDRESS + "%g = memref.get_global @g : memref<i64>\nmemref.store %i, %g[] : memref<i64>\nreturn"
    assert outcome(load(body, 'memref.global "private" @g : memref<i64>')) == "undecided"


def test_a_run_notices_an_unranked_memref_that_leaves_its_scope():
    body = """%u = memref.alloca_scope -> memref<*xf32> {
      %v = memref.cast %a : T to memref<*xf32>
      memref.alloca_scope.return %v : memref<*xf32>
    }
    free %a
    return"""
    result = load(body).run(memlab.Witness("f"))
    assert result.verdict == "undecided" and "descriptor" in str(result)


def test_a_freed_argument_keeps_nothing_that_was_stored_in_it():
    program = memlab.load("""func.func @f(%table: memref<memref<f32>>) {
      %a = memref.alloc() : memref<f32>
      memref.store %a, %table[] : memref<memref<f32>>
      memref.dealloc %table {bufferization.manual_deallocation} : memref<memref<f32>>
      return
    }""")
    assert program.check().verdict != "safe"
