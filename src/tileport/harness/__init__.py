"""Runs kernels for the commands: recording, generated launches, replay, workers and offline compiles."""
