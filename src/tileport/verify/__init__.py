"""Records the launches that a command makes, and replays each with the original kernel and with its port.

The process that directs this imports neither torch nor Triton. Kernels run in workers, because two Triton versions
cannot share a process and a fault on the card ends the process that caused it.
"""
