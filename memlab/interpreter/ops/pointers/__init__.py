"""Runs the LLVM dialect in its followed form. A pointer is a `Buffer` without sizes."""
