"""An access is reported only if it is out of bounds whatever the inputs are."""

import pytest

import memlab

STORE = "memref.store %zero, %a[%c9] : memref<4xf32>"
SIZED_BY_GLOBAL = """%g = memref.get_global @size : memref<index>
  %n = memref.load %g[] : memref<index>
  %b = memref.alloc(%n) : memref<?xf32>
  memref.store %zero, %b[%c9] : memref<?xf32>"""
SIZE = 'memref.global "private" @size : memref<index> = dense<1>'
CASES = {
    "behind a constant guard": (True, "f(%p: i1)", f"%t = arith.constant true scf.if %t {{ {STORE} }}", ""),
    "behind a guard": (False, "f(%p: i1)", f"scf.if %p {{}} else {{ {STORE} }}", ""),
    "behind a branch": (False, "f(%p: i1)", f"cf.cond_br %p, ^end, ^bad ^bad: {STORE} cf.br ^end ^end:", ""),
    "in a fixed loop": (True, "f(%p: i1)", f"scf.for %i = %c1 to %c9 step %c1 {{ {STORE} }}", ""),
    "in a loop that may not run": (False, "f(%n: index)", f"scf.for %i = %n to %c9 step %c1 {{ {STORE} }}", ""),
    "in a widened argument": (
        False,
        "f(%m: memref<f32>)",
        """%b = memref.reinterpret_cast %m to offset: [0], sizes: [10], strides: [1] : memref<f32> to memref<10xf32>
        memref.store %zero, %b[%c9] : memref<10xf32>""",
        "",
    ),
    "sized by a global at the start": (True, "main()", SIZED_BY_GLOBAL, SIZE),
    "sized by a global that others may set": (False, "f()", SIZED_BY_GLOBAL, SIZE),
    "sized by an external global": (False, "main()", SIZED_BY_GLOBAL, "memref.global @size : memref<index>"),
    "indexed by a kernel's size": (
        False,
        "main()",
        """gpu.launch blocks(%x, %y, %z) in (%u = %c1, %v = %c1, %w = %c1) threads(%i, %j, %k) in (%r = %c1, %s = %c1, %t = %c1) {
          %size = gpu.block_dim x
          %last = arith.subi %size, %c1 : index
          memref.store %zero, %a[%last] : memref<4xf32>
          gpu.terminator
        }""",
        "",
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_only_an_inevitable_overrun_is_a_fault(case):
    is_fault, head, body, before = case
    program = memlab.load(f"""{before}
    func.func @{head} {{
      %c1 = arith.constant 1 : index
      %c9 = arith.constant 9 : index
      %zero = arith.constant 0.0 : f32
      %a = memref.alloca() : memref<4xf32>
      {body}
      return
    }}""")
    assert [fault.kind for fault in program.check(leaks_pending=True).faults] == ["out-of-bounds"] * is_fault


@pytest.mark.parametrize(("head", "index"), [("f(%n: index)", "%n"), ("main()", "%c9")])
def test_a_fault_does_not_make_the_other_accesses_proved(head, index):
    result = memlab.load(f"""func.func @{head} {{
      %c0 = arith.constant 0 : index
      %c9 = arith.constant 9 : index
      %zero = arith.constant 0.0 : f32
      %a = memref.alloca() : memref<4xf32>
      memref.store %zero, %a[%c0] : memref<4xf32>
      memref.store %zero, %a[{index}] : memref<4xf32>
      {STORE}
      return
    }}""").check()
    assert result.bounds == "fault"
    assert [op.line for op, status in result.accesses.items() if status == "proved"] == [6]
