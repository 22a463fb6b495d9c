"""Proves that accesses stay in bounds. docs/bounds.md explains the method."""
