"""Instruction families: their specs, and the intrinsics that the guidelines choose for them."""
