import triton
import triton.language as tl


@triton.jit
def describe(base, rows, columns, stride, last_stride, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    return tl.make_tensor_descriptor(base, [rows, columns], [stride, last_stride], [ROWS, COLUMNS])


@triton.jit
def fetch(descriptor, row, column):
    return descriptor.load([row, column])
