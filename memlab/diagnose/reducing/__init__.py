"""`reduce`: the smallest program that keeps a fault."""
