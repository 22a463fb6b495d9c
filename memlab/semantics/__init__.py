"""One table says what ops mean. Analyses, passes, the checker and the interpreter all ask it."""

from memlab.semantics.model import (
    GLOBAL,
    GPU,
    HEAP,
    PARENT,
    STACK,
    Access,
    Contract,
    Effects,
    RegionFlow,
    Role,
)
from memlab.semantics.table import MANUAL, Contracts

__all__ = [
    "GLOBAL",
    "GPU",
    "HEAP",
    "MANUAL",
    "PARENT",
    "STACK",
    "Access",
    "Contract",
    "Contracts",
    "Effects",
    "RegionFlow",
    "Role",
]
