"""Symbolic execution of functions, with a summary for each loop and call."""
