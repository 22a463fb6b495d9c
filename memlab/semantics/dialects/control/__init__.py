"""The dialects of functions, branches and loops."""
