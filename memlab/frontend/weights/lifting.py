"""Lifts weights out of MLIR text before anything parses it. `memlab.weights` keeps them and puts them back.

A literal is lifted only if MLIR would accept it and print it as it stands. The rest is left to the opt tool.
"""

from __future__ import annotations

import re

from memlab.files import Data
from memlab.ir import Op, Type
from memlab.ir.syntax import STRING
from memlab.weights import DENSE_PREFIX, Literal, intern, literals_in

# With this many digits, a literal has over a hundred elements, which MLIR prints in hex too.
FEWEST_DIGITS = 2048
_LONGEST_HEAD = 2048
_CHUNK_DIGITS = 1 << 16
_ALIGNMENT_DIGITS = 8  # a blob starts with its alignment
_DENSE = b'dense<"0x'
# These ops take a resource wherever they take a dense attribute.
_CONSTANT_HEAD = (
    r'\s*(?:%\S+ = )?"?(?:(?:arith|stablehlo|llvm\.mlir)\.constant|tosa\.const|torch\.vtensor\.literal'
    r'|onnx\.Constant|(?:memref|util|ml_program|llvm\.mlir)\.global)["( ](?!.*//).*dense<'
)
_BLOB_HEAD = rf"\s*(?:[\w.$-]+|{STRING}): "
_STATIC_TYPE = r"(\w+<(?:\d+x)+\w+)(?:>|,)"


def lift_text(text: str, kept: set[Literal]) -> str:
    """As `lift`, for text."""
    if len(text) < FEWEST_DIGITS or '"0x' not in text:
        return text
    return lift(text.encode(errors="surrogatepass"), kept).decode(errors="surrogatepass")


def lift(data: Data, kept: set[Literal], copies: bool = False) -> bytes:
    """The data with stand-ins, whose literals are added to `kept`. With `copies`, they hold no other data."""
    parts: list[bytes] = []
    done = end = 0
    while (start := data.find(b'"0x', end) + 3) >= 3 and (end := data.find(b'"', start)) > 0:
        if end - start >= FEWEST_DIGITS and (lifted := _stand_in(data, start, end, copies)):
            first, last, stand_in, literal = lifted
            parts += (data[done:first], stand_in.encode())
            done = last
            kept.add(literal)
    return b"".join([*parts, data[done:]]) if parts else data[:]


def _stand_in(data: Data, start: int, end: int, copies: bool) -> tuple[int, int, str, Literal] | None:
    """For the digits from `start` to `end`: the span to replace, what replaces it, and the literal."""
    line_start = data.rfind(b"\n", max(start - _LONGEST_HEAD, 0), start) + 1
    if start - line_start > _LONGEST_HEAD:
        return None
    head = data[line_start : start - 3].decode(errors="replace").removeprefix("\ufeff")
    if re.fullmatch(_BLOB_HEAD, head) and (end - start) % 2 == 0:
        start += _ALIGNMENT_DIGITS
        literal = _literal(data, start, end, copies)
        return (start, end, literal.as_blob, literal) if literal else None
    if not re.fullmatch(_CONSTANT_HEAD, head):
        return None
    line_end = data.find(b"\n", end)
    tail = data[end : line_end if line_end > 0 else None].decode(errors="replace")
    width = _element_digits(head, tail, end - start)
    # What follows on the line moves left, so it must not be another op.
    if not width or re.search("[%@]", re.sub(f"{STRING}|//.*|(?:= |::)@", "", tail[1:])):
        return None
    literal = _literal(data, start, end, copies)
    if literal is None or literal.repeats(width):  # MLIR prints only one element of a splat
        return None
    return start - len(_DENSE), end + 2, literal.as_dense, literal


def _element_digits(head: str, tail: str, digits: int) -> int | None:
    """The digits of one element, if the literal has as many as its type asks for."""
    written = re.match(rf'"> : {_STATIC_TYPE}', tail)
    if not written and "memref.global " in head and tail.startswith('">'):
        written = re.search(rf": {_STATIC_TYPE}.* = dense<$", head)
    type_ = Type(f"{written[1]}>") if written else None
    if type_ is None or not (type_.is_tensor or type_.is_memref):
        return None
    bits = type_.shaped.element.bits
    if bits not in (8, 16, 32, 64) or digits != bits // 4 * (type_.shaped.element_count or 0):
        return None
    return bits // 4


def _literal(data: Data, start: int, end: int, copies: bool) -> Literal | None:
    """None unless there are only hex digits."""
    has_lower_case = False
    for at in range(start, end, _CHUNK_DIGITS):
        others = data[at : min(at + _CHUNK_DIGITS, end)].translate(None, b"0123456789ABCDEF")
        if others.translate(None, b"abcdef"):
            return None
        has_lower_case |= bool(others)
    if has_lower_case:
        return intern(data[start:end].upper(), 0, end - start)
    return intern(data[start:end], 0, end - start) if copies else intern(data, start, end)


def misplaced(root: Op) -> set[Literal]:
    """The literals that were lifted out of bytecode, but that `lift` would have left in its text."""
    found = set()
    for op in root.walk():
        for rest in f"{op.properties} {op.attributes}".split(DENSE_PREFIX)[1:]:
            for literal in literals_in(DENSE_PREFIX + rest):
                width = _element_digits("", rest.replace(literal.key, '"', 1), len(literal))
                if not (width and re.fullmatch(_CONSTANT_HEAD, f"{op.name} dense<")) or literal.repeats(
                    width
                ):
                    found.add(literal)
    return found
