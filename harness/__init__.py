"""What tests and benchmarks share: program generators, the native oracle and a real browser."""
