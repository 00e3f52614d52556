"""Triton-Ascend: finding concatenations, fusing them, its lints and its toolchain."""
