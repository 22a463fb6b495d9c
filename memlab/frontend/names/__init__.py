"""Gives values, blocks and the input file the names back that an opt tool drops."""
