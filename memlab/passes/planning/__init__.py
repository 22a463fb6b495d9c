"""Passes that lower the peak: buffer reuse and the arena."""
