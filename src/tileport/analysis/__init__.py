"""Abstract interpretation of a kernel into its memory accesses. `statements.trace_kernel` is the way in."""
