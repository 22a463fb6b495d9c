"""A reduced leak still shows why the buffer leaks."""

import memlab

DROPS_A_RESULT = """
func.func private @make(%x: f32) -> memref<f32> {
  %made = memref.alloc() : memref<f32>
  memref.store %x, %made[] : memref<f32>
  return %made : memref<f32>
}
func.func @total(%x: f32) -> f32 {
  %result = call @make(%x) : (f32) -> memref<f32>
  %value = memref.load %result[] : memref<f32>
  return %value : f32
}
"""
FREES_ON_ONE_PATH = """
func.func @f(%c: i1, %x: f32) {
  %a = memref.alloc() : memref<f32>
  memref.store %x, %a[] : memref<f32>
  scf.if %c {
    memref.dealloc %a : memref<f32>
  }
  return
}
"""


def test_the_call_whose_result_leaks_stays():
    text = memlab.reduce(DROPS_A_RESULT).text
    assert "call @make" in text and "memref.store" not in text


def test_the_free_that_a_path_misses_stays():
    text = memlab.reduce(FREES_ON_ONE_PATH).text
    assert "memref.dealloc" in text and "memref.store" not in text
