"""The abstract domain: the state of all runs at once, at one point of a function."""
