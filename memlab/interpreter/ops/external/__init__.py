"""Ops and functions whose code is not in the program."""
