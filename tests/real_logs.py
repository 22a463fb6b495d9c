"""Logs as a real mlir-opt prints them."""

import os
import subprocess
from functools import cache

from support import require


@cache
def opt(text, *flags, tool="mlir-opt-22"):
    require(tool)
    environment = {**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1"}
    return subprocess.run([tool, *flags], input=text, capture_output=True, text=True, env=environment)


def log_of(text, *flags, tool="mlir-opt-22"):
    """With no flag that prints IR, after every pass."""
    default = () if any("print-ir" in flag for flag in flags) else ("--mlir-print-ir-after-all",)
    return opt(text, *flags, *default, tool=tool).stderr
