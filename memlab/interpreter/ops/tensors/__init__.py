"""Ops on tensors, with value semantics."""
