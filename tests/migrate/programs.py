"""Random kernels that make, advance, copy and pass on block pointers, and a NumPy `tl` that lists what they touch."""

import dataclasses
import random
from types import SimpleNamespace

import numpy as np

from tests.migrate.support import HEADER

POINTERS, SCALARS = ("p_a", "p_b", "p_c"), ("i", "j", "m")
SIGNATURE = "x, M, N, BM: tl.constexpr, BN: tl.constexpr, FLAG: tl.constexpr"


class _Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.counters = 0

    def offset(self, block, names):
        name = self.pick(names)
        return self.pick(["0", "0", "2", "-1", name, f"{name} * {block}", f"{name} * {block}", f"{name} - 3"])

    def make(self, names):
        shape, strides = self.pick([("(M, N)", "(N, 1)")] * 3 + [("(N, m)", "(1, N)"), ("(BM, m + 1)", "(j, 2)")])
        offsets = f"({self.offset('BM', names)}, {self.offset('BN', names)})"
        return f"tl.make_block_ptr({self.pick(['x', 'x + i'])}, {shape}, {strides}, {offsets}, (BM, BN), (1, 0))"

    def pointer(self, held, names):
        steps = f"({self.pick(['0', 'BM', '-BM', 'j', 'i - 1'])}, {self.pick(['0', '0', '0', 'BN', '-1'])})"
        kind, name = self.random.random(), self.pick(held or [""])
        if kind < 0.4 or not held:
            return self.make(names)
        if kind < 0.7:
            return self.pick([f"tl.advance({name}, {steps})", f"{name}.advance({steps})"])
        return f"({self.make(names)} if FLAG else {name})" if kind < 0.76 else name

    def block(self, held, names, depth, may_call):
        """Returns the lines, and the pointers that Triton lets later statements read."""
        lines, held = [], list(held)
        for _ in range(self.random.randint(2, 6 - depth)):
            kind, target = self.random.random(), self.pick(POINTERS)
            if kind < 0.28 or not held:
                lines.append(f"{target} = {self.pointer(held, names)}")
                held.append(target)
            elif kind < 0.58:
                pointer = self.pick([self.pick(held)] * 4 + [self.pointer(held, names)])
                checks = self.pick(["(0, 1)", "(0, 1)", "(0,)", "(1,)", "()"])
                lines.append(f"total += tl.load({pointer}, boundary_check={checks})")
            elif kind < 0.68:
                lines.append(self.pick(["i += 1", "j = j - 2", "m = m + i", "i = i * 2", "m -= 1"]))
            elif kind < 0.72:
                lines += self.pick([["o_m = i * BM + tl.arange(0, BM)", "m_m = o_m < M"], ["o_n = tl.arange(0, BN)"]])
            elif kind < 0.75:
                lines.append(f"p_a, p_b = {self.pointer(held, names)}, {self.pointer(held, names)}")
                held += ["p_a", "p_b"]
            elif kind < 0.82 and depth == 0:
                lines += self.in_lockstep(names)
                held += ["p_a", "p_b"]
            elif kind < 0.86 and may_call:
                lines.append(f"total, {target} = helper(total, {self.pointer(held, names)}, x, M, N, BM, BN, FLAG)")
                held.append(target)
            elif depth < 2:
                lines += self.compound(held, names, depth + 1, may_call)
        return lines or ["pass"], held

    def in_lockstep(self, names):
        """Two pointers with the same steps, in an order that may or may not keep them equal."""
        start, step = self.pick(["0", "i"]), self.pick(["BM", "j", "-1"])
        makes = [
            f"{name} = tl.make_block_ptr(x, (M, N), (N, 1), ({start}, {self.offset('BN', names)}), (BM, BN), (1, 0))"
            for name in ("p_a", "p_b")
        ]
        loads = [f"total += tl.load({name}, boundary_check=(0, 1))" for name in ("p_a", "p_b")]
        body = [*loads, *(f"{name} = tl.advance({name}, ({step}, 0))" for name in ("p_a", "p_b")), "j += 1"]
        if self.random.random() < 0.6:
            self.random.shuffle(body)
        return [makes[0], self.pick(["pass", "i += 1", "pass"]), makes[1], "for _ in range(3):", *_indented(body)]

    def compound(self, held, names, depth, may_call):
        self.counters += 1
        counter = f"k{self.counters}"
        if self.random.random() < 0.5:
            header = self.pick(
                ["range(3)", "range(j, 2)", "range(2, -1, -1)", "tl.static_range(2)", "range(1, -3, -1)"]
            )
            return [f"for {counter} in {header}:", *_indented(self.block(held, [*names, counter], depth, may_call)[0])]
        (first, one), (second, other) = (self.block(held, names, depth, may_call) for _ in range(2))
        lines = [f"if {self.pick(['FLAG', 'i % 2 == 0', 'j > 0'])}:", *_indented(first)]
        if self.random.random() < 0.6:
            held += [name for name in one if name in other]
            lines += ["else:", *_indented(second)]
        return lines


def _indented(lines):
    return [f"    {line}" for line in lines]


def random_module(seed):
    writer, start = _Writer(seed), "i, j, m = tl.program_id(0), tl.program_id(1), M + tl.program_id(2)"
    body, held = writer.block([], list(SCALARS), 0, may_call=True)
    last = f"total += tl.load({writer.pick(held)}, boundary_check=(0, 1))"
    lines = [start, "total = tl.zeros([BM, BN], tl.float32)", *body, last, "tl.store(x, tl.sum(total))"]
    functions = [f"@triton.jit\ndef kernel({SIGNATURE}):\n" + "\n".join(_indented(lines))]
    if "helper(" in functions[0]:
        body, held = writer.block(["p_a"], list(SCALARS), 1, may_call=False)
        lines = [start, *body, f"return total, {writer.pick(held)}"]
        functions.insert(0, f"@triton.jit\ndef helper(total, p_a, {SIGNATURE}):\n" + "\n".join(_indented(lines)))
    return HEADER + "\n\n\n".join(functions) + "\n"


class _Tensor(np.ndarray):
    def to(self, dtype):
        return self


@dataclasses.dataclass(frozen=True)
class _BlockPointer:
    base: int
    shape: tuple
    strides: tuple
    offsets: tuple
    block: tuple
    order: tuple

    def advance(self, steps):
        return dataclasses.replace(self, offsets=tuple(a + b for a, b in zip(self.offsets, steps, strict=True)))


def touched(text, program, flag, has_block_pointers):
    """For each load in turn, its addresses, with None for each lane that is masked."""
    loads = []

    def load(pointer, mask=True, other=None, boundary_check=()):
        if isinstance(pointer, _BlockPointer):
            lanes = [start + index for start, index in zip(pointer.offsets, np.indices(pointer.block), strict=True)]
            for axis in boundary_check:
                mask = mask & (lanes[axis] >= 0) & (lanes[axis] < pointer.shape[axis])
            pointer = pointer.base + lanes[0] * pointer.strides[0] + lanes[1] * pointer.strides[1]
        loads.append(np.where(mask, pointer, None).tolist())
        return 0

    tl = SimpleNamespace(load=load, constexpr=None, int64=None, float32=None, static_range=range)
    tl.program_id, tl.cast = program.__getitem__, lambda value, dtype: value
    tl.arange = lambda start, end: np.arange(start, end).view(_Tensor)
    tl.zeros = tl.sum = tl.store = lambda *arguments: 0
    if has_block_pointers:
        tl.make_block_ptr, tl.advance = _BlockPointer, _BlockPointer.advance
    scope = {"tl": tl, "triton": SimpleNamespace(jit=lambda function: function)}
    exec(text.removeprefix(HEADER), scope)
    scope["kernel"](1000, 7, 5, 4, 2, flag)
    return loads
