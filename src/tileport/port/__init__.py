"""The whole way from a file to its port. `scan` and `convert` both go through `attempt.attempt_port`."""
