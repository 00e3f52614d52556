"""The dot kernels of `benchmarks.forms`, before and after one run of `tune --in-place`."""
