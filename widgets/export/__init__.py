"""Views without a kernel: HTML pages, still pictures and DataFrames."""
