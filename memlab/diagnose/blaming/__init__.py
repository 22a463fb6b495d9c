"""`blame`: the first pass after which a program is broken."""
