"""Why `one-shot-bufferize`, which the opt tool runs, made each of its allocations and copies."""
