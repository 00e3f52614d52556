"""What each descriptor operation of a kernel becomes on a target, found by compiling it without a GPU.

The process that directs this imports neither torch nor Triton. It uses verify's workers and recordings.
"""
