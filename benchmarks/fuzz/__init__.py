"""A differential fuzzer for `tileport convert`: `python -m benchmarks.fuzz --help`."""
