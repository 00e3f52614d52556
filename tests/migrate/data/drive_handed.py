import torch
from handed import options, placeholders, tuples


def out():
    return torch.full((64,), 77.0)


x = torch.arange(1.0, 257.0)
for name in ("zero_in_a_branch", "zero_around_a_loop", "none_and_defaults", "base_as_placeholder"):
    for has_bias in (True, False):
        getattr(placeholders, name)[(1,)](x, out(), 21, B=16, BIAS=has_bias)
options.options_from_callers[(1,)](x, out(), 5, B=8)
for is_even, fill in ((True, "nan"), (False, "zero")):
    options.options_from_the_launch[(1,)](x, out(), 5, B=8, EVEN=is_even, FILL=fill)
tuples.three_pointers[(1,)](x, x * x, out(), 8, 9, 1, 4, B=4)
tuples.leftovers[(1,)](x, out(), 5, B=8)
