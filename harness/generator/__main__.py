"""Prints one generated program."""

import argparse

from harness.generator import FEATURES, program, tensor_program, wide

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("seed", type=int)
parser.add_argument("size", type=int, nargs="?", default=16)
parser.add_argument("--wide", action="store_true", help="with the features that the sweeps give this seed")
parser.add_argument("--on", nargs="+", choices=FEATURES, default=[], metavar="FEATURE")
parser.add_argument("--tensors", action="store_true", help="a program on tensors")
args = parser.parse_args()
switches = (wide(args.seed) if args.wide else {}) | dict.fromkeys(args.on, True)
print(
    tensor_program(args.seed, args.size) if args.tensors else program(args.seed, args.size, **switches),
    end="",
)
