"""A full run moves the data of a DMA."""

import numpy as np

import memlab

A, B, TAG = "memref<4x4xi32>", "memref<4xi32, 1>", "memref<1xi32>"


def transfer(start, before_wait=""):
    return memlab.load(f"""
func.func @f(%a: {A}, %n: index) -> {B} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %b = memref.alloc() : {B}
  %tag = memref.alloca() : {TAG}
  {start} : {A}, {B}, {TAG}
  {before_wait}
  {start.partition(".")[0]}.dma_wait %tag[%c0], %n : {TAG}
  return %b : {B}
}}""")


def run(program, count=4):
    return program.run("f", np.arange(16, dtype=np.int32).reshape(4, 4), count)


PLAIN = "memref.dma_start %a[%c2, %c1], %b[%c0], %n, %tag[%c0]"


def test_a_transfer_crosses_rows():
    assert list(run(transfer(PLAIN)).results[0]) == [9, 10, 11, 12]


def test_the_stride_is_that_of_the_slower_memory():
    assert list(run(transfer(f"{PLAIN}, %c4, %c2")).results[0]) == [9, 10, 13, 14]


def test_an_affine_transfer_applies_its_maps():
    start = "affine.dma_start %a[%c1 + 1, 1], %b[0], %tag[%c0], %n, %c4, %c2"
    assert list(run(transfer(start)).results[0]) == [9, 10, 13, 14]


def test_faults_of_a_transfer_are_found():
    assert run(transfer(PLAIN), count=5).faults[0].kind == "out-of-bounds"
    assert run(transfer(PLAIN, f"memref.dealloc %b : {B}")).faults[0].kind == "use-after-free"
