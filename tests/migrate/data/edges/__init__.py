"""Kernels on the edges of what block pointers mean."""
