"""One real workload, before and after one run of `tune --in-place`."""
