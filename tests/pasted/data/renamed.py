"""A file with names of its own for Triton's modules. The interpreter would not take `lang.constexpr` for a constexpr."""
import triton as tr
import triton.language as lang
from launching import launches, values


@tr.jit
def gain_kernel(x_ptr, gain_ptr, y_ptr, sums_ptr, n):
    row, columns = lang.program_id(0), lang.arange(0, 16)
    y = lang.load(x_ptr + row * 16 + columns, columns < n, 0) * lang.load(gain_ptr + row)
    lang.store(y_ptr + row * 16 + columns, y, columns < n)
    lang.store(sums_ptr + row, lang.sum(y))


@launches((7,), (16,))
def gain(n):
    gain_kernel[(3,)](values(3, 16), values(4), values(3, 16), values(4), n)
