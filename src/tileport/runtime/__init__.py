"""Everything that runs or compiles a kernel. Importing this package imports neither torch nor Triton."""
