"""The edits by which the reducer shrinks a program."""
