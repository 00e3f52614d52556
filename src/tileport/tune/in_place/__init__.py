"""`tune --in-place`: makes the kernels of a library faster for one workload, and writes the winners over them."""
