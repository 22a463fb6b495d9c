"""Turns alarms into inputs, and runs them in the interpreter."""
