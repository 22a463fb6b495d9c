"""The limits past which memlab refuses input. docs/limits.md lists them for users."""

MAX_FILE_BYTES = 1 << 30
MAX_NESTING = 500
TOOL_SECONDS = 60.0
COMPARISON_SECONDS = 5.0  # instead, for the passes that the Compare pane runs of its own accord
# The opt tool gets more time for more input, so that only a hang runs out of it.
TOOL_SECONDS_PER_MEGABYTE = 2.0
# The budgets of a check, past which it is undecided.
MAX_PROOF_WORK = 3_000_000
MAX_REPLAY_STEPS = 4_000_000
