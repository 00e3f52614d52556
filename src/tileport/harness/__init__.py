"""Runs kernels for the commands: recording, generated launches, replay, timing and offline compiles.

The process that directs this imports neither torch nor Triton. Kernels run in workers, because two Triton versions
cannot share a process and a fault on the card ends the process that caused it.
"""
