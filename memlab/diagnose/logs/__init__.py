"""Reads a log of IR dumps as a trace."""
