"""A buffer from `gpu.alloc async` exists only once its token has been signalled."""

import pytest

import memlab

PROGRAM = """
func.func @f(%n: index, %x: f32) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %start = gpu.wait async
  %b, %allocated = gpu.alloc async [%start] () : memref<4xf32>
  USE
  %freed = gpu.dealloc async [%allocated, %used] %b : memref<4xf32>
  gpu.wait [%freed]
  return
}"""
USES = [
    "%used = gpu.memset async [TOKEN] %b, %x : memref<4xf32>, f32",
    """%view = memref.cast %b : memref<4xf32> to memref<?xf32>
    %next = gpu.wait async [TOKEN]
    %used = gpu.memset async [%next] %view, %x : memref<?xf32>, f32""",
    """gpu.wait [TOKEN]
    scf.for %i = %zero to %n step %one { memref.store %x, %b[%zero] : memref<4xf32> }
    %used = gpu.wait async""",
    """gpu.wait [TOKEN]
    %address = memref.extract_aligned_pointer_as_index %b : memref<4xf32> -> index
    %used = gpu.wait async""",
    """%used = scf.for %i = %zero to %n step %one iter_args(%last = TOKEN) -> !gpu.async.token {
      %set = gpu.memset async [%last] %b, %x : memref<4xf32>, f32
      %both = gpu.wait async [%set, %allocated]
      scf.yield %both : !gpu.async.token
    }""",
]


def check(use, token):
    return memlab.load(PROGRAM.replace("USE", use.replace("TOKEN", token))).check()


@pytest.mark.parametrize("use", USES)
def test_a_use_after_the_allocation_is_safe(use):
    assert check(use, "%allocated").verdict == "safe"


@pytest.mark.parametrize("use", USES)
def test_a_use_that_may_come_first_is_undecided(use):
    (question,) = check(use, "%start").questions
    assert "not known to run after this gpu.alloc" in question.reason


def test_a_free_that_may_come_first_is_a_fault():
    text = PROGRAM.replace("USE", "").replace("[%allocated, %used]", "[%start]")
    assert memlab.load(text).check().verdict == "fault"
