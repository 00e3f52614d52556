"""`prove`: shows that a port leaves its original's bytes for every run-time argument, or finds a launch where not.

It reads Triton's own IR and none of the converter's analysis, so the two share no mistake.
"""
