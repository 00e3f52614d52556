import triton
import triton.language as tl


@triton.jit
def tiles(x_ptr, y_ptr, rows, columns, BLOCK: tl.constexpr):
    x = tl.make_tensor_descriptor(x_ptr, [rows, columns], [columns, 1], [16, BLOCK])
    y = tl.make_tensor_descriptor(y_ptr, [rows * columns], [1], [BLOCK])
    tile = x.load([0, 0])
    x.store([16, 0], tile + 1)
    y.atomic_add([0], tl.sum(tile, 0))


@triton.jit
def gathers(table_ptr, picks_ptr, out_ptr, rows, BLOCK: tl.constexpr):
    table = tl.make_tensor_descriptor(table_ptr, [rows, BLOCK], [BLOCK, 1], [1, BLOCK])
    lanes = tl.arange(0, 16)
    picked = table.gather(tl.load(picks_ptr + lanes), 0)
    tl.store(out_ptr + lanes, tl.sum(picked, 1))


@triton.jit
def scatters(table_ptr, rows, BLOCK: tl.constexpr):
    table = tl.make_tensor_descriptor(table_ptr, [rows, BLOCK], [BLOCK, 1], [1, BLOCK])
    table.scatter(tl.zeros([16, BLOCK], tl.float32), tl.arange(0, 16) * 2, 0)
