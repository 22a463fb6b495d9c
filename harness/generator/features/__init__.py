"""What programs can contain, one module for each feature.

To add a feature, write a module with a list of `Statement`s, and add that list and its switch here.
Keep the order of the statements: it decides which program a seed gives.
"""

from __future__ import annotations

import random

from harness.generator.features import (
    addresses,
    branches,
    buffers,
    calls,
    casts,
    conditions,
    counters,
    global_buffers,
    kernels,
    manual_frees,
    regions,
)

_MODULES = (
    buffers,
    global_buffers,
    calls,
    regions,
    branches,
    casts,
    conditions,
    addresses,
    kernels,
    manual_frees,
    counters,
)
STATEMENTS = [statement for module in _MODULES for statement in module.STATEMENTS]
DECLARATIONS = global_buffers.DECLARATIONS | counters.DECLARATIONS

# These are off unless asked for.
WIDE = (
    *("casts", "conditions", "addresses", "stored_buffers", "linalg_kernels", "vectors"),
    *("global_flags", "entry_points", "manual_frees", "unrelated"),
)
FEATURES = {
    **dict.fromkeys(("ifs", "fors", "whiles", "index_switches", "execute_regions", "affine_loops"), True),
    **dict.fromkeys(("cf_diamonds", "cf_loops", "cf_switches", "selects", "subviews", "shifted_views"), True),
    **dict.fromkeys(("calls", "public_calls", "globals", "allocas", "linalg"), True),
    **dict.fromkeys(("observable_clones", "own_frees", "counters", *WIDE), False),
}
UPSTREAM_ACCEPTS = {"affine_loops": False, "cf_loops": False, "cf_switches": False}
UPSTREAM_CORRECT = {**UPSTREAM_ACCEPTS, "cf_diamonds": False, "shifted_views": False}


def wide(seed: int) -> dict[str, bool]:
    """Switches for a few of WIDE. With all on, one that is undecided or refused would hide the others."""
    rng = random.Random(f"switches {seed}")
    return dict.fromkeys(rng.sample(WIDE, rng.randint(2, 5)), True)
