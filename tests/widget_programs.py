"""Programs that several tests of the widgets share."""

HOSTILE = r"""
func.func @"<script>window.hacked=1</script>\"}; a -> b [x"(%a$b$: i1) {
  %x.y = memref.alloc() {note = "</script><img src=x onerror=window.hacked=1> \E2\86\92"} : memref<4xf32>
  %g = memref.get_global @"<b onmouseover=window.hacked=1>&amp;\01" : memref<4xf32>
  %s = arith.select %a$b$, %x.y, %g : memref<4xf32>
  cf.assert %a$b$, "<img src=x onerror=window.hacked=1>"
  memref.dealloc %x.y : memref<4xf32>
  memref.dealloc %s : memref<4xf32>
  return
}
memref.global "private" @"<b onmouseover=window.hacked=1>&amp;\01" : memref<4xf32> = dense<0.0>
"""

DOUBLE_FREE = """
func.func @pick(%first: i1) {
  %a = memref.alloc() : memref<4xf32>
  %b = memref.alloc() : memref<4xf32>
  %chosen = arith.select %first, %a, %b : memref<4xf32>
  memref.dealloc %a : memref<4xf32>
  memref.dealloc %chosen : memref<4xf32>
  return
}
"""


def chain(length):
    """Each buffer is copied into the next."""
    lines = ["func.func @chain(%b0: memref<16xf32>) {"]
    for i in range(1, length + 1):
        lines += [
            f"  %b{i} = memref.alloc() : memref<16xf32>",
            f"  memref.copy %b{i - 1}, %b{i} : memref<16xf32> to memref<16xf32>",
        ]
    return "\n".join([*lines, "  return", "}"])
