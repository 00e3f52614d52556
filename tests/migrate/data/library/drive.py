"""Launches every kernel of `tiles` on rows that no tile divides, inside a larger buffer."""
import torch
from tiles import helpers, loops, views

M, N = 21, 12
KERNELS = [
    *(views.strided_and_partly_checked, views.before_the_start, views.reassigned_after_the_make, views.in_branches),
    *(views.three_axes_and_a_loaded_offset, helpers.through_a_helper, helpers.through_another_file),
    *(loops.advanced_both_ways, loops.advanced_in_branches, loops.kept_from_the_last_pass, loops.swapped),
    loops.one_name_for_two_pointers,
]

torch.manual_seed(0)
x, y = (buffer[16 : 16 + M] for buffer in torch.randn(2, 64, N).clone().unbind())
x = x.clone()
views.transposed[(3,)](x, y, M, N, BN=16)
for kernel in KERNELS:
    kernel[(3,)](x, y, M, N, BM=8, BN=16)
views.in_branches[(3,)](x, y, M, N, BM=8, BN=16, extra=x.clone(), EXTRA_ROWS=5)
