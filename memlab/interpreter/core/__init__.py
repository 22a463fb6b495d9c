"""The machine that runs blocks and calls, and its checked heap."""
