"""Rewrites the generic form of LLVM 19 to 24 into that of the bundled tool, where the two differ.

Every op stays on its line, and what the bundled tool reads already stays as it is.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from memlab.ir.syntax import split_list

_RENAMED = {
    "bufferization.to_memref": "bufferization.to_buffer",
    "tensor.pack": "linalg.pack",
    "tensor.unpack": "linalg.unpack",
    "vector.splat": "vector.broadcast",
}


def _with_call_segments(call: re.Match[str]) -> str:
    count = call["operands"].count("%")
    return f"{call[0]}op_bundle_sizes = array<i32>, operandSegmentSizes = array<i32: {count}, 0>, "


def _with_init_argument(op: re.Match[str]) -> str:
    """The body of `linalg.map` has come to take an element of the output too."""
    if (op["arguments"] or "").count("%") != op["operands"].count("%") - 1:
        return op[0]
    arguments = ", ".join(filter(None, (op["arguments"], f"%init_{op.start()}: {op['type']}")))
    return f"{op['head']}^bb0({arguments}):{op['body']}"


def _with_properties_as_attributes(function: re.Match[str]) -> str:
    """The parser takes a property from the attributes, but drops one that the op does not have."""
    entries = ["gpu.kernel" if entry == "kernel" else entry for entry in split_list(function["properties"])]
    attributes = ", ".join([*entries, *filter(None, [function["attributes"]])])
    return f'{function["indent"]}"gpu.func"() {function["body"]} {{{attributes}}} : () -> ()'


_RULES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    # From earlier versions.
    (rf'"({"|".join(map(re.escape, _RENAMED))})"\(', lambda op: f'"{_RENAMED[op[1]]}"('),
    (r'(\(\{\s+)"gpu\.module_end"\(\) : \(\) -> \(\).*', r"\1^bb0:"),
    (r'"gpu\.module_end"\(\) : \(\) -> \(\).*', ""),
    (r'("memref\.assume_alignment"\(.* : \((.*)\) -> )\(\)', r"\1\2"),
    (r'("vector\.(?:constant_mask|shuffle)"\(.*?\) <\{\w+ = )\[(.*?)\]', r"\1array<i64: \2>"),
    (r'"llvm\.call"\((?P<operands>[^)]*)\) <\{(?!.*operandSegmentSizes)', _with_call_segments),
    (
        r'(?P<head>"linalg\.map"\((?P<operands>[^)]*)\) \(\{\s+)(?:\^bb0\((?P<arguments>.*)\):)?'
        r'(?P<body>(?:.*\n)*? *"linalg\.yield"\(.*?\) : \((?P<type>.*?)\) -> )',
        _with_init_argument,
    ),
    # From later versions.
    (r"#gpu\.(dim|all_reduce_op|shuffle_mode|mma_element_wise)<(\w+)>", r"#gpu<\1 \2>"),
    (r"(?:, )?scope = #gpu\.barrier_scope<workgroup>", ""),
    (r'("gpu\.launch"\(.*operandSegmentSizes = array<i32: (?:\d+, ){10}\d+), 0>', r"\1>"),
    (
        r'^(?P<indent> *)"gpu\.func"\(\) <\{(?P<properties>.*sym_name = .*)\}> '
        r"(?P<body>\(\{\n(?:.*\n)*?(?P=indent)\}\))(?: \{(?P<attributes>.*)\})? : \(\) -> \(\)",
        _with_properties_as_attributes,
    ),
]


def respelled(text: str) -> str:
    for pattern, replacement in _RULES:
        text = re.sub(pattern, replacement, text, flags=re.M)
    return text
