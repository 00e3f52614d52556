"""Prints a lowered kernel, and the module around it."""
