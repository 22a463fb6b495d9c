"""The contracts of the LLVM dialect's ops, in the form that `following` gives them."""

from __future__ import annotations

from memlab.semantics.definition import BODY, FUNCTION, PURE, READS, RETURN, UPDATES, VIEW
from memlab.semantics.dialects import BUILTIN, llvm
from memlab.semantics.dialects.control.func import CALL
from memlab.semantics.model import GLOBAL, STACK, Contract, Role
from memlab.semantics.resources.contracts import ResourceContracts

_SHIFTED_VIEW = Contract(views={0: 0}, shifts=True)
_FOREIGN = Contract(fresh=0, allocator=GLOBAL)
_MOVES_BYTES = Contract(reads=1, writes=0)
_FILLS = Contract(writes=0)

_OPS = {
    "func": FUNCTION,
    "return": RETURN,
    "call": CALL,
    "br cond_br switch": Contract(role=Role.BRANCH),
    "select": Contract(aliases={0: (1, 2)}, role=Role.SELECT),
    "unreachable intr.stacksave intr.stackrestore": PURE,
    **{f"intr.{name}": PURE for name in llvm.HINTS},
    "mlir.global": Contract(regions=BODY),
    "mlir.addressof": _FOREIGN._replace(role=Role.GLOBAL),
    "mlir.zero mlir.poison inttoptr": _FOREIGN,
    "ptrtoint": Contract(handles=0, role=Role.ADDRESS),
    "getelementptr": _SHIFTED_VIEW,
    "alloca": Contract(fresh=0, allocator=STACK),
    "load": Contract(reads=0, role=Role.LOAD),
    "store": Contract(writes=1, captures=0, role=Role.STORE),
    "atomicrmw cmpxchg": UPDATES._replace(captures="1:"),
    "intr.memcpy intr.memcpy.inline intr.memmove": _MOVES_BYTES,
    "intr.memset intr.memset.inline intr.lifetime.start intr.lifetime.end": _FILLS,
    "intr.masked.load intr.masked.expandload intr.masked.gather": READS,
    "intr.masked.store intr.masked.compressstore intr.masked.scatter": Contract(writes="all"),
}
_IDIOMS = {
    llvm.ALIGN: _SHIFTED_VIEW,
    llvm.FIELDS: Contract(views={0: 0, 1: 0}),
    llvm.SPILL: Contract(fresh=1, allocator=STACK),
    llvm.MEMREF: VIEW,
    llvm.MEMREF_AT: VIEW._replace(reads=2),
    llvm.PAIR: PURE,
}
_GENERIC = "_mlir_memref_to_llvm_"
# Each function's contract and signature, with p for a pointer, i for an integer and the rest a regex.
LIBRARY = {
    **dict.fromkeys(("malloc", f"{_GENERIC}alloc"), (Contract(fresh=0), "i:p")),
    **dict.fromkeys(("calloc", "aligned_alloc", f"{_GENERIC}aligned_alloc"), (Contract(fresh=0), "ii:p")),
    **dict.fromkeys(("free", f"{_GENERIC}free"), (Contract(frees=0), "p:")),
    "realloc": (Contract(reads=0, frees=0, fresh=0), "pi:p"),
    **dict.fromkeys(("memcpy", "memmove"), (_MOVES_BYTES._replace(views={0: 0}), "ppi:p?")),
    "memset": (_FILLS._replace(views={0: 0}), "pii:p?"),
    "memrefCopy": (Contract(reads=0, writes=1, role=Role.COPY), "ipp:"),
    **dict.fromkeys(("puts", "printString"), (READS, "p:i?")),
    "putchar": (PURE, "i:i?"),
    "printf": (READS, "p.*:i?"),
}


class PointerContracts(ResourceContracts):
    """The table that goes with the followed form of a module."""

    follows_pointers = True
    builtin = {  # noqa: RUF012
        **BUILTIN,
        **{f"llvm.{name}": contract for names, contract in _OPS.items() for name in names.split()},
        **_IDIOMS,
        **{llvm.library_call(name): contract for name, (contract, _) in LIBRARY.items()},
    }
