"""The speed of ports on a GPU, against its targets. Run `python -m benchmarks.forms`."""
