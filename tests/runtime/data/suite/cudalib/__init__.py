from .ops import Scale, copy, shift, total
