"""Ascend without an NPU: its compiler in a worker, and its slice operations in the interpreter."""
