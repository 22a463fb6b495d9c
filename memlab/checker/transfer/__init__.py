"""Transfer functions and joins: what an op or an edge does to the abstract state."""
