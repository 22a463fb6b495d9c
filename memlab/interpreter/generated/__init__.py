"""Turns hot loops into Python. It covers the common case of each op, and leaves the rest to its closure."""
