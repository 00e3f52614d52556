"""Launches made up from a kernel's analysis, for `verify` with no script.

The analysis only guesses. A launch is kept once the original has run it cleanly under the hardware model.
"""
