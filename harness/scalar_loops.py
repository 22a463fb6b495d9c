"""Kernels on scalars whose trips depend on each other or on loaded data, so that no run on arrays helps.

Each is a `@main` that prints a checksum, and makes about as many trips as it is asked for.
"""

import math
import subprocess
from string import Template

from harness.native import LOWERING

LEVELS = {"scf": [], "cf": ["--lower-affine", "--convert-scf-to-cf"], "llvm": LOWERING}

# Every kernel has a table of 1000 pseudo-random numbers below 1009, and leaves its checksum in `%total`.
_MAIN = """
func.func private @gcd_step(%a: i32, %b: i32) -> i32 {
  %is_less = arith.cmpi slt, %a, %b : i32
  %difference = scf.if %is_less -> i32 {
    %up = arith.subi %b, %a : i32
    scf.yield %up : i32
  } else {
    %down = arith.subi %a, %b : i32
    scf.yield %down : i32
  }
  return %difference : i32
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %size = arith.constant 1000 : index
  %rounds = arith.constant $rounds : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %factor = arith.constant 7919 : i32
  %modulus = arith.constant 1009 : i32
  %table = memref.alloc() : memref<1000xi32>
  scf.for %i = %c0 to %size step %c1 {
    %n = arith.index_cast %i : index to i32
    %product = arith.muli %n, %factor : i32
    %x = arith.remui %product, %modulus : i32
    memref.store %x, %table[%i] : memref<1000xi32>
  }
BODY
  vector.print %total : i32
  memref.dealloc %table : memref<1000xi32>
  return
}
"""
_ODD_COUNT = """
  %total = scf.for %round = %c0 to %rounds step %c1 iter_args(%outer = %zero) -> i32 {
    %sum = scf.for %i = %c0 to %size step %c1 iter_args(%inner = %outer) -> i32 {
      %x = memref.load %table[%i] : memref<1000xi32>
      %low = arith.andi %x, %one : i32
      %is_odd = arith.cmpi ne, %low, %zero : i32
      %next = scf.if %is_odd -> i32 {
        %counted = arith.addi %inner, %one : i32
        scf.yield %counted : i32
      } else {
        %added = arith.addi %inner, %x : i32
        scf.yield %added : i32
      }
      scf.yield %next : i32
    }
    scf.yield %sum : i32
  }"""
_HISTOGRAM = """
  %count = arith.constant $trips : index
  %bins = memref.alloca() : memref<16xi32>
  %c16 = arith.constant 16 : index
  scf.for %i = %c0 to %c16 step %c1 {
    memref.store %zero, %bins[%i] : memref<16xi32>
  }
  scf.for %i = %c0 to %count step %c1 {
    %at = arith.remui %i, %size : index
    %x = memref.load %table[%at] : memref<1000xi32>
    %wide = arith.index_cast %x : i32 to index
    %bin = arith.remsi %wide, %c16 : index
    %old = memref.load %bins[%bin] : memref<16xi32>
    %new = arith.addi %old, %one : i32
    memref.store %new, %bins[%bin] : memref<16xi32>
  }
  %total = memref.load %bins[%c2] : memref<16xi32>"""
_BUBBLE_SORT = """
  scf.for %round = %c0 to %rounds step %c1 {
    scf.for %i = %c1 to %size step %c1 {
      %before = arith.subi %i, %c1 : index
      %a = memref.load %table[%before] : memref<1000xi32>
      %b = memref.load %table[%i] : memref<1000xi32>
      %is_greater = arith.cmpi sgt, %a, %b : i32
      scf.if %is_greater {
        memref.store %b, %table[%before] : memref<1000xi32>
        memref.store %a, %table[%i] : memref<1000xi32>
      }
    }
  }
  %total = memref.load %table[%c2] : memref<1000xi32>"""
_SIEVE = """
  %count = arith.constant $quarter : index
  %true = arith.constant true
  %false = arith.constant false
  %is_prime = memref.alloc(%count) : memref<?xi1>
  scf.for %i = %c0 to %count step %c1 {
    memref.store %true, %is_prime[%i] : memref<?xi1>
  }
  %total = scf.for %i = %c2 to %count step %c1 iter_args(%found = %zero) -> i32 {
    %flag = memref.load %is_prime[%i] : memref<?xi1>
    scf.if %flag {
      %square = arith.muli %i, %i : index
      scf.for %j = %square to %count step %i {
        memref.store %false, %is_prime[%j] : memref<?xi1>
      }
    }
    %more = arith.extui %flag : i1 to i32
    %next = arith.addi %found, %more : i32
    scf.yield %next : i32
  }
  memref.dealloc %is_prime : memref<?xi1>"""
_SPARSE_PRODUCT = """
  %c5 = arith.constant 5 : index
  %rows = arith.constant 200 : index
  %start = arith.constant 1.0 : f64
  %scale = arith.constant 0.125 : f64
  %starts = memref.alloc() : memref<201xindex>
  %vector = memref.alloc() : memref<1009xf64>
  affine.for %i = 0 to 201 {
    %first = arith.muli %i, %c5 : index
    memref.store %first, %starts[%i] : memref<201xindex>
  }
  affine.for %i = 0 to 1009 {
    affine.store %start, %vector[%i] : memref<1009xf64>
  }
  scf.for %round = %c0 to %rounds step %c1 {
    scf.for %row = %c0 to %rows step %c1 {
      %below = arith.addi %row, %c1 : index
      %from = memref.load %starts[%row] : memref<201xindex>
      %to = memref.load %starts[%below] : memref<201xindex>
      %dot = scf.for %k = %from to %to step %c1 iter_args(%sum = %start) -> f64 {
        %x = memref.load %table[%k] : memref<1000xi32>
        %column = arith.index_cast %x : i32 to index
        %element = memref.load %vector[%column] : memref<1009xf64>
        %term = arith.mulf %element, %scale : f64
        %next = arith.addf %sum, %term : f64
        scf.yield %next : f64
      }
      memref.store %dot, %vector[%row] : memref<1009xf64>
    }
  }
  %last = memref.load %vector[%c2] : memref<1009xf64>
  %narrow = arith.truncf %last : f64 to f32
  %total = arith.bitcast %narrow : f32 to i32
  memref.dealloc %starts : memref<201xindex>
  memref.dealloc %vector : memref<1009xf64>"""
_COLLATZ = """
  %count = arith.constant $hundredth : index
  %l1 = arith.constant 1 : i64
  %l2 = arith.constant 2 : i64
  %l3 = arith.constant 3 : i64
  %total = scf.for %i = %c1 to %count step %c1 iter_args(%outer = %zero) -> i32 {
    %first = arith.index_cast %i : index to i64
    %end:2 = scf.while (%n = %first, %steps = %outer) : (i64, i32) -> (i64, i32) {
      %goes_on = arith.cmpi ne, %n, %l1 : i64
      scf.condition(%goes_on) %n, %steps : i64, i32
    } do {
    ^bb0(%n: i64, %steps: i32):
      %low = arith.remsi %n, %l2 : i64
      %is_odd = arith.cmpi eq, %low, %l1 : i64
      %next = scf.if %is_odd -> i64 {
        %triple = arith.muli %n, %l3 : i64
        %up = arith.addi %triple, %l1 : i64
        scf.yield %up : i64
      } else {
        %down = arith.divsi %n, %l2 : i64
        scf.yield %down : i64
      }
      %more = arith.addi %steps, %one : i32
      scf.yield %next, %more : i64, i32
    }
    scf.yield %end#1 : i32
  }"""
_STENCIL = """
  %half = arith.constant 0.55 : f32
  %most = arith.constant 700.0 : f32
  %grid = memref.alloc() : memref<${side}x${side}xf32>
  affine.for %i = 0 to $side {
    %at = affine.apply affine_map<(i) -> (i mod 1000)>(%i)
    %x = memref.load %table[%at] : memref<1000xi32>
    %edge = arith.sitofp %x : i32 to f32
    affine.store %edge, %grid[%i, 0] : memref<${side}x${side}xf32>
    affine.store %edge, %grid[0, %i] : memref<${side}x${side}xf32>
  }
  affine.for %i = 1 to $side {
    affine.for %j = 1 to $side {
      %up = affine.load %grid[%i - 1, %j] : memref<${side}x${side}xf32>
      %left = affine.load %grid[%i, %j - 1] : memref<${side}x${side}xf32>
      %sum = arith.addf %up, %left : f32
      %mean = arith.mulf %sum, %half : f32
      %new = affine.if affine_set<(i, j) : (i - j >= 0)>(%i, %j) -> f32 {
        %clamped = arith.minimumf %mean, %most : f32
        affine.yield %clamped : f32
      } else {
        %root = math.sqrt %sum : f32
        affine.yield %root : f32
      }
      affine.store %new, %grid[%i, %j] : memref<${side}x${side}xf32>
    }
  }
  %corner = affine.load %grid[$side - 1, $side - 1] : memref<${side}x${side}xf32>
  %total = arith.bitcast %corner : f32 to i32
  memref.dealloc %grid : memref<${side}x${side}xf32>"""
_BINARY_SEARCH = """
  %count = arith.constant $tenth : index
  %total = scf.for %i = %c0 to %count step %c1 iter_args(%outer = %zero) -> i32 {
    %n = arith.index_cast %i : index to i32
    %key = arith.remui %n, %modulus : i32
    %end:2 = scf.while (%low = %c0, %high = %size) : (index, index) -> (index, index) {
      %goes_on = arith.cmpi ult, %low, %high : index
      scf.condition(%goes_on) %low, %high : index, index
    } do {
    ^bb0(%low: index, %high: index):
      %both = arith.addi %low, %high : index
      %middle = arith.shrui %both, %c1 : index
      %x = memref.load %table[%middle] : memref<1000xi32>
      %is_below = arith.cmpi slt, %x, %key : i32
      %above = arith.addi %middle, %c1 : index
      %new_low = arith.select %is_below, %above, %low : index
      %new_high = arith.select %is_below, %high, %middle : index
      scf.yield %new_low, %new_high : index, index
    }
    %place = arith.index_cast %end#0 : index to i32
    %next = arith.addi %outer, %place : i32
    scf.yield %next : i32
  }"""
_CALL = """
  %total = scf.for %round = %c0 to %rounds step %c1 iter_args(%outer = %zero) -> i32 {
    %sum = scf.for %i = %c0 to %size step %c1 iter_args(%inner = %outer) -> i32 {
      %x = memref.load %table[%i] : memref<1000xi32>
      %next = func.call @gcd_step(%inner, %x) : (i32, i32) -> i32
      scf.yield %next : i32
    }
    scf.yield %sum : i32
  }"""
_SCRATCH_BUFFER = """
  %count = arith.constant $trips : index
  %total = scf.for %i = %c0 to %count step %c1 iter_args(%sum = %zero) -> i32 {
    %at = arith.remui %i, %size : index
    %x = memref.load %table[%at] : memref<1000xi32>
    %scratch = memref.alloc() : memref<1xi32>
    memref.store %x, %scratch[%c0] : memref<1xi32>
    %y = memref.load %scratch[%c0] : memref<1xi32>
    memref.dealloc %scratch : memref<1xi32>
    %next = arith.xori %sum, %y : i32
    scf.yield %next : i32
  }"""
KERNELS = {
    "odd count": _ODD_COUNT,
    "histogram": _HISTOGRAM,
    "bubble sort": _BUBBLE_SORT,
    "sieve": _SIEVE,
    "sparse product": _SPARSE_PRODUCT,
    "collatz": _COLLATZ,
    "stencil": _STENCIL,
    "binary search": _BINARY_SEARCH,
    "call": _CALL,
    "scratch buffer": _SCRATCH_BUFFER,
}


def lowered(text: str, level: str) -> str:
    if not LEVELS[level]:
        return text
    command = ["mlir-opt-22", *LEVELS[level]]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def program(kernel: str, trips: int, level: str = "scf") -> str:
    parts = {"trips": 1, "quarter": 4, "tenth": 10, "hundredth": 100, "rounds": 1000}
    sizes = {name: trips // part for name, part in parts.items()}
    text = Template(_MAIN.replace("BODY", KERNELS[kernel])).substitute(sizes, side=math.isqrt(trips))
    return lowered(text, level)
