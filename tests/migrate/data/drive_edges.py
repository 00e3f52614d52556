import torch
from edges import edges


def out(dtype=torch.float32):
    return torch.full((64,), 77).to(dtype)


x = torch.arange(1.0, 1025.0)
flags = torch.arange(64) % 3 > 0
edges.sum_of_bools[(1,)](flags, flags.flip(0), out(torch.int32), 21, B=32)
edges.bools_in_a_helper_and_a_loop[(1,)](flags, out(torch.int32), 21, B=16)
edges.pointer_from_a_helper[(1,)](x, out(), B=16)
edges.bools_that_need_no_cast[(1,)](flags, x - 9, out(), 21, B=32)
edges.cast_to_bools[(1,)](x % 3 / 2, out(torch.bool), 20, B=32)
edges.floats_cast_to_bools[(1,)](x % 3, flags, out(torch.bool), B=8)
edges.scalars_and_bare_axes[(1,)](out(), 5, B=16)
for limit in (2**31 - 1, 2**31, 2**40):
    edges.huge_shape[(2,)](x, out(), limit, limit, B=32)
for dtype, table in ((torch.uint8, [5, 200]), (torch.int8, [7, 50]), (torch.int16, [9, 40])):
    edges.short_and_unsigned[(2,)](x, torch.tensor(table, dtype=dtype), out(), 20, 3, B=32)
