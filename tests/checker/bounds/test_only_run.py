"""The run of a program without inputs settles only what it checks, and what it did not pick itself."""

import pytest
from support import require

import memlab

SQUARE, ROW = "memref<4x4xf32>", "memref<4xf32>"
STORE = f"memref.store %one, %row[%n] : {ROW}"


def index_from(number: str) -> str:
    return f"""%x = arith.constant {number} : f32
    %y = arith.mulf %x, %one : f32
    %k = arith.fptosi %y : f32 to i32
    %n = arith.index_cast %k : i32 to index
    """


def read(indices: str, attributes: str) -> str:
    return f"%v = vector.transfer_read %square[{indices}], %one {{{attributes}}} : {SQUARE}, vector<4xf32>"


CASES = {
    "a transfer into the next row": ("fault", read("%c0, %c1", "in_bounds = [true]")),
    "a transfer from before its row": ("fault", index_from("-1.0") + read("%c1, %n", "")),
    "a transfer of a missing column": (
        "fault",
        read("%c0, %c4", "permutation_map = affine_map<(i, j) -> (i)>"),
    ),
    "a transfer that pads": ("safe", index_from("3.0") + read("%n, %n", "")),
    "a pack with no padding": (
        "fault",
        index_from("3.0")
        + """%t = tensor.splat %one[%n] : tensor<?xf32>
        %e = tensor.empty() : tensor<2x2xf32>
        %p = linalg.pack %t inner_dims_pos = [0] inner_tiles = [2] into %e : tensor<?xf32> -> tensor<2x2xf32>""",
    ),
    "a scalable load": ("undecided", f"%v = vector.load %row[%c0] : {ROW}, vector<[4]xf32>"),
    "vscale as an index": ("undecided", f"%n = vector.vscale {STORE}"),
    "a converted float": ("safe", index_from("3.0") + STORE),
    "a converted NaN": ("undecided", index_from("0x7FC00000") + STORE),
    "a shift by the width": (
        "undecided",
        index_from("64.0").replace("%n", "%by") + f"%n = arith.shli %c1, %by : index {STORE}",
    ),
    "the order of addresses": (
        "undecided",
        f"""%p = memref.extract_aligned_pointer_as_index %row : {ROW} -> index
        %q = memref.extract_aligned_pointer_as_index %square : {SQUARE} -> index
        %below = arith.cmpi ult, %p, %q : index
        %n = arith.select %below, %c4, %c0 : index {STORE}""",
    ),
    "the order of atomic ops": (
        "undecided",
        f"""%cell = memref.alloca() : memref<i64>
        %zero = arith.constant 0 : i64
        memref.store %zero, %cell[] : memref<i64>
        scf.parallel (%i) = (%c0) to (%c4) step (%c1) {{
          %left = arith.subi %c4, %i : index
          %new = arith.index_cast %left : index to i64
          %old = memref.atomic_rmw assign %new, %cell[] : (i64, memref<i64>) -> i64
        }}
        %last = memref.load %cell[] : memref<i64>
        %n = arith.index_cast %last : i64 to index {STORE}""",
    ),
    "the order of a reduction": (
        "undecided",
        f"""%n = scf.parallel (%i) = (%c0) to (%c4) step (%c1) init(%c0) -> index {{
          %left = arith.subi %c4, %i : index
          scf.reduce(%left : index) {{ ^bb0(%x: index, %y: index): scf.reduce.return %y : index }}
        }} {STORE}""",
    ),
    "the bits of a stored address": (
        "undecided",
        f"""%p = memref.extract_aligned_pointer_as_index %square : {SQUARE} -> index
        %cell = memref.alloca() : memref<index>
        memref.store %p, %cell[] : memref<index>
        %q = memref.load %cell[] : memref<index>
        %n = arith.andi %q, %c4 : index {STORE}""",
    ),
    "an undefined number": (
        "undecided",
        f"%k = llvm.mlir.undef : i32 %n = arith.index_cast %k : i32 to index {STORE}",
    ),
    "a pack into other tiles": (
        "fault",
        index_from("4.0")
        + """%t = tensor.splat %one : tensor<4xf32>
        %e = tensor.empty(%n, %c1) : tensor<?x?xf32>
        %p = linalg.pack %t inner_dims_pos = [0] inner_tiles = [%n] into %e : tensor<4xf32> -> tensor<?x?xf32>""",
    ),
    "a buffer that was shrunk": (
        "undecided",
        f"""%old = memref.alloc() : memref<8xf32>
        %new = memref.realloc %old : memref<8xf32> to {ROW}
        %v = vector.load %new[%c1] : {ROW}, vector<4xf32>
        memref.dealloc %new : {ROW}""",
    ),
}


def main(body: str, **options: str) -> memlab.Program:
    return memlab.load(
        f"""func.func @main() {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c4 = arith.constant 4 : index
      %one = arith.constant 1.0 : f32
      %square = memref.alloca() : {SQUARE}
      %row = memref.alloca() : {ROW}
      {body}
      return
    }}""",
        **options,
    )


@pytest.mark.parametrize(("verdict", "body"), CASES.values(), ids=CASES)
def test_a_clean_run_settles_only_what_it_can(verdict, body):
    assert main(body).check().verdict == verdict


def test_an_access_through_a_descriptor_is_not_called_proved():
    require("mlir-opt-22")
    descriptor = "!xegpu.tensor_desc<4xf32, #xegpu.scatter_tdesc_attr<>>"
    text = f"""func.func @f(%a: {ROW}, %at: vector<4xindex>, %mask: vector<4xi1>) {{
      %d = xegpu.create_tdesc %a, %at : {ROW}, vector<4xindex> -> {descriptor}
      %v = xegpu.load %d, %mask : {descriptor}, vector<4xi1> -> vector<4xf32>
      return
    }}"""
    assert "xegpu.load stays in bounds" in memlab.load(text, opt_tool="mlir-opt-22").check().summary()


@pytest.mark.parametrize("scratch", ["", f"%s = memref.alloc() : {ROW} memref.dealloc %s : {ROW}"])
def test_a_replay_skips_no_trip_that_traps(scratch):
    program = main(f"""%leaked = memref.alloc() : {ROW}
      %end = arith.constant 30000000 : index
      %late = arith.constant 12345 : index
      scf.for %i = %c0 to %end step %c1 {{
        {scratch}
        %is_late = arith.cmpi eq, %i, %late : index
        scf.if %is_late {{ "llvm.intr.trap"() : () -> () }}
      }}""")
    assert not program.check().faults


CELL = "%cell = memref.alloca() : memref<index> memref.store %c0, %cell[] : memref<index>"
SPOIL, RESET = (f"memref.store {number}, %cell[] : memref<index>" for number in ("%c4", "%c0"))
FOLLOW = f"%n = memref.load %cell[] : memref<index> {STORE}"


def task(within: str, meanwhile: str = "", afterwards: str = "") -> str:
    return f"""{CELL} %t = async.execute {{ {within} async.yield }}
    {meanwhile} async.await %t : !async.token {afterwards}"""


@pytest.mark.parametrize(
    ("verdict", "body"),
    [
        ("undecided", task(FOLLOW, SPOIL)),
        ("undecided", task(SPOIL, RESET, FOLLOW)),
        ("safe", task(RESET, afterwards=FOLLOW)),
        ("undecided", f"%n = async.runtime.num_worker_threads : index {STORE}"),
    ],
)
def test_a_run_does_not_settle_the_order_of_tasks(verdict, body):
    require("mlir-opt-22")
    assert main(body, opt_tool="mlir-opt-22").check().verdict == verdict
