"""Programs for the checker's tests, written in shorthand."""

import re

import memlab

T = "memref<4xf32>"
PRELUDE = f"""
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%c2 = arith.constant 2 : index
%c5 = arith.constant 5 : index
%true = arith.constant true
%false = arith.constant false
%x = arith.constant 1.0 : f32
%a = memref.alloc() : {T}
"""


def load(body, others="", contracts=None, results=""):
    """`new`, `use` and `free` stand for the memref ops, and T for the buffer type."""
    text = (
        f"{others}\nfunc.func @f(%p: i1, %q: i1, %n: index, %y: f32, %in: T) {results} {{{PRELUDE}{body}\n}}"
    )
    text = re.sub(r"\bnew\b", "memref.alloc() : T", text)
    text = re.sub(r"\bfree (%[\w#]+)", r"memref.dealloc \1 : T", text)
    text = re.sub(r"\buse (%[\w#]+)", r"memref.copy \1, \1 : T to T", text)
    text = re.sub(r"\baddress (%[\w#]+)", r"memref.extract_aligned_pointer_as_index \1 : T -> index", text)
    return memlab.load(re.sub(r"\bT\b", T, text), contracts=contracts)


def outcome(program, **options):
    """The verdict or the kinds of fault, each of which must replay from its witness alone."""
    result = program.check(**options)
    for fault in result.faults:
        replayed = program.run(memlab.Witness.from_json(fault.to_json()), lifetimes_only=True)
        assert (fault.kind, fault.op) in [(other.kind, other.op) for other in replayed.faults]
    return " ".join(sorted({fault.kind for fault in result.faults})) or result.verdict
