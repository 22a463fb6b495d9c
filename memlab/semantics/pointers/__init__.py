"""Gives the engines a copy of a module with LLVM ops in which each pointer is a buffer without a shape."""
