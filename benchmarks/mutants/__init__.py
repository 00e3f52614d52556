"""Faults planted in right ports. `python -m benchmarks.mutants` counts those that generated launches catch.

Other programs call `benchmarks.mutants.catalogue.write_mutants`, or read the `index.json` that it writes.
"""
