"""Small functions on one buffer type, for the interpreter's tests."""

import memlab

T = "memref<4xi32>"


def function(body, signature="()", before="", **options):
    constants = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 4))
    constants += "%k = arith.constant 7 : i32\n%true = arith.constant true\n%false = arith.constant false\n"
    end = "" if "->" in signature else "return"
    text = f"{before}\nfunc.func @f{signature} {{\n{constants}{body}\n{end}\n}}"
    return memlab.load(text.replace("$T", T), **options)


def kinds(result):
    assert not result.reason
    return [fault.kind for fault in result.faults]


GLOBAL = "memref.global @g : $T = dense<1>"
ALLOC = "%a = memref.alloc() : $T\n"
FREE = "memref.dealloc %a : $T\n"
