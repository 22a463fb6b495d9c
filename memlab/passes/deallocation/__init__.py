"""The passes of the deallocation pipeline."""
