"""A differential fuzzer for every rewrite that tileport makes: `python -m benchmarks.fuzz --help`."""
